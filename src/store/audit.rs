//! Reads the audit record, and lets it expire.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{FromRow, Postgres, QueryBuilder};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{
    Database, Metadata, Page, Paging, Result, metadata_json, recorder::searchable, without_nul,
};
use crate::{
    blocking,
    explain::{ExplainRequest, Explanation, ModelVersion},
    problem::{Code, Problem},
};

/// Which records. All that are given must hold.
#[derive(Clone, Debug, Default, Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Made at or after this time (RFC 3339).
    pub since: Option<DateTime<Utc>>,
    /// Made before this time.
    pub until: Option<DateTime<Utc>>,
    /// `name` or `name@version`.
    pub model: Option<String>,
    pub llm: Option<String>,
    /// In the prompt or the response, in any letter case.
    pub text: Option<String>,
    /// With a target whose confidence is at most this.
    pub max_confidence: Option<f32>,
    /// Having all of these, as in `metadata[user]=7`.
    #[param(style = DeepObject, explode, value_type = Option<std::collections::BTreeMap<String, String>>)]
    #[schema(value_type = Option<std::collections::BTreeMap<String, String>>)]
    pub metadata: Option<Metadata>,
}

impl Filter {
    /// A query for `columns` of the records that match, open to more conditions.
    pub(super) fn select(&self, columns: &'static str) -> QueryBuilder<Postgres> {
        let mut query = QueryBuilder::new(format!("SELECT {columns} FROM explanations WHERE true"));
        if let Some(since) = self.since {
            query.push(" AND created_at >= ").push_bind(since);
        }
        if let Some(until) = self.until {
            query.push(" AND created_at < ").push_bind(until);
        }
        if let Some(model) = &self.model {
            query
                .push(" AND ")
                .push_bind(without_nul(model))
                .push(" IN (model_name, model_name || '@' || model_version)");
        }
        if let Some(llm) = &self.llm {
            query.push(" AND llm = ").push_bind(without_nul(llm));
        }
        if let Some(text) = &self.text {
            query.push(" AND strpos(search_text, ").push_bind(searchable(text)).push(") > 0");
        }
        if let Some(confidence) = self.max_confidence {
            query.push(" AND confidence <= ").push_bind(confidence);
        }
        if let Some(metadata) = &self.metadata {
            query.push(" AND metadata @> ").push_bind(metadata_json(metadata));
        }
        query
    }
}

#[derive(Debug, Serialize, ToSchema, FromRow)]
pub struct RecordSummary {
    pub id: Uuid,
    pub created_at: DateTime<Utc>,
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
}

/// An explanation in full, even if it was asked for as `compact`.
#[derive(Debug, Serialize, ToSchema)]
pub struct Record {
    #[serde(flatten)]
    pub explanation: Explanation,
    pub created_at: DateTime<Utc>,
    pub llm: Option<String>,
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub metadata: Metadata,
    #[schema(value_type = ExplainRequest)]
    pub request: Value,
}

/// Newest first.
pub async fn list(
    database: &Database,
    filter: &Filter,
    paging: Paging,
) -> Result<Page<RecordSummary>> {
    let mut query = filter.select(
        "id, created_at, jsonb_build_object('name', model_name, 'version', model_version) AS model,
         llm, metadata, confidence, excerpt",
    );
    if let Some(cursor) = paging.cursor {
        query.push(" AND id < ").push_bind(cursor);
    }
    query.push(" ORDER BY id DESC LIMIT ").push_bind(paging.rows()?);
    let items = query.build_query_as().fetch_all(database.pool()).await?;
    Ok(Page::cut(items, paging.rows()?, |item: &RecordSummary| item.id))
}

pub async fn fetch(database: &Database, id: Uuid) -> Result<Record> {
    let query = sqlx::query_as("SELECT created_at, request, reply FROM explanations WHERE id = $1")
        .bind(id);
    let row = query.fetch_optional(database.pool()).await?;
    let (created_at, request, reply): (_, String, String) = row.ok_or_else(|| not_found(id))?;
    blocking::run(move || {
        let ExplainRequest { llm, metadata, .. } = serde_json::from_str(&request)?;
        let explanation = Explanation { id: Some(id), ..serde_json::from_str(&reply)? };
        Ok(Record {
            explanation,
            created_at,
            llm,
            metadata: metadata.unwrap_or_default(),
            request: serde_json::from_str(&request)?,
        })
    })
    .await
}

pub(super) fn not_found(id: Uuid) -> Problem {
    Problem::new(
        Code::NotFound,
        format!("There is no record {id}. It may have expired or been erased."),
    )
}

/// Deletes records older than `retention`, a few at a time.
pub async fn expire(database: &Database, retention: Duration) -> Result<()> {
    let delete = "DELETE FROM explanations WHERE id IN (
        SELECT id FROM explanations WHERE created_at < now() - make_interval(secs => $1)
        LIMIT 1000 FOR UPDATE SKIP LOCKED)";
    while sqlx::query(delete)
        .bind(retention.as_secs_f64())
        .execute(database.pool())
        .await?
        .rows_affected()
        > 0
    {}
    Ok(())
}
