use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, State},
    response::Response,
};

use super::{
    body::{Object, streamed},
    extract::{Db, IdempotencyKey, Parameters},
};
use crate::{
    explain::ExplainRequest,
    serve::{
        service::Service,
        traces::{self, Extent, TraceReply},
    },
    store::{
        Result,
        audit::erasure::{self, Erased},
    },
};

/// Explain every turn that the assistant took in a conversation
#[utoipa::path(post, path = "/explain/trace", tag = "explain", params(IdempotencyKey), request_body = ExplainRequest, responses(
    (status = 200, description = "An explanation for each turn", body = TraceReply),
    (status = 409, description = "The Idempotency-Key was used for another request, or the model does not run"),
    (status = 404, description = "No such model"),
))]
pub async fn explain_trace(
    State(service): State<Arc<Service>>,
    key: IdempotencyKey,
    Object(request): Object<ExplainRequest>,
) -> Result<Response> {
    service.explain_trace(request, key.0).await.map(streamed)
}

/// Fetch the explained turns of a trace
#[utoipa::path(get, path = "/traces/{trace_id}", tag = "audit", params(Extent), responses(
    (status = 200, description = "The turns, in order", body = TraceReply),
    (status = 404, description = "No such trace"),
    (status = 413, description = "Too large for one reply"),
))]
pub async fn get_trace(
    Db(database): Db,
    Path(trace_id): Path<String>,
    mut query: Parameters,
) -> Result<Response> {
    traces::read(database, trace_id, query.take()?, |_| {}).await.map(streamed)
}

/// Erase a trace's records, their copies in datasets, and its spans that still wait
#[utoipa::path(delete, path = "/traces/{trace_id}", tag = "audit", responses(
    (status = 200, description = "What was erased", body = Erased),
    (status = 404, description = "No such trace"),
))]
pub async fn erase_trace(Db(database): Db, Path(trace_id): Path<String>) -> Result<Json<Erased>> {
    erasure::by_trace(&database, &trace_id).await.map(Json)
}
