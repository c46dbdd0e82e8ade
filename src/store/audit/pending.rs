//! The spans that were acknowledged, and wait to be explained.

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use sqlx::{FromRow, PgConnection};

use super::{
    entry::{self, Entry},
    links::{self, Link},
};
use crate::{
    data::Pair,
    problem::{Code, Problem},
    store::{Result, metadata_json, postgres::database::Database},
    text::leading_number,
};

/// Another server may take a span over after this long, doubled for each attempt. If both finish,
/// it is still stored once.
const FIRST_LEASE_SECONDS: f64 = 10.0;

/// One answer of one call to an LLM.
pub struct NewSpan {
    span: Vec<u8>,
    key: [u8; 32],
    trace_id: String,
    service: i64,
    metadata: serde_json::Value,
    pair: String,
}

/// Some spans of one export.
#[derive(Default)]
pub struct Arrivals {
    pub calls: Vec<NewSpan>,
    pub links: Vec<Link>,
}

pub struct Added {
    /// How many of the calls were new.
    pub new: u64,
    /// A trace id that another sender was first to use, and the one that these calls got instead.
    pub moved: Option<(String, String)>,
}

#[derive(FromRow)]
pub struct PendingSpan {
    pub id: i64,
    pub key: [u8; 32],
    pub trace_id: String,
    pub sender: Option<[u8; 32]>,
    pub span: Option<Vec<u8>>,
    pub pair: String,
    /// This one included.
    pub attempts: i32,
}

impl NewSpan {
    /// `key` is the same whenever the span is sent again.
    pub fn new(key: [u8; 32], (trace_id, span_id): (&str, &str), pair: Pair) -> Result<Self> {
        let (pair, _) = pair.without_secrets()?;
        let service = pair.metadata.get("service").map_or("", String::as_str);
        Ok(Self {
            service: leading_number(Sha256::digest(service).into()) as i64,
            key,
            trace_id: trace_id.into(),
            span: hex::decode([trace_id, span_id].concat()).map_err(Problem::internal)?,
            metadata: metadata_json(&pair.metadata),
            pair: serde_json::to_string(&pair)?,
        })
    }

    pub fn bytes(&self) -> usize {
        self.pair.len()
    }
}

pub async fn count(database: &Database) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT count(*) FROM pending_spans").fetch_one(database.pool()).await?)
}

/// Refuses while a service of these calls has `most` waiting, or the sender's other services
/// together have. So no service keeps out another, and a sender has at most about twice `most`.
pub async fn require_room(
    database: &Database,
    sender: Option<[u8; 32]>,
    calls: &[NewSpan],
    most: usize,
) -> Result<()> {
    let query = "SELECT service, count(*) FROM pending_spans WHERE sender IS NOT DISTINCT FROM $1
        GROUP BY service ORDER BY 2 DESC";
    let waiting: Vec<(i64, i64)> =
        sqlx::query_as(query).bind(sender).fetch_all(database.pool()).await?;
    let others: i64 = waiting.iter().skip(1).map(|(_, count)| count).sum();
    let mut full = waiting.iter().take_while(|(_, count)| *count as usize >= most);
    if others as usize >= most
        || full.any(|(service, _)| calls.iter().any(|it| it.service == *service))
    {
        let detail = format!(
            "{most} of this sender's spans are waiting to be explained. Retry later, add replicas, or raise --max-pending-spans."
        );
        return Err(Problem::new(Code::Overloaded, detail));
    }
    Ok(())
}

/// In one commit.
pub async fn add(
    database: &Database,
    sender: Option<[u8; 32]>,
    Arrivals { mut calls, mut links }: Arrivals,
) -> Result<Added> {
    let mut transaction = database.pool().begin().await?;
    // Exports take turns, so that each sees whose a trace is and which of its spans have come.
    sqlx::query("SELECT pg_advisory_xact_lock(hashtext('spans'))")
        .execute(&mut *transaction)
        .await?;
    let moved = foreign_traces(&mut transaction, sender, &links).await?;
    let twice = links::traced_twice(&mut transaction, &links).await?;
    calls.retain(|it| !twice.contains(&it.key));
    let ids = calls.iter_mut().map(|it| &mut it.trace_id);
    for id in ids.chain(links.iter_mut().map(|it| &mut it.trace_id)) {
        if let Some(own) = moved.get(id) {
            id.clone_from(own);
        }
    }
    let query = "WITH last AS (
            SELECT service, max(place) AS place FROM pending_spans
            WHERE sender IS NOT DISTINCT FROM $6 GROUP BY service
        ) INSERT INTO pending_spans (key, trace_id, metadata, pair, service, sender, format, span, place)
        SELECT key, trace_id, metadata, pair, service, $6, 2, span.span,
            greatest(last.place, (SELECT min(place) FROM pending_spans WHERE attempts = 0), 0)
                + row_number() OVER (PARTITION BY service ORDER BY number)
        FROM unnest($1, $2, $3, $4, $5, $7) WITH ORDINALITY AS span (key, trace_id, metadata, pair, service, span, number)
            LEFT JOIN last USING (service)
        WHERE NOT EXISTS (SELECT FROM explanations WHERE idempotency_key = span.key)
            AND NOT EXISTS (SELECT FROM pending_spans WHERE key = span.key)
            AND NOT EXISTS (SELECT FROM erased_keys WHERE key = span.key)
        ORDER BY number ON CONFLICT DO NOTHING";
    let mut new = 0;
    if !calls.is_empty() {
        let query = sqlx::query(query)
            .bind(Vec::from_iter(calls.iter().map(|span| span.key)))
            .bind(Vec::from_iter(calls.iter().map(|span| span.trace_id.as_str())))
            .bind(Vec::from_iter(calls.iter().map(|span| &span.metadata)))
            .bind(Vec::from_iter(calls.iter().map(|span| span.pair.as_str())))
            .bind(Vec::from_iter(calls.iter().map(|span| span.service)))
            .bind(sender)
            .bind(Vec::from_iter(calls.iter().map(|it| it.span.as_slice())));
        new = query.execute(&mut *transaction).await?.rows_affected();
    }
    links::add(&mut transaction, &links).await?;
    transaction.commit().await?;
    let moved = moved.into_iter().find(|(_, own)| calls.iter().any(|it| it.trace_id == *own));
    Ok(Added { new, moved })
}

/// The ids of traces that are another sender's, each with the id that this sender has in its place.
async fn foreign_traces(
    transaction: &mut PgConnection,
    sender: Option<[u8; 32]>,
    links: &[Link],
) -> Result<HashMap<String, String>> {
    let query = "SELECT trace.id FROM (SELECT DISTINCT unnest($1) AS id) trace WHERE coalesce(
        (SELECT sender IS DISTINCT FROM $2 FROM explanations WHERE trace_id = trace.id LIMIT 1),
        (SELECT sender IS DISTINCT FROM $2 FROM pending_spans WHERE trace_id = trace.id LIMIT 1))";
    let ids = Vec::from_iter(links.iter().map(|it| it.trace_id.as_str()));
    let foreign: Vec<String> =
        sqlx::query_scalar(query).bind(ids).bind(sender).fetch_all(transaction).await?;
    let own = |id: String| {
        let digest = Sha256::digest([&sender.unwrap_or_default()[..], id.as_bytes()].concat());
        (id, hex::encode(&digest[..16]))
    };
    Ok(foreign.into_iter().map(own).collect())
}

/// The first in line that nobody is working on.
pub async fn claim(database: &Database) -> Result<Option<PendingSpan>> {
    let query = "UPDATE pending_spans
        SET attempts = attempts + 1, run_after = now() + make_interval(secs => $1 * 2 ^ attempts)
        WHERE id = (SELECT id FROM pending_spans WHERE run_after <= now() ORDER BY place, id LIMIT 1 FOR UPDATE SKIP LOCKED)
        RETURNING id, key, trace_id, sender, span, pair, attempts";
    Ok(sqlx::query_as(query).bind(FIRST_LEASE_SECONDS).fetch_optional(database.pool()).await?)
}

/// Replaces a span by its record, if it has one. Says whether one was stored, which it is not if
/// the span has been erased or finished meanwhile.
pub async fn finish(database: &Database, id: i64, mut record: Option<Entry>) -> Result<bool> {
    let mut transaction = database.pool().begin().await?;
    let delete = sqlx::query_scalar("DELETE FROM pending_spans WHERE id = $1 RETURNING metadata");
    let metadata = delete.bind(id).fetch_optional(&mut *transaction).await?;
    let was_waiting = metadata.is_some();
    // It has the labels of parents that came after it.
    if let Some((record, metadata)) = record.as_mut().zip(metadata) {
        record.rows().for_each(|row| row.metadata = serde_json::Value::clone(&metadata));
    }
    let is_stored =
        was_waiting && !entry::insert(&mut transaction, record.as_slice()).await?.is_empty();
    transaction.commit().await?;
    Ok(is_stored)
}
