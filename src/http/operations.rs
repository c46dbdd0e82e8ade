//! Routes for orchestrators and scrapers.

use std::sync::Arc;

use axum::{Json, extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{metrics::METRICS, model::device_name, problem::Problem, service::Service};

#[derive(Serialize, ToSchema)]
pub struct Status {
    status: &'static str,
}

/// Liveness
#[utoipa::path(get, path = "/health", tag = "operations", responses(
    (status = 200, description = "The process is running", body = Status),
))]
pub async fn health() -> Json<Status> {
    Json(Status { status: "ok" })
}

/// Readiness
#[utoipa::path(get, path = "/ready", tag = "operations", responses(
    (status = 200, description = "The model is warm", body = Status),
    (status = 503, description = "Still starting"),
))]
pub async fn ready(State(service): State<Arc<Service>>) -> Result<Json<Status>, Problem> {
    service.catalog().map(|_| Json(Status { status: "ready" }))
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "operations", responses(
    (status = 200, description = "The text exposition format", body = String, content_type = "text/plain"),
))]
pub async fn metrics(State(service): State<Arc<Service>>) -> Result<impl IntoResponse, Problem> {
    if let Some(model) = service.catalog.get().map(|catalog| catalog.active()) {
        METRICS
            .active_model
            .with_label_values(&[&model.name, &model.version, &device_name(model.networks.device)])
            .set(1);
    }
    Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], METRICS.render().map_err(Problem::internal)?))
}
