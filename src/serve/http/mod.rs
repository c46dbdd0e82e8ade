//! The HTTP API. Handlers parse, call and reply.

mod access;
mod aggregates;
mod arriving;
mod audit;
mod body;
mod checks;
mod datasets;
mod errors;
mod explain;
mod export;
mod extract;
mod findings;
mod guard;
mod jobs;
mod keys;
mod load;
mod models;
mod observe;
mod operations;
mod otlp;
mod page;
mod schedules;
mod server;
mod sheet;
mod specification;
mod traces;

use std::sync::Arc;

use axum::{Router, middleware, routing::get};
use tower::ServiceBuilder;
use tower_http::{
    catch_panic::CatchPanicLayer,
    request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::service::Service;

pub use access::{Access, AccessOptions};
pub use load::LoadOptions;
pub use server::serve;
pub use specification::specification;

/// One registration gives both the route and its place in the specification.
fn routes() -> OpenApiRouter<Arc<Service>> {
    OpenApiRouter::new()
        .routes(routes!(explain::explain))
        .routes(routes!(explain::explain_batch))
        .routes(routes!(explain::recognise_pair))
        .routes(routes!(guard::guard))
        .routes(routes!(guard::guard_for_litellm))
        .routes(routes!(guard::replay_policy))
        .routes(routes!(findings::list_findings))
        .routes(routes!(findings::export_findings))
        .routes(routes!(findings::get_finding, findings::decide_finding))
        .routes(routes!(traces::explain_trace))
        .routes(routes!(traces::get_trace, traces::erase_trace))
        .routes(routes!(otlp::receive_traces))
        .routes(routes!(audit::list_explanations, audit::erase_explanations))
        .routes(routes!(audit::get_explanation, audit::erase_explanation))
        .routes(routes!(checks::verify_explanation))
        .routes(routes!(checks::label_explanation, checks::change_labels))
        .routes(routes!(export::export_explanations))
        .routes(routes!(aggregates::rank_influence))
        .routes(routes!(aggregates::find_unused))
        .routes(routes!(aggregates::find_unsupported))
        .routes(routes!(aggregates::count_volume))
        .routes(routes!(aggregates::count_actions))
        .routes(routes!(aggregates::compare_records))
        .routes(routes!(datasets::list_datasets))
        .routes(routes!(datasets::get_dataset, datasets::delete_dataset))
        .routes(routes!(datasets::add_pairs))
        .routes(routes!(datasets::fill_dataset))
        .routes(routes!(jobs::list_jobs, jobs::submit_job))
        .routes(routes!(jobs::get_job))
        .routes(routes!(jobs::cancel_job))
        .routes(routes!(jobs::list_spending))
        .routes(routes!(schedules::list_schedules, schedules::create_schedule))
        .routes(routes!(schedules::delete_schedule))
        .routes(routes!(models::list_models))
        .routes(routes!(models::get_model))
        .routes(routes!(models::activate_model))
        .routes(routes!(models::roll_back_model))
        .routes(routes!(operations::health))
        .routes(routes!(operations::ready))
        .routes(routes!(operations::metrics))
}

pub fn router(service: Arc<Service>, access: Access, load: LoadOptions) -> Router {
    let cors = access.cors();
    let load = load::Load::new(load, service.limits.max_body_bytes, service.otlp.max_otlp_bytes);
    let routes = Router::from(routes()).merge(specification::browser()).merge(page::routes());
    let guarded = (routes.with_state(service))
        .layer(middleware::from_fn_with_state(Arc::new(load), load::bound))
        .layer(middleware::from_fn_with_state(Arc::new(access), access::guard));
    cors.into_iter().fold(with_layers(guarded), Router::layer)
}

/// What the metrics port serves. It asks for no key.
pub fn metrics_router() -> Router {
    with_layers(
        Router::new()
            .route("/health", get(operations::health))
            .route("/metrics", get(operations::metrics)),
    )
}

fn with_layers(router: Router) -> Router {
    let outermost_first = ServiceBuilder::new()
        .layer(SetRequestIdLayer::x_request_id(MakeRequestUuid))
        .layer(PropagateRequestIdLayer::x_request_id())
        .layer(middleware::from_fn(observe::observe))
        .layer(middleware::from_fn(otlp::as_statuses))
        .layer(middleware::from_fn(errors::as_problems))
        .layer(CatchPanicLayer::custom(errors::from_panic));
    router.layer(outermost_first)
}
