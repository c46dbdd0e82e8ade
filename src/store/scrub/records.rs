//! Stores an earlier release's records again, as this one would have.

use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::{FromRow, PgConnection, types::Json};
use uuid::Uuid;

use super::{ROWS_PER_COMMIT, masked, renewed};
use crate::{
    blocking,
    data::{Metadata, Pair},
    explain::{Explanation, ModelVersion, Trace},
    secrets::Secrets,
    store::{
        Database, Result,
        audit::{
            asked::Asked,
            deflated::{deflate, inflate},
            entry::{Entry, Row},
            records::StoredRequest,
            traces::TraceEntry,
        },
        metadata_json,
    },
};

#[derive(FromRow)]
struct Old {
    conversation_id: Option<Uuid>,
    is_of_a_job: bool,
    /// The time in its log, if it has one.
    logged_at: Option<DateTime<Utc>>,
    #[sqlx(flatten)]
    request: StoredRequest,
}

/// Returns whether there were any.
pub async fn some(database: &Database) -> Result<bool> {
    let query = "SELECT id FROM explanations WHERE format = 1 ORDER BY id LIMIT $1";
    let query = sqlx::query_scalar(query).bind(ROWS_PER_COMMIT);
    let ids: Vec<Uuid> = query.fetch_all(database.pool()).await?;
    if ids.is_empty() {
        return Ok(false);
    }
    let mut transaction = database.pool().begin().await?;
    // Processes that start together take turns.
    sqlx::query("SELECT pg_advisory_xact_lock(hashtext('scrub'))")
        .execute(&mut *transaction)
        .await?;
    for &id in &ids {
        convert(&mut transaction, id).await?;
    }
    let done = sqlx::query("UPDATE explanations SET format = 2 WHERE id = ANY($1) AND format = 1");
    done.bind(ids).execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(true)
}

/// With the other turns of its conversation.
async fn convert(transaction: &mut PgConnection, id: Uuid) -> Result<()> {
    let query = "SELECT conversation_id, dataset IS NOT NULL AS is_of_a_job,
            nullif(answered_at, created_at) AS logged_at, body.request, shared.request AS shared_request
        FROM explanations LEFT JOIN explanation_bodies body USING (id)
            LEFT JOIN conversations shared ON shared.id = conversation_id
        WHERE explanations.id = $1 AND format = 1";
    let old: Option<Old> = sqlx::query_as(query).bind(id).fetch_optional(&mut *transaction).await?;
    let Some(old) = old.filter(|old| old.request.exists()) else { return Ok(()) };
    let conversation = old.conversation_id;
    let (asked, pair_digest) = blocking::run(move || old.read()).await?;

    let query = "UPDATE explanations SET format = 2, metadata = $3, pair_digest = $4
        WHERE id = $1 OR conversation_id = $2 RETURNING id";
    let metadata = metadata_json(&asked.metadata);
    let query = sqlx::query_scalar(query).bind(id).bind(conversation).bind(&metadata);
    let ids: Vec<Uuid> = query.bind(pair_digest).fetch_all(&mut *transaction).await?;
    renew_sources(transaction, &ids, &metadata).await?;

    let request = asked.request.clone();
    let store = match conversation {
        Some(shared) => sqlx::query("UPDATE conversations SET request = $2 WHERE id = $1")
            .bind(shared)
            .bind(blocking::run(move || deflate(&request)).await?),
        None => sqlx::query(
            "UPDATE explanation_bodies SET request = $2 WHERE id = $1 AND request <> $2",
        )
        .bind(id)
        .bind(request),
    };
    store.execute(&mut *transaction).await?;

    let Some(secrets) = &asked.secrets else { return Ok(()) };
    mask_evidence(transaction, &ids, secrets).await?;
    match conversation {
        Some(conversation) => mask_trace(transaction, conversation, asked).await,
        None => mask_record(transaction, id, asked).await,
    }
}

impl Old {
    /// For a job's record, also the digest of its pair.
    fn read(self) -> Result<(Asked, Option<[u8; 32]>)> {
        let asked = Asked::new(serde_json::from_str(&self.request.text()?)?)?;
        if !self.is_of_a_job {
            return Ok((asked, None));
        }
        let mut pair = Pair::parse_stored(&asked.request)?;
        pair.details.answered_at = self.logged_at;
        Ok((asked, Some(pair.identity())))
    }
}

/// Its copies learn whose they are, and its own sources lose their secrets.
async fn renew_sources(
    transaction: &mut PgConnection,
    ids: &[Uuid],
    metadata: &Value,
) -> Result<()> {
    let query =
        "WITH copy AS (UPDATE pair_sources SET metadata = $2 WHERE explanation_id = ANY($1))
        SELECT DISTINCT metadata FROM record_sources WHERE record_id = ANY($1)";
    let query = sqlx::query_scalar(query).bind(ids).bind(metadata);
    let sources: Vec<Json<Metadata>> = query.fetch_all(&mut *transaction).await?;
    for source in sources {
        let query =
            "UPDATE record_sources SET metadata = $3 WHERE record_id = ANY($1) AND metadata = $2";
        let query = sqlx::query(query).bind(ids).bind(&source).bind(Json(renewed(&source)));
        query.execute(&mut *transaction).await?;
    }
    Ok(())
}

/// The cached replies go: they answer a prompt that is no longer asked.
async fn mask_evidence(
    transaction: &mut PgConnection,
    ids: &[Uuid],
    secrets: &Secrets,
) -> Result<()> {
    let query = "WITH cached AS (DELETE FROM cached_replies WHERE explanation_id = ANY($1))
        SELECT DISTINCT result FROM verifications WHERE explanation_id = ANY($1)";
    let results: Vec<String> =
        sqlx::query_scalar(query).bind(ids).fetch_all(&mut *transaction).await?;
    let changed = masked(results.clone(), secrets).await?;
    let query = "UPDATE verifications SET result = new FROM unnest($2, $3) AS change (old, new)
        WHERE explanation_id = ANY($1) AND result = old";
    sqlx::query(query).bind(ids).bind(results).bind(changed).execute(transaction).await?;
    Ok(())
}

async fn mask_record(transaction: &mut PgConnection, id: Uuid, asked: Asked) -> Result<()> {
    let query = sqlx::query_scalar("SELECT reply FROM explanation_bodies WHERE id = $1");
    let reply: String = query.bind(id).fetch_one(&mut *transaction).await?;
    let entry = move || Entry::new(asked, &serde_json::from_str::<Explanation>(&reply)?);
    let entry = blocking::run(entry).await?;
    let query = "WITH body AS (UPDATE explanation_bodies SET reply = $2 WHERE id = $1)
        UPDATE explanation_texts SET search_text = $3 WHERE id = $1";
    let query = sqlx::query(query).bind(id).bind(&entry.reply).bind(&entry.search_text);
    query.execute(&mut *transaction).await?;
    update_row(transaction, id, &entry.row).await
}

async fn mask_trace(
    transaction: &mut PgConnection,
    conversation: Uuid,
    asked: Asked,
) -> Result<()> {
    let query = sqlx::query_scalar("SELECT sentences FROM conversations WHERE id = $1");
    let sentences: Vec<u8> = query.bind(conversation).fetch_one(&mut *transaction).await?;
    let query = "SELECT id, result FROM explanations JOIN turns USING (id)
        WHERE conversation_id = $1 ORDER BY turn";
    let turns = sqlx::query_as::<_, (Uuid, Vec<u8>)>(query).bind(conversation);
    let (ids, results): (Vec<_>, Vec<_>) =
        turns.fetch_all(&mut *transaction).await?.into_iter().unzip();
    let entry = blocking::run(move || {
        let turn = |result: &Vec<u8>| Ok(serde_json::from_str(&inflate(result)?)?);
        let trace = Trace {
            // The rows keep their own.
            model: ModelVersion { name: String::new(), version: String::new() },
            sentences: serde_json::from_str(&inflate(&sentences)?)?,
            turns: results.iter().map(turn).collect::<Result<_>>()?,
        };
        TraceEntry::new(&asked, &trace)
    });
    let entry = entry.await?;
    let query = "WITH shared AS (
            UPDATE conversations SET sentences = $2, search_text = $3, sent = $4 WHERE id = $1
        ) UPDATE turns SET result = new FROM unnest($5, $6) AS turn (id, new) WHERE turns.id = turn.id";
    let query =
        sqlx::query(query).bind(conversation).bind(&entry.sentences).bind(&entry.search_text);
    query
        .bind(entry.sent.bytes())
        .bind(&ids)
        .bind(&entry.results)
        .execute(&mut *transaction)
        .await?;
    for (id, row) in ids.into_iter().zip(&entry.rows) {
        update_row(transaction, id, row).await?;
    }
    Ok(())
}

/// The columns that come of the text.
async fn update_row(transaction: &mut PgConnection, id: Uuid, row: &Row) -> Result<()> {
    let query =
        "UPDATE explanations SET excerpt = $2, prompt_digest = $3, sentences = $4, sent_bytes = $5
        WHERE id = $1";
    let query = sqlx::query(query).bind(id).bind(&row.excerpt).bind(row.prompt_digest);
    query.bind(&row.sentences).bind(row.sent_bytes).execute(transaction).await?;
    Ok(())
}
