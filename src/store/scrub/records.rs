//! Stores an earlier release's records again, as this one would have.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::{FromRow, PgConnection, types::Json};
use uuid::Uuid;

use super::{ROWS_PER_COMMIT, masked, renewed};
use crate::{
    blocking,
    data::{Metadata, Pair},
    explain::{ModelVersion, Trace, Turns},
    secrets::Secrets,
    store::{
        Database, Result,
        audit::{
            asked::Asked,
            deflated::inflate,
            entry::{self, Entry},
        },
        metadata_json,
    },
};

/// A commit ends early once its records have so much text.
const BYTES_PER_COMMIT: usize = 16 << 20;

#[derive(FromRow)]
struct Old {
    /// In format 1 it may hold secrets, and its copies do not say whose they are.
    format: i16,
    conversation_id: Option<Uuid>,
    is_of_a_job: bool,
    /// The time in its log, if it has one.
    logged_at: Option<DateTime<Utc>>,
    /// A record had these two of its own, or else the next two with its conversation, deflated.
    request: Option<String>,
    reply: Option<String>,
    shared_request: Option<Vec<u8>>,
    sentences: Option<Vec<u8>>,
    /// The conversation's turns.
    ids: Vec<Uuid>,
    results: Vec<Vec<u8>>,
}

/// Returns whether there were any.
pub async fn some(database: &Database) -> Result<bool> {
    let query = "SELECT id FROM explanations WHERE format < 3 ORDER BY id LIMIT $1";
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
    let mut entries = Vec::new();
    let mut bytes = 0;
    for id in ids {
        let entry = convert(&mut transaction, id).await?;
        bytes += entry.as_ref().map_or(0, Entry::bytes);
        entries.extend(entry);
        if bytes > BYTES_PER_COMMIT {
            break;
        }
    }
    let ids = HashSet::from_iter(entries.iter().flat_map(|it| &it.turns).map(|it| it.row.id));
    entry::insert_text(&mut transaction, &entries, &ids).await?;
    transaction.commit().await?;
    Ok(true)
}

/// With the other turns of its conversation. The text of what it returns has yet to be stored.
async fn convert(transaction: &mut PgConnection, id: Uuid) -> Result<Option<Entry>> {
    let query = "SELECT format, conversation_id, dataset IS NOT NULL AS is_of_a_job,
            nullif(answered_at, created_at) AS logged_at, body.request, reply,
            shared.request AS shared_request, shared.sentences,
            ARRAY(SELECT id FROM explanations WHERE conversation_id = shared.id ORDER BY turn) AS ids,
            ARRAY(SELECT result FROM explanations JOIN turns USING (id)
                WHERE conversation_id = shared.id ORDER BY turn) AS results
        FROM explanations record LEFT JOIN explanation_bodies body USING (id)
            LEFT JOIN conversations shared ON shared.id = conversation_id
        WHERE record.id = $1 AND format < 3 FOR NO KEY UPDATE OF record";
    let old: Option<Old> = sqlx::query_as(query).bind(id).fetch_optional(&mut *transaction).await?;
    let Some(mut old) = old.filter(|it| it.request.is_some() || it.shared_request.is_some()) else {
        let done = sqlx::query("UPDATE explanations SET format = 3 WHERE id = $1 AND format < 3");
        done.bind(id).execute(transaction).await?;
        return Ok(None);
    };
    if old.ids.is_empty() {
        old.ids.push(id);
    }
    let (ids, format) = (old.ids.clone(), old.format);
    let (asked, entry, pair_digest) = blocking::run(move || old.read()).await?;
    if format == 1 {
        let query = "UPDATE explanations SET metadata = $2, pair_digest = $3 WHERE id = ANY($1)";
        let metadata = metadata_json(&asked.metadata);
        let query = sqlx::query(query).bind(&ids).bind(&metadata).bind(pair_digest);
        query.execute(&mut *transaction).await?;
        renew_sources(transaction, &ids, &metadata).await?;
        if let Some(secrets) = &asked.secrets {
            mask_evidence(transaction, &ids, secrets).await?;
        }
    }
    update_rows(transaction, &entry, asked.secrets.is_some()).await?;
    Ok(Some(entry))
}

impl Old {
    /// For a job's record, also the digest of its pair.
    fn read(self) -> Result<(Asked, Entry, Option<[u8; 32]>)> {
        let shared = |bytes: Option<Vec<u8>>| inflate(&bytes.unwrap_or_default());
        let request = self.request.map_or_else(|| shared(self.shared_request), Ok)?;
        let asked = Asked::new(serde_json::from_str(&request)?)?;
        let mut entry = match self.reply {
            Some(reply) => {
                Entry::new(&asked, &Trace::of_one(serde_json::from_str(&reply)?), Turns::Last)?
            }
            None => {
                let turn = |result: &Vec<u8>| Ok(serde_json::from_str(&inflate(result)?)?);
                let trace = Trace {
                    // The rows keep their own.
                    model: ModelVersion { name: String::new(), version: String::new() },
                    sentences: serde_json::from_str(&shared(self.sentences)?)?,
                    turns: self.results.iter().map(turn).collect::<Result<_>>()?,
                };
                Entry::new(&asked, &trace, Turns::All)?
            }
        };
        entry.conversation = self.conversation_id.unwrap_or(entry.conversation);
        entry.rows().zip(self.ids).for_each(|(row, id)| row.id = id);
        if !self.is_of_a_job {
            return Ok((asked, entry, None));
        }
        let mut pair = Pair::parse_stored(&asked.request)?;
        pair.details.answered_at = self.logged_at;
        Ok((asked, entry, Some(pair.identity())))
    }
}

/// The columns that come of the text.
async fn update_rows(transaction: &mut PgConnection, entry: &Entry, is_masked: bool) -> Result<()> {
    let query = "WITH body AS (DELETE FROM explanation_bodies WHERE id = $1),
            text AS (DELETE FROM explanation_texts WHERE id = $1)
        UPDATE explanations SET format = 3, conversation_id = $2, excerpt = $3, sentences = $4,
            sent_pieces = $5, sent_bytes = NULL, prompt_digest = coalesce($6, prompt_digest),
            claims = $7::bigint[]
        WHERE id = $1";
    for row in entry.turns.iter().map(|it| &it.row) {
        let query = sqlx::query(query).bind(row.id).bind(entry.conversation).bind(&row.excerpt);
        let query = query
            .bind(&row.sentences)
            .bind(row.sent_pieces)
            .bind(is_masked.then_some(row.prompt_digest));
        query.bind(&row.claims).execute(&mut *transaction).await?;
    }
    Ok(())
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
