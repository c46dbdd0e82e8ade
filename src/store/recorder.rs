//! Writes the audit record. Records that arrive while one commit is under way share the next.

use std::{collections::HashSet, time::Duration};

use serde_json::Value;
use sqlx::{PgConnection, QueryBuilder};
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::{Database, Result, database::unavailable, metadata_json, without_nul};
use crate::{
    explain::{ExplainRequest, Explanation, SentenceSpan},
    problem::{Code, Problem},
    text::prompt_digest,
};

const QUEUE: usize = 1024;
const GROUP_RECORDS: usize = 128;
const GROUP_BYTES: usize = 16 << 20;
const EXCERPT_CHARS: usize = 200;
/// Callers stop waiting much sooner. This frees the writer from a connection that has died.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Entry {
    id: Uuid,
    model_name: String,
    model_version: String,
    llm: Option<String>,
    metadata: Value,
    confidence: Option<f32>,
    prompt_digest: [u8; 32],
    idempotency_key: Option<[u8; 32]>,
    excerpt: String,
    search_text: String,
    request: String,
    reply: String,
}

impl Entry {
    /// `explanation` must not be compact.
    pub fn new(
        request: &ExplainRequest,
        explanation: &Explanation,
        idempotency_key: Option<[u8; 32]>,
    ) -> Result<Self> {
        fn texts(sentences: &[SentenceSpan]) -> Vec<&str> {
            sentences.iter().filter_map(|sentence| sentence.text.as_deref()).collect()
        }
        let (prompt, response) =
            (texts(&explanation.prompt_sentences), texts(&explanation.response_sentences));
        let explained = explanation.attributions.iter().filter(|attribution| !attribution.filler);
        let mut fields = serde_json::to_value(request)?;
        fields
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|_, value| !value.is_null()));
        Ok(Self {
            id: Uuid::now_v7(),
            model_name: explanation.model.name.clone(),
            model_version: explanation.model.version.clone(),
            llm: request.llm.as_deref().map(without_nul),
            metadata: metadata_json(&request.metadata.clone().unwrap_or_default()),
            confidence: explained.map(|attribution| attribution.confidence).min_by(f32::total_cmp),
            prompt_digest: prompt_digest(prompt.iter().copied()),
            idempotency_key,
            excerpt: without_nul(&response.join(" ")).chars().take(EXCERPT_CHARS).collect(),
            search_text: searchable(&[prompt, response].concat().join(" ")),
            request: fields.to_string(),
            reply: serde_json::to_string(explanation)?,
        })
    }
}

/// Search ignores letter case and how white space falls.
pub(super) fn searchable(text: &str) -> String {
    without_nul(&Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase())
}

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
        let (mut next, mut bytes) = (Some(first), 0);
        let (mut entries, mut replies) = (Vec::new(), Vec::new());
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
    let mut query = QueryBuilder::new(
        "INSERT INTO explanations (id, model_name, model_version, llm, metadata, confidence,
         prompt_digest, idempotency_key, excerpt, search_text, request, reply) ",
    );
    query.push_values(&entries, |mut row, entry| {
        row.push_bind(entry.id).push_bind(&entry.model_name).push_bind(&entry.model_version);
        row.push_bind(&entry.llm).push_bind(&entry.metadata).push_bind(entry.confidence);
        row.push_bind(entry.prompt_digest)
            .push_bind(entry.idempotency_key)
            .push_bind(&entry.excerpt);
        row.push_bind(&entry.search_text).push_bind(&entry.request).push_bind(&entry.reply);
    });
    query.push(" ON CONFLICT (idempotency_key) DO NOTHING RETURNING id");
    let new: Vec<Uuid> =
        query.build_query_scalar().persistent(false).fetch_all(&mut *connection).await?;
    let (new, mut results) = (HashSet::<Uuid>::from_iter(new), Vec::new());
    for entry in &entries {
        results.push(if new.contains(&entry.id) {
            Ok(Recorded::New(entry.id))
        } else {
            earlier(connection, entry).await
        });
    }
    Ok(results)
}

async fn earlier(connection: &mut PgConnection, entry: &Entry) -> Result<Recorded> {
    let found = sqlx::query_as(
        "SELECT id, reply FROM explanations WHERE idempotency_key = $1 AND request = $2",
    )
    .bind(entry.idempotency_key)
    .bind(&entry.request)
    .fetch_optional(connection)
    .await?;
    found.map(|(id, reply)| Recorded::Earlier(id, reply)).ok_or_else(key_reused)
}

pub(super) fn key_reused() -> Problem {
    Problem::new(
        Code::Conflict,
        "This Idempotency-Key was used for another request. Send a new key.",
    )
}
