//! One attempt's right to work on a job. Every write of the attempt goes through its token.

use std::time::Duration;

use serde_json::Value;
use sqlx::{PgTransaction, types::Json};
use uuid::Uuid;

use super::listing::Progress;
use crate::{
    problem::{Code, Problem},
    store::{Result, postgres::database::Database, without_nul},
};

/// A job is failed once this many attempts have ended badly, by an error or by its worker's death.
pub const MAX_ATTEMPTS: i32 = 4;

const CHECKPOINT_PART_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct Lease {
    pub database: Database,
    pub job: Uuid,
    pub length: Duration,
    pub token: Uuid,
}

/// How an attempt ended without success. A job that was asked to stop is cancelled by any of them.
#[derive(Debug)]
pub enum Setback {
    /// The worker is stopping, or is too old for the job. This does not count as an attempt.
    HandedBack,
    /// Worth another attempt, after a pause that doubles each time.
    Passing(String),
    Lasting(String),
}

fn lost() -> Problem {
    Problem::new(Code::Conflict, "This attempt has lost its lease.")
}

impl Lease {
    /// A transaction during which the job cannot change hands. Fails if it already has.
    pub async fn begin(&self) -> Result<PgTransaction<'static>> {
        let mut transaction = self.database.pool().begin().await?;
        self.hold(&mut transaction).await?;
        Ok(transaction)
    }

    async fn hold(&self, transaction: &mut PgTransaction<'_>) -> Result<()> {
        let query = sqlx::query("SELECT FROM jobs WHERE id = $1 AND token = $2 FOR NO KEY UPDATE");
        query
            .bind(self.job)
            .bind(self.token)
            .fetch_optional(&mut **transaction)
            .await?
            .map(drop)
            .ok_or_else(lost)
    }

    /// Returns whether the job has been asked to stop, or `None` if the lease is lost.
    pub async fn renew(&self, progress: &Progress) -> Result<Option<bool>> {
        let query = "UPDATE jobs SET lease_until = now() + make_interval(secs => $3), progress = $4
            WHERE id = $1 AND token = $2 RETURNING cancel_requested";
        let query = sqlx::query_scalar(query)
            .bind(self.job)
            .bind(self.token)
            .bind(self.length.as_secs_f64());
        Ok(query.bind(Json(progress)).fetch_optional(self.database.lease_pool()).await?)
    }

    /// The model that the first attempt started from, so that later ones continue the same run.
    pub async fn pin_base(&self, reference: &str) -> Result<String> {
        let query = "UPDATE jobs SET base_model = coalesce(base_model, $3) WHERE id = $1 AND token = $2 RETURNING base_model";
        let query = sqlx::query_scalar(query).bind(self.job).bind(self.token).bind(reference);
        query.fetch_optional(self.database.pool()).await?.ok_or_else(lost)
    }

    pub async fn save_checkpoint(&self, checkpoint: &[u8]) -> Result<()> {
        // The job's row is locked only at the end, or a large upload would hold up the renewals.
        let mut transaction = self.database.pool().begin().await?;
        sqlx::query("DELETE FROM checkpoints WHERE job_id = $1")
            .bind(self.job)
            .execute(&mut *transaction)
            .await?;
        for (bytes, part) in checkpoint.chunks(CHECKPOINT_PART_BYTES).zip(0i32..) {
            let query = sqlx::query("INSERT INTO checkpoints VALUES ($1, $2, $3)")
                .bind(self.job)
                .bind(part);
            query.bind(bytes).execute(&mut *transaction).await?;
        }
        self.hold(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Empty if there is none.
    pub async fn checkpoint(&self) -> Result<Vec<Vec<u8>>> {
        let query =
            sqlx::query_scalar("SELECT bytes FROM checkpoints WHERE job_id = $1 ORDER BY part");
        Ok(query.bind(self.job).fetch_all(self.database.pool()).await?)
    }

    pub async fn succeed(&self, result: &Value) -> Result<()> {
        self.succeed_with(self.begin().await?, result).await
    }

    /// Commits the job's product and its success together, unless it was cancelled meanwhile.
    /// A job that its budget stopped keeps its progress. A fine-tune trains to the end without calls.
    pub async fn succeed_with(
        &self,
        mut transaction: PgTransaction<'_>,
        result: &Value,
    ) -> Result<()> {
        let query = "UPDATE jobs SET state = 'succeeded', token = NULL, finished_at = now(), result = $3, error = NULL,
                progress = CASE WHEN $3 #>> '{upstream,stopped_by}' IS NULL OR spec ->> 'kind' = 'fine_tune'
                    THEN jsonb_set(progress, '{done}', progress -> 'total') ELSE progress END
            WHERE id = $1 AND token = $2 AND NOT cancel_requested RETURNING id";
        let query = sqlx::query(query).bind(self.job).bind(self.token).bind(result);
        query.fetch_optional(&mut *transaction).await?.ok_or_else(lost)?;
        Ok(transaction.commit().await?)
    }

    /// Does nothing if the lease is lost.
    pub async fn give_up(&self, setback: &Setback) -> Result<()> {
        let (error, attempts_allowed) = match setback {
            Setback::HandedBack => (None, i32::MAX),
            Setback::Passing(error) => (Some(without_nul(error)), MAX_ATTEMPTS),
            Setback::Lasting(error) => (Some(without_nul(error)), 0),
        };
        let query = "UPDATE jobs SET token = NULL, error = CASE WHEN NOT cancel_requested THEN $3 END,
                state = CASE WHEN cancel_requested THEN 'cancelled' WHEN attempts >= $4 THEN 'failed' ELSE 'queued' END,
                finished_at = CASE WHEN cancel_requested OR attempts >= $4 THEN now() END,
                attempts = attempts - ($3 IS NULL AND NOT cancel_requested)::int,
                run_after = now() + make_interval(secs => CASE WHEN $3 IS NULL THEN 0 ELSE $5 * 2 ^ attempts END)
            WHERE id = $1 AND token = $2";
        let query =
            sqlx::query(query).bind(self.job).bind(self.token).bind(error).bind(attempts_allowed);
        query.bind(self.length.as_secs_f64() / 6.0).execute(self.database.pool()).await?;
        Ok(())
    }
}
