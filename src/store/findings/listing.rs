//! Lists findings, and keeps what people decide of them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Postgres, QueryBuilder};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{Kind, State, occurrences::Quoted};
use crate::{
    problem::{Code, Problem},
    secrets::masked,
    store::{Database, Page, Paging, Result, audit::filter::Filter, without_nul},
};

const LONGEST_NOTE: usize = 2000;
const COLUMNS: &str = "SELECT findings.id, kind, findings.score, state, shown.seen, explanation_id AS explanation,
    CASE WHEN is_action THEN position END AS action, CASE WHEN NOT is_action THEN position END AS attribution,
    tool, quoted::json, created_at, last_seen_at, note, decided_by, decided_at FROM findings";
const HIGHEST: &str =
    ", LATERAL (SELECT *, findings.seen FROM occurrences WHERE finding_id = findings.id
    ORDER BY score DESC, explanation_id DESC LIMIT 1) shown WHERE true";

#[derive(Debug, Serialize, ToSchema, FromRow)]
pub struct Finding {
    pub id: Uuid,
    pub kind: Kind,
    /// The chance that it is real: the highest among its repeats.
    pub score: f32,
    pub state: State,
    /// In how many of the records that match. `GET /explanations?finding=` lists them.
    pub seen: i64,
    /// The record in which it scored highest, of those that match.
    pub explanation: Uuid,
    /// Its place among that record's `actions`, for a hijack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<i32>,
    /// Otherwise, among its `attributions`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attribution: Option<i32>,
    #[schema(required)]
    pub tool: Option<String>,
    #[serde(flatten)]
    #[sqlx(json)]
    pub quoted: Quoted,
    pub created_at: DateTime<Utc>,
    pub last_seen_at: DateTime<Utc>,
    pub note: Option<String>,
    /// The start of the SHA-256 of the key that decided it, on a server with keys.
    pub decided_by: Option<String>,
    pub decided_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Which {
    #[param(inline)]
    pub kind: Option<Kind>,
    /// Default: `open`.
    #[param(inline)]
    pub state: Option<State>,
    /// Items on a page. Default: 50.
    #[param(minimum = 1, maximum = 500)]
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Decided {
    pub state: State,
    /// Left out, an earlier note stays.
    #[schema(max_length = 2000)]
    pub note: Option<String>,
}

/// The highest score first.
pub async fn list(database: &Database, filter: &Filter, which: &Which) -> Result<Page<Finding>> {
    let rows = Paging { limit: which.limit, cursor: None }.rows()?;
    let mut query = matching(filter);
    query.push(" AND state = ").push_bind(which.state.unwrap_or_default());
    if let Some(kind) = which.kind {
        query.push(" AND kind = ").push_bind(kind);
    }
    if let Some(cursor) = &which.cursor {
        let place = cursor.split_once('_');
        let place =
            place.and_then(|(score, id)| score.parse::<f32>().ok().zip(id.parse::<Uuid>().ok()));
        let (score, id) =
            place.ok_or_else(|| Problem::invalid("`cursor` must be a page's `next`."))?;
        query.push(" AND (findings.score, findings.id) < (").push_bind(score).push(", ");
        query.push_bind(id).push(")");
    }
    query.push(" ORDER BY findings.score DESC, findings.id DESC LIMIT ").push_bind(rows);
    let items = query.build_query_as().persistent(false).fetch_all(database.pool()).await?;
    Ok(Page::cut(items, rows, |it: &Finding| format!("{}_{}", it.score, it.id)))
}

/// Each finding with one occurrence, open to more conditions.
fn matching(filter: &Filter) -> QueryBuilder<Postgres> {
    let mut query = QueryBuilder::new(COLUMNS);
    if *filter == Filter::default() {
        query.push(HIGHEST);
        return query;
    }
    query.push(
        ", (SELECT DISTINCT ON (finding_id) *,
            dense_rank() OVER (PARTITION BY finding_id ORDER BY explanation_id)
                + dense_rank() OVER (PARTITION BY finding_id ORDER BY explanation_id DESC) - 1 AS seen
        FROM occurrences
        WHERE explanation_id IN (SELECT id FROM explanations WHERE true",
    );
    filter.narrow(&mut query);
    query.push(")");
    if let Some(tool) = &filter.tool {
        query.push(" AND tool = ").push_bind(without_nul(tool));
    }
    if let Some(finding) = filter.finding {
        query.push(" AND finding_id = ").push_bind(finding);
    }
    query.push(" ORDER BY finding_id, score DESC, explanation_id DESC) shown WHERE finding_id = findings.id");
    query
}

pub async fn fetch(database: &Database, id: Uuid) -> Result<Finding> {
    let mut query = matching(&Filter::default());
    query.push(" AND findings.id = ").push_bind(id);
    query.build_query_as().fetch_optional(database.pool()).await?.ok_or_else(|| {
        let detail =
            format!("There is no finding {id}. Its records may have expired or been erased.");
        Problem::new(Code::NotFound, detail)
    })
}

pub async fn decide(
    database: &Database,
    id: Uuid,
    Decided { state, note }: Decided,
    by: Option<String>,
) -> Result<Finding> {
    if note.as_ref().is_some_and(|it| it.chars().count() > LONGEST_NOTE) {
        let detail = format!("`note` is over the limit of {LONGEST_NOTE} characters. Send less.");
        return Err(Problem::new(Code::LimitExceeded, detail));
    }
    let query =
        "UPDATE findings SET state = $2, note = nullif(coalesce($3, note), ''), decided_by = $4,
        decided_at = now() WHERE id = $1 AND seen > 0";
    let note = note.map(|it| without_nul(&masked(&it)));
    sqlx::query(query).bind(id).bind(state).bind(note).bind(by).execute(database.pool()).await?;
    fetch(database, id).await
}
