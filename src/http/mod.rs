//! The HTTP API. Handlers parse, call and reply.

mod body;
mod errors;
mod explain;
mod observe;
mod operations;
mod specification;

use std::sync::Arc;

use axum::{Router, extract::DefaultBodyLimit, middleware};
use tower::ServiceBuilder;
use tower_http::{
    catch_panic::CatchPanicLayer,
    request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::service::Service;

pub use specification::specification;

/// One registration gives both the route and its place in the specification.
fn routes() -> OpenApiRouter<Arc<Service>> {
    OpenApiRouter::new()
        .routes(routes!(explain::explain))
        .routes(routes!(explain::explain_batch))
        .routes(routes!(operations::health))
        .routes(routes!(operations::ready))
        .routes(routes!(operations::metrics))
}

pub fn router(service: Arc<Service>) -> Router {
    let routes = Router::from(routes())
        .merge(specification::browser())
        .layer(DefaultBodyLimit::max(service.limits.max_body_bytes))
        .layer(CatchPanicLayer::custom(errors::from_panic))
        .layer(middleware::from_fn(errors::as_problems))
        .layer(middleware::from_fn(observe::observe));
    let request_ids = ServiceBuilder::new()
        .layer(SetRequestIdLayer::x_request_id(MakeRequestUuid))
        .layer(PropagateRequestIdLayer::x_request_id());
    routes.layer(request_ids).with_state(service)
}
