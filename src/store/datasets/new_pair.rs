//! Writes one pair.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;
use uuid::Uuid;

use crate::{
    blocking,
    data::Pair,
    store::{Result, jobs::lease::Lease, metadata_json},
};

/// A pair with all that is worked out from it before it is stored.
pub struct NewPair {
    pub digest: [u8; 32],
    pub prompt_digest: [u8; 32],
    answered: bool,
    pub body: String,
    metadata: serde_json::Value,
    has_owner: bool,
    /// The audit record that it is a copy of.
    pub record: Option<Uuid>,
    /// For a copy that is to expire with its record, when that was stored.
    pub recorded_at: Option<DateTime<Utc>>,
}

impl NewPair {
    pub fn new(pair: Pair) -> Result<Self> {
        let (pair, _) = pair.without_secrets()?;
        Ok(Self {
            digest: pair.identity(),
            has_owner: pair.has_owner(),
            prompt_digest: pair.conversation.prompt_digest(),
            answered: pair.is_answered(),
            body: serde_json::to_string(&pair)?,
            metadata: metadata_json(&pair.metadata),
            record: None,
            recorded_at: None,
        })
    }

    /// Returns its id, and whether it was new. A duplicate adds whatever else it knows.
    pub async fn insert(
        &self,
        connection: &mut PgConnection,
        dataset: &str,
    ) -> Result<(i64, bool)> {
        let query = "WITH pair AS (
                INSERT INTO pairs (dataset, digest, prompt_digest, answered, body, recorded_at, format)
                VALUES ($1, $2, $3, $4, $5, $8, 3)
                ON CONFLICT (dataset, digest) DO UPDATE SET recorded_at = CASE
                    WHEN pairs.recorded_at IS NOT NULL AND $8 IS NOT NULL THEN greatest(pairs.recorded_at, $8) END
                RETURNING id, xmax = 0 AS new, nullif(body, $5) AS other_body
            ), source AS (
                INSERT INTO pair_sources SELECT id, $6, $7 FROM pair
                WHERE ($6 IS NOT NULL OR $9) AND NOT EXISTS (
                    SELECT FROM pair_sources
                    WHERE pair_id = id AND jsonb_hash(metadata) = jsonb_hash($7) AND metadata = $7
                        AND coalesce(explanation_id, '00000000-0000-0000-0000-000000000000')
                            = coalesce($6, '00000000-0000-0000-0000-000000000000'::uuid))
            ) SELECT * FROM pair";
        let (id, is_new, other_body): (i64, bool, Option<String>) = sqlx::query_as(query)
            .bind(dataset)
            .bind(self.digest)
            .bind(self.prompt_digest)
            .bind(self.answered)
            .bind(&self.body)
            .bind(self.record)
            .bind(&self.metadata)
            .bind(self.recorded_at)
            .bind(self.has_owner)
            .fetch_one(&mut *connection)
            .await?;
        if let Some(known) = other_body {
            self.add_to(connection, id, known).await?;
        }
        Ok((id, is_new))
    }

    async fn add_to(&self, connection: &mut PgConnection, id: i64, known: String) -> Result<()> {
        let body = self.body.clone();
        let merged = blocking::run(move || {
            let mut pair = Pair::parse_stored(&known)?;
            pair.absorb(Pair::parse_stored(&body)?);
            Result::Ok(Some(serde_json::to_string(&pair)?).filter(|merged| *merged != known))
        });
        if let Some(merged) = merged.await? {
            let update = sqlx::query("UPDATE pairs SET body = $2 WHERE id = $1");
            update.bind(id).bind(merged).execute(connection).await?;
        }
        Ok(())
    }

    /// Stores the LLM's own answer beside the pair whose prompt it answers, unless that has been
    /// erased meanwhile. It expires, and is erased, when that pair is.
    pub async fn insert_collected(mut self, lease: &Lease, original: i64) -> Result<()> {
        let mut transaction = lease.begin().await?;
        let query =
            sqlx::query_as("SELECT dataset, recorded_at FROM pairs WHERE id = $1 FOR KEY SHARE");
        let found: Option<(String, _)> =
            query.bind(original).fetch_optional(&mut *transaction).await?;
        if let Some((dataset, recorded_at)) = found {
            self.recorded_at = recorded_at;
            let (id, _) = self.insert(&mut transaction, &dataset).await?;
            let sources = "INSERT INTO pair_sources
                SELECT $1, explanation_id, metadata FROM pair_sources WHERE pair_id = $2
                EXCEPT SELECT * FROM pair_sources WHERE pair_id = $1";
            sqlx::query(sources).bind(id).bind(original).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}
