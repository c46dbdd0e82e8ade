//! What has yet to be told of findings. It is queued in the commit that stores them.

use chrono::{DateTime, Utc};
use sqlx::{FromRow, Postgres, Transaction};
use uuid::Uuid;

use super::Kind;
use crate::store::{Database, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Channel {
    Webhook,
    Traces,
}

#[derive(FromRow)]
pub struct Notice {
    /// The same in each attempt.
    pub id: Uuid,
    pub created_at: DateTime<Utc>,
    pub finding: Uuid,
    pub kind: Kind,
    pub score: f32,
    pub tool: Option<String>,
    /// The ids of its call's trace and span, end to end.
    pub span: Option<Vec<u8>>,
}

/// A notice that no other process takes meanwhile. If this one dies, it is free at once.
pub struct Claimed {
    transaction: Transaction<'static, Postgres>,
    id: Uuid,
    /// `None` if its record has gone.
    pub notice: Option<Notice>,
}

impl Channel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Webhook => "webhook",
            Self::Traces => "traces",
        }
    }

    /// For a week from now, every process queues notices for it.
    pub async fn open(self, database: &Database) -> Result<()> {
        let query = "INSERT INTO channels VALUES ($1, now() + interval '7 days')
            ON CONFLICT (name) DO UPDATE SET expires_at = excluded.expires_at";
        sqlx::query(query).bind(self.name()).execute(database.pool()).await?;
        Ok(())
    }

    pub async fn claim(self, database: &Database) -> Result<Option<Claimed>> {
        let mut transaction = database.pool().begin().await?;
        let query = "SELECT id FROM outbox WHERE channel = $1 AND run_after <= now()
            ORDER BY run_after LIMIT 1 FOR UPDATE SKIP LOCKED";
        let query = sqlx::query_scalar(query).bind(self.name());
        let Some(id) = query.fetch_optional(&mut *transaction).await? else { return Ok(None) };
        let query = "SELECT outbox.id, outbox.created_at, findings.id AS finding, kind, seen.score, tool, span
            FROM outbox JOIN findings ON findings.id = finding_id JOIN occurrences seen USING (finding_id)
            WHERE outbox.id = $1 AND seen.explanation_id = coalesce(outbox.explanation_id, seen.explanation_id)
            ORDER BY seen.score DESC LIMIT 1";
        let notice = sqlx::query_as(query).bind(id).fetch_optional(&mut *transaction).await?;
        Ok(Some(Claimed { transaction, id, notice }))
    }
}

impl Claimed {
    pub async fn done(self) -> Result<()> {
        self.end("DELETE FROM outbox WHERE id = $1").await
    }

    /// It waits twice as long each time, up to ten minutes, and is never given up.
    pub async fn put_back(self) -> Result<()> {
        let query = "UPDATE outbox SET attempts = attempts + 1,
            run_after = clock_timestamp() + make_interval(secs => least(2 ^ least(attempts, 10), 600))
            WHERE id = $1";
        self.end(query).await
    }

    async fn end(mut self, query: &'static str) -> Result<()> {
        sqlx::query(query).bind(self.id).execute(&mut *self.transaction).await?;
        Ok(self.transaction.commit().await?)
    }
}

pub async fn count(database: &Database) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT count(*) FROM outbox").fetch_one(database.pool()).await?)
}

/// Ends the channels that no server has kept open.
pub async fn expire(database: &Database) -> Result<()> {
    let query = "WITH closed AS (DELETE FROM channels WHERE expires_at < now() RETURNING name)
        DELETE FROM outbox WHERE channel IN (SELECT name FROM closed)";
    sqlx::query(query).execute(database.pool()).await?;
    Ok(())
}
