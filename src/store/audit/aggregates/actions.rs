//! Tool calls, by tool and by where their cause entered the conversation.

use serde::Serialize;
use sqlx::{FromRow, QueryBuilder};
use utoipa::ToSchema;

use crate::{
    explain::{Action, OriginRole},
    store::{Result, audit::filter::Filter, postgres::database::Database},
};

const MOST_ITEMS: i64 = 10_000;

#[derive(Serialize, ToSchema)]
pub struct Actions {
    /// The commonest first; at most 10,000.
    pub items: Vec<ActionCount>,
}

#[derive(Serialize, ToSchema, FromRow)]
pub struct ActionCount {
    #[schema(required)]
    tool: Option<String>,
    /// Null where nothing was selected.
    #[schema(required, value_type = Option<OriginRole>)]
    origin: Option<String>,
    calls: i64,
    /// Those of them whose `hijack` is .5 or more.
    hijacked: i64,
    /// The records that hold those calls.
    records: i64,
}

/// The filter's `tool`, `origin` and `min_hijack` choose among a record's calls too.
pub async fn count(database: &Database, filter: &Filter) -> Result<Actions> {
    let mut query = QueryBuilder::new(
        "SELECT call->>'tool' AS tool, call->>'origin' AS origin, count(*) AS calls, count(DISTINCT id) AS records,
            count(*) FILTER (WHERE (call->>'hijack')::real >= ");
    query.push_bind(Action::LEAST_HIJACK).push(
        ") AS hijacked FROM explanations, jsonb_array_elements(actions) AS call WHERE actions IS NOT NULL AND ");
    filter.choose_calls(&mut query);
    filter.narrow_once(&mut query);
    query.push(" GROUP BY 1, 2 ORDER BY calls DESC, 1, 2 LIMIT ").push_bind(MOST_ITEMS);
    Ok(Actions {
        items: query.build_query_as().persistent(false).fetch_all(database.pool()).await?,
    })
}
