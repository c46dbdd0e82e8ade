//! Writes the audit record. Records that arrive while one commit is under way share the next.

use std::time::Duration;

use serde_json::Value;
use sqlx::{Connection, PgConnection};
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::{
    entry::{self, Entry},
    records::{self, Record},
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
/// A trace has a second more for each so many of its turns.
const TURNS_PER_SECOND: u64 = 50;
/// Callers stop waiting much sooner. This frees the writer from a connection that has died.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);

pub enum Recorded {
    New(Uuid),
    /// The same request came before under this idempotency key. For a trace, this is its last turn.
    Earlier(Box<Record>),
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

    /// As [`Self::record`], but in a commit of its own, since a long one would hold up others.
    pub async fn record_trace(&self, entry: Entry) -> Result<Recorded> {
        self.database.require_up()?;
        let more = Duration::from_secs(entry.turns.len() as u64 / TURNS_PER_SECOND);
        let limit = COMMIT_TIMEOUT.max(self.database.patience) + more;
        let commit = self.database.within(limit, |connection| {
            Box::pin(async move {
                let mut transaction = connection.begin().await?;
                let entries = [entry];
                if entry::insert(&mut transaction, &entries).await?.contains(&entries[0].last().id)
                {
                    transaction.commit().await?;
                    return Ok(Recorded::New(entries[0].last().id));
                }
                transaction.rollback().await?;
                earlier(connection, &entries[0]).await
            })
        });
        commit.await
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
                bytes += entry.bytes();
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
    let mut transaction = connection.begin().await?;
    let new = entry::insert(&mut transaction, &entries).await?;
    transaction.commit().await?;
    let mut results = Vec::new();
    for entry in &entries {
        results.push(if new.contains(&entry.last().id) {
            Ok(Recorded::New(entry.last().id))
        } else {
            earlier(connection, entry).await
        });
    }
    Ok(results)
}

async fn earlier(connection: &mut PgConnection, entry: &Entry) -> Result<Recorded> {
    let key = entry.last().idempotency_key;
    let query = sqlx::query_scalar("SELECT id FROM explanations WHERE idempotency_key = $1");
    let ids: Vec<Uuid> = query.bind(key).fetch_all(&mut *connection).await?;
    let Some(record) = records::read_at_once(connection, &ids, Some).await?.pop() else {
        return Err(why_not_stored(connection, key).await?);
    };
    // Parsed, since a retry may put its fields in another order.
    let retried = entry.request();
    blocking::run(move || match record.request == retried.parse::<Value>()? {
        true => Ok(Recorded::Earlier(Box::new(record))),
        false => Err(key_reused()),
    })
    .await
}

/// For a request that was not stored under its `key`, and has no earlier record of its kind.
async fn why_not_stored(connection: &mut PgConnection, key: Option<[u8; 32]>) -> Result<Problem> {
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
