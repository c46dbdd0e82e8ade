//! Jobs as their users see them. What a newer release wrote of one is passed on as it is.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::FromRow;
use utoipa::{ToSchema, openapi::Ref};
use uuid::Uuid;

use crate::{
    observer::Point,
    problem::{Code, Problem},
    store::{
        Result,
        postgres::{
            database::Database,
            page::{Page, Paging},
        },
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum JobState {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub stage: String,
    /// What a budget cut short is not counted.
    pub done: usize,
    pub total: usize,
    /// The loss curve so far.
    pub losses: Vec<Point>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct JobEvent {
    pub at: DateTime<Utc>,
    pub state: JobState,
    /// Why an attempt ended early.
    pub error: Option<String>,
}

#[derive(Debug, Serialize, ToSchema, FromRow)]
pub struct Job {
    pub id: Uuid,
    #[schema(schema_with = kind_schema)]
    pub kind: String,
    pub state: JobState,
    #[schema(schema_with = spec_schema)]
    pub spec: Value,
    /// The schedule that started it.
    pub schedule: Option<String>,
    /// A running job stops at its next step.
    pub cancel_requested: bool,
    pub attempts: i32,
    /// Upstream calls sent, and how many of them got a reply.
    pub calls: i64,
    pub answered_calls: i64,
    pub tokens: i64,
    #[schema(value_type = Option<Progress>)]
    pub progress: Option<Value>,
    /// Its fields depend on the kind.
    #[schema(value_type = Option<Object>)]
    pub result: Option<Value>,
    pub error: Option<String>,
    pub created_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    #[sqlx(json)]
    pub history: Vec<JobEvent>,
}

/// The types of these fields are the `jobs` module's, which the store knows only by name.
fn kind_schema() -> Ref {
    Ref::from_schema_name("JobKind")
}

fn spec_schema() -> Ref {
    Ref::from_schema_name("JobSpec")
}

/// Newest first.
pub async fn list(
    database: &Database,
    state: Option<JobState>,
    paging: Paging,
) -> Result<Page<Job>> {
    let jobs = select(database, None, state, paging).await?;
    Ok(Page::cut(jobs, paging.rows()?, |job| job.id))
}

pub async fn fetch(database: &Database, id: Uuid) -> Result<Job> {
    let job = select(database, Some(id), None, Paging::default()).await?.pop();
    job.ok_or_else(|| Problem::new(Code::NotFound, format!("There is no job {id}.")))
}

async fn select(
    database: &Database,
    id: Option<Uuid>,
    state: Option<JobState>,
    paging: Paging,
) -> Result<Vec<Job>> {
    let query = "SELECT id, state, spec, schedule, cancel_requested, attempts, calls, answered_calls, tokens,
            progress, error, created_at, finished_at, spec ->> 'kind' AS kind,
            CASE WHEN spec ->> 'kind' <> 'prune' THEN result ELSE result || jsonb_build_object('sentences',
                ARRAY(SELECT finding FROM pruned_sentences WHERE job_id = jobs.id ORDER BY position)) END AS result,
            (SELECT jsonb_agg(event ORDER BY id) FROM job_events event WHERE job_id = jobs.id) AS history
        FROM jobs
        WHERE ($1::uuid IS NULL OR id = $1) AND ($2::text IS NULL OR state = $2) AND ($3::uuid IS NULL OR id < $3)
        ORDER BY id DESC LIMIT $4";
    let query = sqlx::query_as(query).bind(id).bind(state).bind(paging.cursor).bind(paging.rows()?);
    Ok(query.fetch_all(database.pool()).await?)
}

/// The wish is stored, so it holds even if the job's worker has died.
pub async fn cancel(database: &Database, id: Uuid) -> Result<Job> {
    let query = "UPDATE jobs SET cancel_requested = true,
            state = CASE state WHEN 'queued' THEN 'cancelled' ELSE state END,
            finished_at = CASE state WHEN 'queued' THEN now() END
        WHERE id = $1 AND finished_at IS NULL";
    sqlx::query(query).bind(id).execute(database.pool()).await?;
    let job = fetch(database, id).await?;
    if job.cancel_requested {
        Ok(job)
    } else {
        Err(Problem::new(Code::Conflict, format!("Job {id} has already finished.")))
    }
}

/// Jobs by kind and state.
pub async fn counts(database: &Database) -> Result<Vec<(String, String, i64)>> {
    Ok(sqlx::query_as("SELECT spec ->> 'kind', state, count(*) FROM jobs GROUP BY 1, 2")
        .fetch_all(database.pool())
        .await?)
}
