use std::collections::BTreeMap;

use axum::{Json, extract::Path, response::Response};

use super::{
    body::reply,
    extract::{Db, Parameters, parse_id},
};
use crate::store::{
    Page, Paging, Result,
    audit::{
        erasure::{self, Erased},
        filter::Filter,
        records::{self, Record, RecordSummary},
    },
};

/// List stored explanations, newest first
#[utoipa::path(get, path = "/explanations", tag = "audit", params(Filter, Paging), responses(
    (status = 200, description = "One page", body = Page<RecordSummary>),
))]
pub async fn list_explanations(Db(database): Db, mut query: Parameters) -> Result<Response> {
    let filter = query.take_filter()?;
    let paging = query.take()?;
    query.finish()?;
    reply(records::list(&database, &filter, paging).await?).await
}

/// Fetch a stored explanation with its request
#[utoipa::path(get, path = "/explanations/{id}", tag = "audit", responses(
    (status = 200, description = "The record", body = Record),
    (status = 404, description = "No such record"),
))]
pub async fn get_explanation(Db(database): Db, Path(id): Path<String>) -> Result<Response> {
    reply(records::fetch(&database, parse_id(&id)?).await?).await
}

/// Erase a record
///
/// Its copies go too, from all datasets, with their groundings and cached replies.
#[utoipa::path(delete, path = "/explanations/{id}", tag = "audit", responses(
    (status = 200, description = "What was erased", body = Erased),
    (status = 404, description = "No such record"),
))]
pub async fn erase_explanation(Db(database): Db, Path(id): Path<String>) -> Result<Json<Erased>> {
    erasure::by_id(&database, parse_id(&id)?).await.map(Json)
}

/// Erase all records and pairs that have some metadata
#[utoipa::path(delete, path = "/explanations", tag = "audit", params(
    ("metadata" = BTreeMap<String, String>, Query, style = DeepObject, explode, description = "As in `metadata[user]=7`"),
), responses(
    (status = 200, description = "What was erased", body = Erased),
))]
pub async fn erase_explanations(Db(database): Db, mut query: Parameters) -> Result<Json<Erased>> {
    let metadata: BTreeMap<_, _> = query.take_metadata()?;
    query.finish()?;
    erasure::by_metadata(&database, &metadata).await.map(Json)
}
