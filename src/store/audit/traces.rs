//! Stores a trace as records that share its text, and reads it back.

use serde_json::Value;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    asked::Asked,
    deflated::{deflate, inflate},
    entry::{self, Row, searchable, texts},
    facts::{self, Sent},
    masked,
    recorder::{key_reused, why_not_stored},
};
use crate::{
    blocking,
    explain::Trace,
    problem::{Code, Problem, abridge},
    store::{Result, postgres::database::Database, without_nul},
};

/// A sender may put any number of calls under one trace id.
const MOST_RECORDS: usize = 1000;

pub struct TraceEntry {
    pub trace_id: String,
    /// One for each turn.
    pub rows: Vec<Row>,
    conversation: Uuid,
    request: Vec<u8>,
    pub(in crate::store) sentences: Vec<u8>,
    pub(in crate::store) search_text: String,
    pub(in crate::store) sent: Sent,
    pub(in crate::store) results: Vec<Vec<u8>>,
    search_ends: Vec<i32>,
}

impl TraceEntry {
    pub fn new(asked: &Asked, trace: &Trace) -> Result<Self> {
        let trace = &*masked::trace(trace, asked.secrets.as_ref())?;
        let conversation = Uuid::now_v7();
        let mut entry = Self {
            trace_id: conversation.simple().to_string(),
            rows: Vec::new(),
            conversation,
            request: deflate(&asked.request)?,
            sentences: deflate(&serde_json::to_string(&trace.sentences)?)?,
            search_text: String::new(),
            sent: Sent::default(),
            results: Vec::new(),
            search_ends: Vec::new(),
        };
        let mut searched = 0;
        for (turn, explanation) in trace.turns.iter().zip(trace.explanations()) {
            let more = searchable(&texts(&trace.sentences[searched..turn.sentences.end]).join(" "));
            searched = turn.sentences.end;
            if !more.is_empty() {
                entry.search_text.extend([&more, " "]);
            }
            entry.search_ends.push(entry.search_text.chars().count() as i32);
            entry.results.push(deflate(&serde_json::to_string(turn)?)?);
            let mut row = Row::new(asked, &explanation);
            row.trace_id = Some(entry.trace_id.clone());
            row.conversation = Some(conversation);
            row.turns_after = trace.turns.len().saturating_sub(turn.number + 1) as i32;
            if !asked.is_restricted && !row.sentences.is_empty() {
                row.sent_bytes = Some(entry.sent.extend_to(&explanation.prompt_sentences) as i32);
                row.sentences = facts::notable(&row.sentences);
            }
            entry.rows.push(row);
        }
        Ok(entry)
    }

    /// Within a transaction. Returns how many of its turns were new.
    pub(super) async fn insert(&self, transaction: &mut PgConnection) -> Result<usize> {
        sqlx::query("INSERT INTO conversations VALUES ($1, $2, $3, $4, $5)")
            .bind(self.conversation)
            .bind(&self.request)
            .bind(&self.sentences)
            .bind(&self.search_text)
            .bind(self.sent.bytes())
            .execute(&mut *transaction)
            .await?;
        let rows = Vec::from_iter(self.rows.iter().map(|row| (row, None)));
        let new = entry::insert_rows(transaction, &rows).await?;
        if new.is_empty() {
            sqlx::query("DELETE FROM conversations WHERE id = $1")
                .bind(self.conversation)
                .execute(transaction)
                .await?;
            return Ok(0);
        }
        let query = "INSERT INTO turns SELECT * FROM unnest($1, $2, $3) AS turn (id)
            WHERE EXISTS (SELECT FROM explanations WHERE id = turn.id)";
        let ids = Vec::from_iter(self.rows.iter().map(|row| row.id));
        sqlx::query(query)
            .bind(ids)
            .bind(&self.results)
            .bind(&self.search_ends)
            .execute(transaction)
            .await?;
        Ok(new.len())
    }

    /// Returns its trace id, or that of the same request under the same idempotency key.
    pub(super) async fn commit(self, connection: &mut PgConnection) -> Result<String> {
        let mut transaction = sqlx::Connection::begin(&mut *connection).await?;
        if self.insert(&mut transaction).await? == self.rows.len() {
            transaction.commit().await?;
            return Ok(self.trace_id);
        }
        transaction.rollback().await?;
        let query = "SELECT trace_id, request FROM explanations
            JOIN conversations ON conversations.id = conversation_id WHERE idempotency_key = $1";
        let key = self.rows.last().and_then(|row| row.idempotency_key);
        let found: Option<(String, Vec<u8>)> =
            sqlx::query_as(query).bind(key).fetch_optional(&mut *connection).await?;
        let Some((trace_id, request)) = found else {
            return Err(why_not_stored(connection, key).await?);
        };
        blocking::run(move || {
            let is_same =
                inflate(&request)?.parse::<Value>()? == inflate(&self.request)?.parse::<Value>()?;
            if is_same { Ok(trace_id) } else { Err(key_reused()) }
        })
        .await
    }
}

/// Its records, in the order in which they were answered.
pub async fn turns(database: &Database, trace_id: &str) -> Result<Vec<Uuid>> {
    // Several jobs may have explained one pair's turns, in any order.
    let query = "SELECT id FROM explanations WHERE trace_id = $1
        ORDER BY min(answered_at) OVER (PARTITION BY coalesce(pair_id::text, id::text)), turn, id
        LIMIT $2";
    let ids = sqlx::query_scalar(query).bind(normalised(trace_id)).bind(MOST_RECORDS as i64 + 1);
    let ids: Vec<Uuid> = ids.fetch_all(database.pool()).await?;
    if ids.len() > MOST_RECORDS {
        let detail = format!(
            "The trace is over {MOST_RECORDS} turns. Page through GET /explanations?trace_id= instead."
        );
        return Err(Problem::new(Code::LimitExceeded, detail));
    }
    if ids.is_empty() { Err(not_found(trace_id)) } else { Ok(ids) }
}

/// OpenTelemetry's ids are hexadecimal, which tools print in either case.
pub(super) fn normalised(trace_id: &str) -> String {
    without_nul(&trace_id.trim_start_matches("0x").to_lowercase())
}

pub(super) fn not_found(trace_id: &str) -> Problem {
    let detail = format!(
        "There is no trace {:?}. It may be waiting its turn, or have expired or been erased.",
        abridge(trace_id)
    );
    Problem::new(Code::NotFound, detail)
}
