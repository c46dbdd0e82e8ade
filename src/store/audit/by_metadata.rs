//! Finds a page of the records that have some metadata.
//!
//! Postgres keeps no statistics on metadata, since they would outlive an erasure. So it cannot tell
//! one user's few records from a value that most of them have, and for a page it would always
//! read the table from its end. This makes that choice for it.

use serde_json::Value;
use sqlx::{Postgres, QueryBuilder};
use uuid::Uuid;

use super::filter::Filter;
use crate::store::{Database, Result, metadata_patterns};

/// Up to this many are found by the index, which gives them in no order.
const FEW: usize = 500;

/// Adds the condition that [`Filter::without_metadata`] left out of a query.
pub async fn narrow_page(
    database: &Database,
    filter: &Filter,
    query: &mut QueryBuilder<Postgres>,
) -> Result<()> {
    let Some(patterns) = filter.metadata.as_ref().map(metadata_patterns) else { return Ok(()) };
    if let Some(ids) = if_few(database, &patterns).await? {
        query.push(" AND id = ANY(").push_bind(ids).push(")");
        return Ok(());
    }
    // Folding a row's keys costs twenty times as much as looking at its values.
    query
        .push(
            " AND CASE WHEN jsonb_path_query_array(metadata, '$.*')
                @> ANY(ARRAY(SELECT jsonb_path_query_array(unnest(",
        )
        .push_bind(patterns.clone())
        .push("), '$.*'))) THEN folded(metadata) @> ANY(ARRAY(SELECT folded(unnest(")
        .push_bind(patterns)
        .push(")))) END");
    Ok(())
}

async fn if_few(database: &Database, patterns: &[Value]) -> Result<Option<Vec<Uuid>>> {
    // MATERIALIZED hides the limit from the planner. Rows are still read only up to it.
    let query = "WITH matching AS MATERIALIZED (SELECT id FROM explanations
            WHERE folded(metadata) @> ANY(ARRAY(SELECT folded(unnest($1)))))
        SELECT id FROM matching LIMIT $2";
    let query = sqlx::query_scalar(query).bind(patterns).bind(FEW as i64 + 1).persistent(false);
    let ids: Vec<Uuid> = query.fetch_all(database.pool()).await?;
    Ok((ids.len() <= FEW).then_some(ids))
}
