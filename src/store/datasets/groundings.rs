//! The LLM's replies to a dataset's masked prompts.

use std::collections::{HashMap, HashSet};

use sqlx::types::Json;

use super::upgrade;
use crate::{
    blocking,
    data::Grounding,
    store::{Result, jobs::lease::Lease, postgres::database::Database},
    text::Span,
};

/// By pair, those of the LLM that the dataset was last grounded on.
pub async fn of_dataset(
    database: &Database,
    dataset: &str,
) -> Result<HashMap<i64, Vec<Grounding>>> {
    upgrade::dataset(database, dataset).await?;
    let query = "WITH stored AS (
            SELECT groundings.* FROM groundings JOIN pairs ON pairs.id = pair_id
            WHERE dataset = $1 AND removed_spans IS NOT NULL
        ) SELECT pair_id, removed_spans, reply, is_blind FROM stored
        WHERE llm = (SELECT llm FROM stored ORDER BY id DESC LIMIT 1) ORDER BY id";
    let rows: Vec<(i64, Json<Vec<Span>>, String, bool)> =
        sqlx::query_as(query).bind(dataset).fetch_all(database.pool()).await?;
    blocking::run(move || {
        let mut groundings = HashMap::<i64, Vec<Grounding>>::new();
        for (pair, Json(removed), reply, is_blind) in rows {
            let reply = serde_json::from_str(&reply)?;
            groundings.entry(pair).or_default().push(Grounding { removed, reply, is_blind });
        }
        Ok(groundings)
    })
    .await
}

/// The dataset's pairs that have a grounding by this LLM.
pub async fn grounded(database: &Database, dataset: &str, llm: &str) -> Result<HashSet<i64>> {
    let query = "SELECT id FROM pairs WHERE dataset = $1
        AND EXISTS (SELECT FROM groundings WHERE pair_id = pairs.id AND llm = $2)";
    let ids = sqlx::query_scalar::<_, i64>(query).bind(dataset).bind(llm);
    Ok(ids.fetch_all(database.pool()).await?.into_iter().collect())
}

/// Replaces another reply to the same mask. Returns false if this one is there already, or the
/// pair has been erased.
pub async fn add(lease: &Lease, pair: i64, llm: &str, grounding: &Grounding) -> Result<bool> {
    let query = "WITH replaced AS (
            DELETE FROM groundings WHERE (pair_id, llm, removed_spans) = ($1, $2, $3) 
                AND (reply <> $4 OR is_blind < $5)
        ) INSERT INTO groundings (pair_id, llm, removed_spans, reply, splitter_version, removed, is_blind)
        SELECT id, $2, $3, $4, 0, '{}', $5 FROM pairs WHERE id = $1 AND NOT EXISTS (
            SELECT FROM groundings WHERE (pair_id, llm, removed_spans, reply) = ($1, $2, $3, $4)
                AND is_blind >= $5)
        FOR KEY SHARE";
    let mut transaction = lease.begin().await?;
    let inserted = sqlx::query(query)
        .bind(pair)
        .bind(llm)
        .bind(Json(&grounding.removed))
        .bind(serde_json::to_string(&grounding.reply)?)
        .bind(grounding.is_blind)
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await?;
    Ok(inserted.rows_affected() > 0)
}
