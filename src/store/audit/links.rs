//! Gives a call that came over OTLP the labels of the spans above it, whichever arrives first.

use std::collections::HashSet;

use serde_json::Value;
use sqlx::PgConnection;

use crate::{
    data::Metadata,
    store::{Result, metadata_json, postgres::database::Database},
};

/// A span of any kind. The migration describes the fields.
pub struct Link {
    pub key: [u8; 32],
    pub parent: Option<[u8; 32]>,
    pub trace_id: String,
    pub calls: Vec<[u8; 32]>,
    pub labels: Metadata,
}

/// The answers of spans that hold another call. A framework and the client that it uses may each
/// trace the same call, and the client's span ends first.
pub(super) async fn traced_twice(
    transaction: &mut PgConnection,
    links: &[Link],
) -> Result<HashSet<[u8; 32]>> {
    let calls = || links.iter().filter(|it| !it.calls.is_empty());
    let query = "SELECT parent FROM span_links WHERE parent = ANY($1) AND cardinality(calls) > 0";
    let keys = Vec::from_iter(calls().map(|it| it.key));
    if keys.is_empty() {
        return Ok(HashSet::new());
    }
    let earlier: Vec<[u8; 32]> =
        sqlx::query_scalar(query).bind(keys).fetch_all(transaction).await?;
    let others = calls().filter_map(|it| it.parent.filter(|parent| *parent != it.key));
    let holders: HashSet<_> = others.chain(earlier).collect();
    Ok(calls().filter(|it| holders.contains(&it.key)).flat_map(|it| it.calls.clone()).collect())
}

/// Within the transaction that adds their calls.
pub(super) async fn add(transaction: &mut PgConnection, links: &[Link]) -> Result<()> {
    // The root of a long run ends long after its calls. Most other traces never get a call.
    let query = "INSERT INTO span_links
        SELECT key, parent, trace_id, ARRAY(SELECT substring(calls FROM at FOR 32)
                FROM generate_series(1, length(calls), 32) at),
            metadata, now() + CASE WHEN length(calls) > 0
                OR EXISTS (SELECT FROM explanations WHERE trace_id = link.trace_id)
                OR EXISTS (SELECT FROM pending_spans WHERE trace_id = link.trace_id)
                THEN interval '7 days' ELSE interval '1 hour' END
        FROM unnest($1, $2, $3, $4, $5) AS link (key, parent, trace_id, calls, metadata)
        WHERE NOT EXISTS (SELECT FROM erased_keys WHERE key = link.key)
        ON CONFLICT DO NOTHING RETURNING key";
    let new: Vec<Vec<u8>> = sqlx::query_scalar(query)
        .bind(Vec::from_iter(links.iter().map(|it| it.key)))
        .bind(Vec::from_iter(links.iter().map(|it| it.parent)))
        .bind(Vec::from_iter(links.iter().map(|it| it.trace_id.as_str())))
        .bind(Vec::from_iter(links.iter().map(|it| it.calls.concat())))
        .bind(Vec::from_iter(links.iter().map(|it| metadata_json(&it.labels))))
        .fetch_all(&mut *transaction)
        .await?;
    let (calls, labels): (Vec<_>, Vec<_>) = hand_down(transaction, &new).await?.into_iter().unzip();
    // A span that becomes a record meanwhile holds up the first, and is then seen by the second.
    for query in [
        "UPDATE pending_spans SET metadata = labels || metadata FROM unnest($1, $2) AS call (id, labels)
        WHERE key = call.id",
        "UPDATE explanations SET metadata = labels || metadata FROM unnest($1, $2) AS call (key, labels)
        WHERE idempotency_key = call.key",
    ] {
        sqlx::query(query).bind(&calls).bind(&labels).execute(&mut *transaction).await?;
    }
    Ok(())
}

/// From the topmost of the `new` spans to all below them. Returns each call that gained labels.
async fn hand_down(
    transaction: &mut PgConnection,
    new: &[Vec<u8>],
) -> Result<Vec<(Vec<u8>, Value)>> {
    let query = "WITH RECURSIVE reached (key, labels, depth) AS (
            SELECT span.key, coalesce(above.metadata, '{}') || span.metadata, 0
            FROM span_links span LEFT JOIN span_links above ON above.key = span.parent
            WHERE span.key = ANY($1) AND NOT EXISTS (SELECT FROM unnest($1) new WHERE new = span.parent)
            UNION ALL SELECT below.key, labels || below.metadata, depth + 1
            FROM reached JOIN span_links below ON below.parent = reached.key
            WHERE depth < 256 AND pg_column_size(labels) < 32768
        ), changed AS (
            UPDATE span_links SET metadata = labels
            FROM (SELECT DISTINCT ON (key) * FROM reached ORDER BY key, depth DESC) best
            WHERE span_links.key = best.key AND metadata <> labels RETURNING calls, labels
        ) SELECT unnest(calls), labels FROM changed";
    Ok(sqlx::query_as(query).bind(new).fetch_all(transaction).await?)
}

pub async fn expire(database: &Database) -> Result<()> {
    let query = "DELETE FROM span_links WHERE key IN (
        SELECT key FROM span_links WHERE expires_at < now() LIMIT 10000 FOR UPDATE SKIP LOCKED)";
    while sqlx::query(query).execute(database.pool()).await?.rows_affected() > 0 {}
    Ok(())
}
