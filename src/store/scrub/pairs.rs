//! Stores an earlier release's pairs again: without their secrets, and one for each owner.

use chrono::{DateTime, Utc};
use sqlx::{FromRow, PgConnection, types::Json};
use uuid::Uuid;

use super::{ROWS_PER_COMMIT, masked, renewed};
use crate::{
    blocking,
    data::{Metadata, Pair, metadata::canonical},
    secrets::Secrets,
    store::{
        Database, Result,
        datasets::{new_pair::NewPair, sets, upgrade},
        metadata_json,
    },
};

#[derive(FromRow)]
struct Source {
    explanation_id: Option<Uuid>,
    metadata: Json<Metadata>,
    /// Otherwise a source with no metadata only says which expired record was made of the pair.
    is_live_record: bool,
}

/// Returns whether there were any.
pub async fn some(database: &Database) -> Result<bool> {
    let query =
        sqlx::query_scalar("SELECT dataset FROM pairs WHERE format < 3 ORDER BY id LIMIT 1");
    let dataset: Option<String> = query.fetch_optional(database.pool()).await?;
    let Some(dataset) = dataset else { return Ok(false) };
    upgrade::dataset(database, &dataset).await?;
    let mut transaction = database.pool().begin().await?;
    sets::lock(&mut transaction, &dataset).await?;
    let query =
        "SELECT id FROM pairs WHERE format = 2 AND dataset = $1 ORDER BY id LIMIT $2 FOR UPDATE";
    let query = sqlx::query_scalar::<_, i64>(query).bind(&dataset).bind(ROWS_PER_COMMIT);
    for id in query.fetch_all(&mut *transaction).await? {
        convert(&mut transaction, &dataset, id).await?;
    }
    transaction.commit().await?;
    Ok(true)
}

/// The row stays with its first owner, and keeps its groundings and its records.
async fn convert(transaction: &mut PgConnection, dataset: &str, id: i64) -> Result<()> {
    let query = sqlx::query_as("SELECT body, recorded_at FROM pairs WHERE id = $1").bind(id);
    let (body, recorded_at): (String, Option<DateTime<Utc>>) =
        query.fetch_one(&mut *transaction).await?;
    let query = "DELETE FROM pair_sources source WHERE pair_id = $1 RETURNING explanation_id, metadata,
        EXISTS (SELECT FROM explanations WHERE id = explanation_id AND dataset IS NULL) AS is_live_record";
    let sources: Vec<Source> = sqlx::query_as(query).bind(id).fetch_all(&mut *transaction).await?;
    let (mut pair, secrets) =
        blocking::run(move || Pair::parse_stored(&body)?.without_secrets()).await?;
    // A copy's first source is its record, which may have learnt its user since.
    let first = sources.first().filter(|it| it.is_live_record).map(|it| renewed(&it.metadata));
    let own = renewed(&Json(pair.metadata));
    pair.metadata = first.filter(|it| canonical(it).is_superset(&canonical(&own))).unwrap_or(own);
    keep(transaction, id, pair.clone()).await?;
    if let Some(secrets) = secrets {
        mask_findings(transaction, id, &secrets).await?;
    }
    if sources.is_empty() && pair.has_owner() {
        add_source(transaction, id, None, &pair.metadata).await?;
    }
    for source in sources {
        let metadata = renewed(&source.metadata);
        let is_own = canonical(&metadata) == canonical(&pair.metadata)
            || (metadata.is_empty() && !source.is_live_record);
        if is_own {
            add_source(transaction, id, source.explanation_id, &metadata).await?;
            continue;
        }
        let mut other = Pair { metadata, ..pair.clone() };
        // Only the first owner's time was kept.
        other.details.answered_at = None;
        let mut other = blocking::run(move || NewPair::new(other)).await?;
        other.record = source.explanation_id;
        other.recorded_at = recorded_at;
        other.insert(transaction, dataset).await?;
    }
    Ok(())
}

async fn keep(transaction: &mut PgConnection, id: i64, pair: Pair) -> Result<()> {
    let pair = blocking::run(move || NewPair::new(pair)).await?;
    // Two pairs that only their secrets told apart both stay, the second under its old digest.
    let query = "WITH pair AS (
            UPDATE pairs old SET format = 3, body = $2, prompt_digest = $4, digest = CASE
                WHEN EXISTS (SELECT FROM pairs WHERE dataset = old.dataset AND digest = $3) THEN digest ELSE $3 END
            WHERE id = $1 RETURNING digest
        ) UPDATE explanations SET pair_digest = digest FROM pair WHERE pair_id = $1 AND pair_digest <> digest";
    let query = sqlx::query(query).bind(id).bind(pair.body).bind(pair.digest);
    query.bind(pair.prompt_digest).execute(transaction).await?;
    Ok(())
}

async fn add_source(
    transaction: &mut PgConnection,
    pair: i64,
    record: Option<Uuid>,
    metadata: &Metadata,
) -> Result<()> {
    let query = sqlx::query("INSERT INTO pair_sources VALUES ($1, $2, $3)").bind(pair).bind(record);
    query.bind(metadata_json(metadata)).execute(transaction).await?;
    Ok(())
}

/// What jobs found out about the pair. Its cached replies answer a prompt that is no longer asked.
async fn mask_findings(transaction: &mut PgConnection, id: i64, secrets: &Secrets) -> Result<()> {
    let query = "WITH cached AS (DELETE FROM cached_replies WHERE pair_id = $1)
        SELECT reply FROM groundings WHERE pair_id = $1
        UNION SELECT finding::text FROM pruned_sentences WHERE $1 = ANY(pairs)";
    let old: Vec<String> = sqlx::query_scalar(query).bind(id).fetch_all(&mut *transaction).await?;
    let new = masked(old.clone(), secrets).await?;
    let query = "WITH change AS (SELECT * FROM unnest($2, $3) AS change (old, new)), grounding AS (
            UPDATE groundings SET reply = new FROM change WHERE pair_id = $1 AND reply = old
        ) UPDATE pruned_sentences SET finding = new::jsonb FROM change
        WHERE $1 = ANY(pairs) AND finding::text = old";
    sqlx::query(query).bind(id).bind(old).bind(new).execute(transaction).await?;
    Ok(())
}
