//! A span, a log line and metrics for each request. None of them holds a request's text.

use std::time::Instant;

use axum::{
    extract::{MatchedPath, Request},
    middleware::Next,
    response::Response,
};
use tracing::Instrument;

use crate::metrics::METRICS;

/// Asked for every few seconds, and of no interest unless they fail.
const POLLED: [&str; 3] = ["/health", "/ready", "/metrics"];

pub async fn observe(request: Request, next: Next) -> Response {
    let route = request
        .extensions()
        .get::<MatchedPath>()
        .map_or("unmatched", MatchedPath::as_str)
        .to_owned();
    let id =
        request.headers().get("x-request-id").and_then(|id| id.to_str().ok()).unwrap_or_default();
    let span = tracing::info_span!("request", id = &id[..id.len().min(128)], method = %request.method(), route);
    let started = Instant::now();
    let response = next.run(request).instrument(span.clone()).await;

    let (status, elapsed) = (response.status(), started.elapsed());
    METRICS.requests.with_label_values(&[route.as_str(), status.as_str()]).inc();
    METRICS.request_seconds.with_label_values(&[&route]).observe(elapsed.as_secs_f64());
    if !POLLED.contains(&route.as_str()) {
        tracing::info!(parent: &span, status = status.as_u16(), ?elapsed, "answered");
    }
    response
}
