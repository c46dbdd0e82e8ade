//! Reads the audit record.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{FromRow, PgExecutor, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    by_metadata, checks::StoredVerification, corrections::Correction, deflated::inflate,
    filter::Filter,
};
use crate::{
    blocking,
    data::Metadata,
    explain::{ExplainRequest, ExplainedTurn, Explanation, ModelVersion, OriginRole},
    problem::{Code, Problem},
    store::{
        Result,
        postgres::{
            database::Database,
            page::{Page, Paging},
        },
        without_nul,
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
}

/// A record that has yet to be parsed.
#[derive(FromRow)]
pub struct Stored {
    id: Uuid,
    created_at: DateTime<Utc>,
    answered_at: DateTime<Utc>,
    dataset: Option<String>,
    trace_id: Option<String>,
    turn: Option<i32>,
    model_name: String,
    model_version: String,
    metadata: Json<Metadata>,
    #[sqlx(flatten)]
    request: StoredRequest,
    reply: Option<String>,
    /// These two stand for `reply` in a turn of a trace.
    sentences: Option<Vec<u8>>,
    result: Option<Vec<u8>>,
    verifications: Option<Json<Vec<StoredVerification>>>,
    labels: Option<Json<Vec<Correction>>>,
}

/// A record has a request of its own, or its conversation's.
#[derive(FromRow)]
pub struct StoredRequest {
    request: Option<String>,
    shared_request: Option<Vec<u8>>,
}

impl StoredRequest {
    pub fn exists(&self) -> bool {
        self.request.is_some() || self.shared_request.is_some()
    }

    pub fn text(self) -> Result<String> {
        self.request.map_or_else(|| inflate(&self.shared_request.unwrap_or_default()), Ok)
    }
}

impl Stored {
    pub fn parse(self) -> Result<Record> {
        #[derive(Deserialize)]
        struct Described {
            llm: Option<String>,
            metadata: Option<Metadata>,
        }
        let request: Value = self.request.text()?.parse()?;
        let Described { llm, metadata } = Described::deserialize(&request)?;
        // The row's are spelt to be searched, but also have the labels that a span's parent added.
        let mut metadata = metadata.unwrap_or_default();
        let own = BTreeSet::from_iter(metadata.keys().map(|key| without_nul(key)));
        metadata.extend(self.metadata.0.into_iter().filter(|(key, _)| !own.contains(key)));
        let mut explanation = match self.reply {
            Some(reply) => serde_json::from_str(&reply)?,
            None => {
                let turn: ExplainedTurn =
                    serde_json::from_str(&inflate(&self.result.unwrap_or_default())?)?;
                let sentences =
                    serde_json::from_str(&inflate(&self.sentences.unwrap_or_default())?)?;
                turn.explanation(
                    ModelVersion { name: self.model_name, version: self.model_version },
                    sentences,
                )
            }
        };
        for verification in self.verifications.unwrap_or_default().0 {
            verification.add_to(&mut explanation)?;
        }
        Ok(Record {
            labels: self.labels.unwrap_or_default().0,
            explanation: Explanation {
                id: Some(self.id),
                turn: self.turn.map(|turn| turn as usize),
                ..explanation
            },
            created_at: self.created_at,
            answered_at: self.answered_at,
            dataset: self.dataset,
            trace_id: self.trace_id,
            llm,
            metadata,
            request,
        })
    }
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
        all.extend(read_at_once(database.pool(), ids, extract.clone()).await?);
    }
    Ok(all)
}

/// As [`read`], for a few records.
pub async fn read_at_once<T: Send + 'static, I: IntoIterator<Item = T>>(
    executor: impl PgExecutor<'_>,
    ids: &[Uuid],
    extract: impl Fn(Record) -> I + Send + 'static,
) -> Result<Vec<T>> {
    let rows = unparsed(executor, ids).await?;
    blocking::run(move || {
        let mut all = Vec::new();
        rows.into_iter().try_for_each(|row| row.parse().map(|it| all.extend(extract(it))))?;
        Ok(all)
    })
    .await
}

/// Those of these records that still exist, newest first.
pub async fn unparsed(executor: impl PgExecutor<'_>, ids: &[Uuid]) -> Result<Vec<Stored>> {
    let query = "SELECT explanations.id, created_at, answered_at, dataset, trace_id, turn, model_name,
            model_version, metadata, body.request, reply, shared.request AS shared_request, shared.sentences, result,
            (SELECT json_agg(verifications) FROM verifications WHERE explanation_id = explanations.id) AS verifications,
            (SELECT labels FROM corrections WHERE explanation_id = explanations.id) AS labels
        FROM explanations LEFT JOIN explanation_bodies body USING (id) LEFT JOIN turns USING (id)
            LEFT JOIN conversations shared ON shared.id = conversation_id
        WHERE explanations.id = ANY($1) ORDER BY 1 DESC";
    Ok(sqlx::query_as(query).bind(ids).fetch_all(executor).await?)
}

pub fn not_found(id: Uuid) -> Problem {
    Problem::new(
        Code::NotFound,
        format!("There is no record {id}. It may have expired or been erased."),
    )
}
