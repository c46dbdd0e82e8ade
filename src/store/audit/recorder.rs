//! Writes the audit record. Records that arrive while one commit is under way share the next.

use std::time::Duration;

use serde_json::Value;
use sqlx::PgConnection;
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::{
    entry::{self, Entry},
    traces::TraceEntry,
};
use crate::{
    blocking,
    problem::{Code, Problem},
    store::{
        Result,
        postgres::database::{Database, unavailable},
    },
};

const QUEUE: usize = 1024;
const GROUP_RECORDS: usize = 128;
const GROUP_BYTES: usize = 16 << 20;
/// Callers stop waiting much sooner. This frees the writer from a connection that has died.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);

pub enum Recorded {
    New(Uuid),
    /// The same request came before under this idempotency key, and got this reply.
    Earlier(Uuid, String),
}

type Waiting = (Entry, oneshot::Sender<Result<Recorded>>);

pub struct Recorder {
    database: Database,
    queue: mpsc::Sender<Waiting>,
}

impl Recorder {
    pub fn start(database: Database) -> Self {
        let (queue, waiting) = mpsc::channel(QUEUE);
        tokio::spawn(write_groups(database.clone(), waiting));
        Self { database, queue }
    }

    /// Returns the trace's id, once it is committed. That is an earlier one's if the request came
    /// before under this idempotency key.
    pub async fn record_trace(&self, entry: TraceEntry) -> Result<String> {
        self.database.require_up()?;
        let limit = COMMIT_TIMEOUT.max(self.database.patience);
        self.database.within(limit, |connection| Box::pin(entry.commit(connection))).await
    }

    /// Succeeds only once the record is committed.
    pub async fn record(&self, entry: Entry) -> Result<Recorded> {
        self.database.require_up()?;
        let (reply, committed) = oneshot::channel();
        self.queue.try_send((entry, reply)).map_err(|_| unavailable())?;
        match tokio::time::timeout(self.database.patience, committed).await {
            Ok(Ok(result)) => result,
            _ => Err(unavailable()),
        }
    }
}

async fn write_groups(database: Database, mut waiting: mpsc::Receiver<Waiting>) {
    while let Some(first) = waiting.recv().await {
        let mut next = Some(first);
        let mut bytes = 0;
        let mut entries = Vec::new();
        let mut replies = Vec::new();
        while let Some((entry, reply)) = next {
            // A caller that has given up was told that nothing was stored.
            if !reply.is_closed() {
                bytes += entry.request.len() + entry.reply.len();
                entries.push(entry);
                replies.push(reply);
            }
            next = (entries.len() < GROUP_RECORDS && bytes < GROUP_BYTES)
                .then(|| waiting.try_recv().ok())
                .flatten();
        }
        if entries.is_empty() {
            continue;
        }
        let limit = COMMIT_TIMEOUT.max(database.patience);
        let results =
            database.within(limit, |connection| Box::pin(insert(connection, entries))).await;
        let results = results
            .unwrap_or_else(|problem| replies.iter().map(|_| Err(problem.clone())).collect());
        for (reply, result) in replies.into_iter().zip(results) {
            let _ = reply.send(result);
        }
    }
}

async fn insert(
    connection: &mut PgConnection,
    entries: Vec<Entry>,
) -> Result<Vec<Result<Recorded>>> {
    let (new, mut results) = (entry::insert(connection, &entries).await?, Vec::new());
    for entry in &entries {
        results.push(if new.contains(&entry.row.id) {
            Ok(Recorded::New(entry.row.id))
        } else {
            earlier(connection, entry).await
        });
    }
    Ok(results)
}

async fn earlier(connection: &mut PgConnection, entry: &Entry) -> Result<Recorded> {
    let query = "SELECT id, request, reply FROM explanations JOIN explanation_bodies USING (id)
        WHERE idempotency_key = $1";
    let found: Option<(Uuid, String, String)> = sqlx::query_as(query)
        .bind(entry.row.idempotency_key)
        .fetch_optional(&mut *connection)
        .await?;
    let Some((id, request, reply)) = found else {
        return Err(why_not_stored(connection, entry.row.idempotency_key).await?);
    };
    // Parsed, since a retry may put its fields in another order.
    let retried = entry.request.clone();
    let is_same =
        blocking::run(move || Result::Ok(request.parse::<Value>()? == retried.parse::<Value>()?));
    if is_same.await? { Ok(Recorded::Earlier(id, reply)) } else { Err(key_reused()) }
}

/// For a request that was not stored under its `key`, and has no earlier record of its kind.
pub(super) async fn why_not_stored(
    connection: &mut PgConnection,
    key: Option<[u8; 32]>,
) -> Result<Problem> {
    let query = sqlx::query_scalar("SELECT EXISTS (SELECT FROM erased_keys WHERE key = $1)");
    Ok(match query.bind(key).fetch_one(connection).await? {
        true => Problem::new(Code::NotFound, "The record of this Idempotency-Key was erased."),
        false => key_reused(),
    })
}

pub fn key_reused() -> Problem {
    Problem::new(
        Code::Conflict,
        "This Idempotency-Key was used for another request. Send a new key.",
    )
}
