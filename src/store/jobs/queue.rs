//! The queue: add a job, claim one, and rescue those whose worker has gone.
//!
//! Hours of training need both cancelling a running job and fencing off a stale worker. We found no
//! queue for sqlx that offers both.

use std::time::Duration;

use serde_json::Value;
use sqlx::PgConnection;
use uuid::Uuid;

use super::lease::{Lease, MAX_ATTEMPTS};
use crate::store::{Result, audit::recorder::key_reused, postgres::database::Database};

#[derive(Default)]
pub struct NewJob<'a> {
    pub spec: Value,
    pub needs_upstream: bool,
    pub idempotency_key: Option<[u8; 32]>,
    pub schedule: Option<&'a str>,
    /// It waits until this job has succeeded.
    pub after: Option<Uuid>,
}

impl NewJob<'_> {
    /// The job that was queued before under the same idempotency key.
    pub async fn earlier(&self, database: &Database) -> Result<Option<Uuid>> {
        let query = sqlx::query_as("SELECT id, spec = $2 FROM jobs WHERE idempotency_key = $1");
        match query
            .bind(self.idempotency_key)
            .bind(&self.spec)
            .fetch_optional(database.pool())
            .await?
        {
            Some((id, true)) => Ok(Some(id)),
            Some((_, false)) => Err(key_reused()),
            None => Ok(None),
        }
    }

    pub async fn add(&self, database: &Database) -> Result<Uuid> {
        let inserted = self.insert(&mut *database.pool().acquire().await?).await?;
        match inserted {
            Some(id) => Ok(id),
            None => self.earlier(database).await?.ok_or_else(key_reused),
        }
    }

    /// `None` if its key has just been taken.
    pub async fn insert(&self, connection: &mut PgConnection) -> Result<Option<Uuid>> {
        let query =
            "INSERT INTO jobs (id, spec, needs_upstream, idempotency_key, schedule, after_job)
            VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING id";
        let query = sqlx::query_scalar(query).bind(Uuid::now_v7()).bind(&self.spec);
        let query = query.bind(self.needs_upstream).bind(self.idempotency_key).bind(self.schedule);
        Ok(query.bind(self.after).fetch_optional(connection).await?)
    }
}

/// A worker runs one job of each lane at a time.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    /// `verify` jobs, which a person is waiting for.
    Urgent,
    Ordinary,
}

/// The id and spec of the oldest job that is due, other than those `passed_over`.
pub async fn next(
    database: &Database,
    lane: Lane,
    has_upstream: bool,
    passed_over: &[Uuid],
) -> Result<Option<(Uuid, Value)>> {
    let query = "SELECT id, spec FROM jobs job
        WHERE state = 'queued' AND finished_at IS NULL AND run_after <= now()
            AND ($1 OR NOT needs_upstream) AND id <> ALL($2) AND (spec ->> 'kind' = 'verify') = $3
            AND NOT EXISTS (SELECT FROM jobs WHERE id = job.after_job AND state <> 'succeeded')
        ORDER BY id LIMIT 1";
    let query =
        sqlx::query_as(query).bind(has_upstream).bind(passed_over).bind(lane == Lane::Urgent);
    Ok(query.fetch_optional(database.pool()).await?)
}

/// `None` if another worker was first. The attempt is counted and committed before any work is done.
pub async fn claim(database: &Database, job: Uuid, length: Duration) -> Result<Option<Lease>> {
    let query = "UPDATE jobs SET state = 'running', attempts = attempts + 1, token = $2,
            lease_until = now() + make_interval(secs => $3)
        WHERE id = $1 AND state = 'queued' AND run_after <= now()";
    let token = Uuid::new_v4();
    let query = sqlx::query(query).bind(job).bind(token).bind(length.as_secs_f64());
    let is_ours = query.execute(database.pool()).await?.rows_affected() > 0;
    Ok(is_ours.then(|| Lease { database: database.clone(), job, token, length }))
}

/// Takes back jobs whose lease has run out, and cancels those that wait for a job that failed.
pub async fn rescue(database: &Database) -> Result<()> {
    let expired = "UPDATE jobs SET token = NULL, error = 'its worker stopped renewing the lease',
            state = CASE WHEN cancel_requested THEN 'cancelled' WHEN attempts >= $1 THEN 'failed' ELSE 'queued' END,
            finished_at = CASE WHEN cancel_requested OR attempts >= $1 THEN now() END
        WHERE id IN (
            SELECT id FROM jobs WHERE state = 'running' AND finished_at IS NULL AND lease_until < now()
            FOR NO KEY UPDATE SKIP LOCKED)";
    sqlx::query(expired).bind(MAX_ATTEMPTS).execute(database.pool()).await?;
    let stranded = "UPDATE jobs job SET state = 'cancelled', finished_at = now(), error = 'the job before it did not succeed'
        WHERE state = 'queued' AND finished_at IS NULL
            AND EXISTS (SELECT FROM jobs WHERE id = job.after_job AND state IN ('failed', 'cancelled'))";
    sqlx::query(stranded).execute(database.pool()).await?;
    Ok(())
}

/// Says that a worker is alive for the next `length`; zero says that it has left.
pub async fn announce(
    database: &Database,
    worker: Uuid,
    has_upstream: bool,
    length: Duration,
) -> Result<()> {
    let query = "WITH gone AS (DELETE FROM workers WHERE id IN (
            SELECT id FROM workers WHERE id <> $1 AND alive_until < now() FOR UPDATE SKIP LOCKED))
        INSERT INTO workers VALUES ($1, $2, now() + make_interval(secs => $3))
        ON CONFLICT (id) DO UPDATE SET alive_until = excluded.alive_until";
    sqlx::query(query)
        .bind(worker)
        .bind(has_upstream)
        .bind(length.as_secs_f64())
        .execute(database.pool())
        .await?;
    Ok(())
}

/// Whether workers are running, and none of them has an LLM.
pub async fn lacks_upstream(database: &Database) -> Result<bool> {
    let query =
        sqlx::query_scalar("SELECT bool_or(has_upstream) FROM workers WHERE alive_until > now()");
    let any: Option<bool> = query.fetch_one(database.pool()).await?;
    Ok(any == Some(false))
}
