//! Deletes what is older than the retention period.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::pieces;
use crate::store::{Result, findings::occurrences, postgres::database::Database};

/// Deletes what deleted records have left behind.
pub async fn sweep(database: &Database) -> Result<()> {
    occurrences::recount(database).await?;
    pieces::sweep(database).await
}

/// Spans that still wait, the copies that `from_audit` made, and then the records, a few at a time.
pub async fn expire(database: &Database, retention: Duration) -> Result<()> {
    let spans = "DELETE FROM pending_spans WHERE created_at < $1";
    let copies = "DELETE FROM pairs WHERE id IN (
        SELECT id FROM pairs WHERE recorded_at < $1 LIMIT 1000 FOR UPDATE SKIP LOCKED)";
    // Erasing by a job's record must still find the pair that it was made from.
    let sources = "INSERT INTO pair_sources SELECT pair_id, record.id, '{}'
        FROM explanations record JOIN pairs ON pairs.id = pair_id
        WHERE created_at < $1 AND NOT EXISTS (
            SELECT FROM pair_sources WHERE explanation_id = record.id AND pair_id = pairs.id)
        LIMIT 1000 FOR KEY SHARE OF pairs";
    let records = "DELETE FROM explanations WHERE id IN (
        SELECT id FROM explanations WHERE created_at < $1 LIMIT 1000 FOR UPDATE SKIP LOCKED)";
    let oldest = sqlx::query_scalar("SELECT now() - make_interval(secs => $1)")
        .bind(retention.as_secs_f64());
    let oldest: DateTime<Utc> = oldest.fetch_one(database.pool()).await?;
    for statement in [spans, copies, sources, records] {
        while sqlx::query(statement).bind(oldest).execute(database.pool()).await?.rows_affected()
            > 0
        {}
    }
    sweep(database).await
}
