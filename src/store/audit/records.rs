//! Reads the audit record.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{by_metadata, corrections::Correction, filter::Filter, pieces, stored::Stored};
use crate::{
    blocking,
    data::Metadata,
    explain::{ExplainRequest, Explanation, ModelVersion, OriginRole},
    problem::{Code, Problem},
    store::{
        Result,
        findings::RecordFinding,
        postgres::{
            database::Database,
            page::{Page, Paging},
        },
    },
};

pub const READ_AT_ONCE: usize = 16;

#[derive(Debug, Serialize, ToSchema, FromRow)]
pub struct RecordSummary {
    pub id: Uuid,
    pub created_at: DateTime<Utc>,
    /// The log's own time, for a record made from a dataset that has one. Otherwise `created_at`.
    pub answered_at: DateTime<Utc>,
    pub dataset: Option<String>,
    pub trace_id: Option<String>,
    pub turn: Option<i32>,
    #[sqlx(json)]
    pub model: ModelVersion,
    pub llm: Option<String>,
    #[sqlx(json)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub metadata: Metadata,
    /// The lowest among its targets that are not fillers.
    pub confidence: Option<f32>,
    /// The start of the response.
    pub excerpt: String,
    #[sqlx(json)]
    pub actions: Vec<ActionSummary>,
}

/// A tool call, and where it came from.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ActionSummary {
    pub tool: Option<String>,
    pub origin: Option<OriginRole>,
    pub hijack: Option<f32>,
}

/// An explanation in full, even if it was asked for as `compact`.
#[derive(Debug, Serialize, ToSchema)]
pub struct Record {
    #[serde(flatten)]
    pub explanation: Explanation,
    pub created_at: DateTime<Utc>,
    pub answered_at: DateTime<Utc>,
    pub dataset: Option<String>,
    pub trace_id: Option<String>,
    pub llm: Option<String>,
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub metadata: Metadata,
    /// For a turn of a trace, it holds the later turns too.
    #[schema(value_type = ExplainRequest)]
    pub request: Value,
    /// The true sources, where a person has given them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Correction>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<RecordFinding>,
}

/// Newest first.
pub async fn list(
    database: &Database,
    filter: &Filter,
    paging: Paging,
) -> Result<Page<RecordSummary>> {
    let mut query = filter.without_metadata().select(
        "id, created_at, answered_at, dataset, trace_id, turn, llm, metadata, confidence, excerpt,
         coalesce(actions, '[]') AS actions,
         jsonb_build_object('name', model_name, 'version', model_version) AS model",
    );
    by_metadata::narrow_page(database, filter, &mut query).await?;
    paging.apply(&mut query)?;
    let items = query.build_query_as().persistent(false).fetch_all(database.pool()).await?;
    Ok(Page::cut(items, paging.rows()?, |item: &RecordSummary| item.id))
}

pub async fn fetch(database: &Database, id: Uuid) -> Result<Record> {
    let mut found = read(database, &[id], Some).await?;
    found.pop().ok_or_else(|| not_found(id))
}

/// What `extract` makes of each of these records that still exists, newest first. Records can run
/// to megabytes, so only a few are held at once, and `extract` runs off tokio's threads.
pub async fn read<T: Send + 'static, I: IntoIterator<Item = T>>(
    database: &Database,
    ids: &[Uuid],
    extract: impl Fn(Record) -> I + Clone + Send + 'static,
) -> Result<Vec<T>> {
    let mut ids = ids.to_vec();
    let mut all = Vec::new();
    ids.sort_unstable_by(|a, b| b.cmp(a));
    ids.dedup();
    for ids in ids.chunks(READ_AT_ONCE) {
        let mut connection = database.pool().acquire().await?;
        all.extend(read_at_once(&mut connection, ids, extract.clone()).await?);
    }
    Ok(all)
}

/// As [`read`], for a few records.
pub async fn read_at_once<T: Send + 'static, I: IntoIterator<Item = T>>(
    connection: &mut PgConnection,
    ids: &[Uuid],
    extract: impl Fn(Record) -> I + Send + 'static,
) -> Result<Vec<T>> {
    let rows = Stored::fetch(connection, ids).await?;
    let texts =
        pieces::fetch(connection, &Vec::from_iter(rows.iter().flat_map(Stored::pieces))).await?;
    blocking::run(move || {
        let mut all = Vec::new();
        for row in rows {
            all.extend(row.record(&texts)?.into_iter().flat_map(&extract));
        }
        Ok(all)
    })
    .await
}

pub fn not_found(id: Uuid) -> Problem {
    Problem::new(
        Code::NotFound,
        format!("There is no record {id}. It may have expired or been erased."),
    )
}
