//! Deletes records together with their copies, and leaves what others hold of the same text.
//!
//! Groundings and cached replies go with their pair, and a record's findings with it, by foreign key.
//! Its text goes once no other record holds it.
//! A turn takes with it the others of its conversation, which hold its text.

use serde::Serialize;
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{expiry, records, traces};
use crate::{
    data::Metadata,
    problem::Problem,
    store::{Result, metadata_patterns, postgres::database::Database, scrub},
};

#[derive(Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Erased {
    pub explanations: usize,
    /// From any dataset.
    pub pairs: u64,
    /// Those that were still waiting to be explained.
    pub spans: u64,
}

pub async fn by_id(database: &Database, id: Uuid) -> Result<Erased> {
    let erased = erase(database, Some(id), None, Vec::new()).await?;
    if erased == Erased::default() { Err(records::not_found(id)) } else { Ok(erased) }
}

pub async fn by_trace(database: &Database, trace_id: &str) -> Result<Erased> {
    let erased = erase(database, None, Some(traces::normalised(trace_id)), Vec::new()).await?;
    if erased == Erased::default() { Err(traces::not_found(trace_id)) } else { Ok(erased) }
}

pub async fn by_metadata(database: &Database, metadata: &Metadata) -> Result<Erased> {
    if metadata.is_empty() {
        return Err(Problem::invalid("Say whose records to erase, as in `metadata[user]=7`."));
    }
    erase(database, None, None, metadata_patterns(metadata)).await
}

/// What has been deleted, and may have copies that have not.
#[derive(Default)]
struct Deleted {
    records: Vec<Uuid>,
    pairs: Vec<i64>,
    /// Those of pairs. Equal ones are one occasion, in whichever dataset.
    digests: Vec<Vec<u8>>,
}

#[derive(FromRow)]
struct DeletedRecord {
    id: Uuid,
    pair_id: Option<i64>,
    pair_digest: Option<Vec<u8>>,
    prompt_digest: Vec<u8>,
    idempotency_key: Option<Vec<u8>>,
    trace_id: Option<String>,
}

/// Whoever copies a record or a pair locks it first. So each statement here waits for copies under
/// way, and the next one sees them.
struct Erasure<'a> {
    transaction: &'a mut PgConnection,
    erased: Erased,
    deleted: Deleted,
    prompts: Vec<Vec<u8>>,
    keys: Vec<Vec<u8>>,
    traces: Vec<String>,
}

async fn erase(
    database: &Database,
    id: Option<Uuid>,
    trace_id: Option<String>,
    metadata: Vec<serde_json::Value>,
) -> Result<Erased> {
    // An older replica's rows do not yet say whose they are.
    scrub::all(database).await?;
    let mut transaction = database.pool().begin().await?;
    sqlx::raw_sql("SET LOCAL statement_timeout = 0").execute(&mut *transaction).await?;
    let fold = sqlx::query_scalar("SELECT folded(unnest($1::jsonb[]))").bind(metadata);
    let metadata: Vec<serde_json::Value> = fold.fetch_all(&mut *transaction).await?;
    let mut erasure = Erasure {
        transaction: &mut transaction,
        erased: Erased::default(),
        deleted: Deleted::default(),
        prompts: Vec::new(),
        keys: Vec::new(),
        traces: Vec::new(),
    };
    erasure.delete_named(id, trace_id.as_deref(), &metadata).await?;
    erasure.delete_copies().await?;
    erasure.find_ownerless().await?;
    erasure.delete_copies().await?;
    erasure.bar_retries(trace_id.as_deref(), &metadata).await?;
    let erased = erasure.erased;
    transaction.commit().await?;
    expiry::sweep(database).await?;
    Ok(erased)
}

impl Erasure<'_> {
    async fn delete_named(
        &mut self,
        id: Option<Uuid>,
        trace_id: Option<&str>,
        metadata: &[serde_json::Value],
    ) -> Result<()> {
        let waiting = "DELETE FROM pending_spans WHERE trace_id = $1 OR folded(metadata) @> ANY($2)
            RETURNING key";
        let waiting = sqlx::query_scalar(waiting).bind(trace_id).bind(metadata);
        self.keys = waiting.fetch_all(&mut *self.transaction).await?;
        self.erased.spans = self.keys.len() as u64;

        let records =
            "DELETE FROM explanations WHERE id = $1 OR trace_id = $2 OR folded(metadata) @> ANY($3)
                OR conversation_id = (SELECT conversation_id FROM explanations WHERE id = $1)
            RETURNING id, pair_id, pair_digest, prompt_digest, idempotency_key, trace_id";
        let records = sqlx::query_as(records).bind(id).bind(trace_id).bind(metadata);
        let records = records.fetch_all(&mut *self.transaction).await?;
        self.note(records);
        // It may have expired, and left its copies.
        self.deleted.records.extend(id);

        let pairs = "SELECT pair_id FROM pair_sources WHERE folded(metadata) @> ANY($1)";
        let pairs = sqlx::query_scalar::<_, i64>(pairs).bind(metadata);
        self.deleted.pairs.extend(pairs.fetch_all(&mut *self.transaction).await?);
        Ok(())
    }

    fn note(&mut self, records: Vec<DeletedRecord>) {
        self.erased.explanations += records.len();
        for record in records {
            self.deleted.records.push(record.id);
            self.deleted.pairs.extend(record.pair_id);
            self.deleted.digests.extend(record.pair_digest);
            self.prompts.push(record.prompt_digest);
            self.traces.extend(record.trace_id.filter(|_| record.idempotency_key.is_some()));
            self.keys.extend(record.idempotency_key);
        }
    }

    /// A record is copied into pairs, a job makes records of those, and so on.
    async fn delete_copies(&mut self) -> Result<()> {
        loop {
            let Deleted { records, pairs, digests } = std::mem::take(&mut self.deleted);
            if records.is_empty() && pairs.is_empty() && digests.is_empty() {
                return Ok(());
            }
            let lock = "SELECT id FROM pairs WHERE digest = ANY($3) OR id = ANY($2 || ARRAY(
                    SELECT pair_id FROM pair_sources WHERE explanation_id = ANY($1)))
                ORDER BY id FOR UPDATE";
            let lock = sqlx::query_scalar(lock).bind(&records).bind(pairs).bind(&digests);
            let pairs: Vec<i64> = lock.fetch_all(&mut *self.transaction).await?;

            let made = "DELETE FROM explanations WHERE pair_id = ANY($2) OR pair_digest = ANY($3)
                    OR id = ANY(ARRAY(SELECT record_id FROM record_sources WHERE explanation_id = ANY($1)))
                RETURNING id, pair_id, pair_digest, prompt_digest, idempotency_key, trace_id";
            let made = sqlx::query_as(made).bind(&records).bind(&pairs).bind(&digests);
            let made = made.fetch_all(&mut *self.transaction).await?;
            self.note(made);

            let delete = "DELETE FROM pairs WHERE id = ANY($1) RETURNING digest, prompt_digest";
            let delete = sqlx::query_as::<_, (Vec<u8>, Vec<u8>)>(delete).bind(&pairs);
            for (digest, prompt) in delete.fetch_all(&mut *self.transaction).await? {
                self.erased.pairs += 1;
                self.deleted.digests.push(digest);
                self.prompts.push(prompt);
            }
        }
    }

    /// A pair with no metadata and no time may be anyone's. It is taken for a copy if it has an
    /// erased prompt that nobody else holds. So is a job's record of one whose dataset has gone.
    async fn find_ownerless(&mut self) -> Result<()> {
        let query = "WITH holder AS (
                SELECT prompt_digest, digest, EXISTS (SELECT FROM pair_sources WHERE pair_id = id) AS is_owned
                FROM pairs WHERE prompt_digest = ANY($1)
                UNION ALL SELECT prompt_digest, pair_digest, dataset IS NULL OR metadata <> '{}'
                    OR answered_at <> created_at OR turns_after > 0
                FROM explanations WHERE prompt_digest = ANY($1)
            ) SELECT DISTINCT digest FROM holder WHERE digest IS NOT NULL
                AND NOT EXISTS (SELECT FROM holder other WHERE is_owned AND prompt_digest = holder.prompt_digest)";
        let query = sqlx::query_scalar(query).bind(&self.prompts);
        self.deleted.digests = query.fetch_all(&mut *self.transaction).await?;
        Ok(())
    }

    /// Also deletes what else names the owner.
    async fn bar_retries(
        &mut self,
        trace_id: Option<&str>,
        metadata: &[serde_json::Value],
    ) -> Result<()> {
        let query = "WITH source AS (
                DELETE FROM record_sources WHERE folded(metadata) @> ANY($2)
            ), prompt AS (
                DELETE FROM waiting_prompts WHERE cardinality($2) > 0 AND folded(metadata) @> ANY($2)
            ), link AS (
                DELETE FROM span_links WHERE trace_id = $1 OR (trace_id = ANY($4) AND calls && $3)
                    OR (cardinality($2) > 0 AND metadata <> '{}' AND folded(metadata) @> ANY($2))
                RETURNING key
            ) INSERT INTO erased_keys SELECT key FROM link UNION SELECT unnest($3) ON CONFLICT DO NOTHING";
        let query = sqlx::query(query).bind(trace_id).bind(metadata).bind(&self.keys);
        query.bind(&self.traces).execute(&mut *self.transaction).await?;
        Ok(())
    }
}
