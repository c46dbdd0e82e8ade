use std::sync::Arc;

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    body::{Object, ObjectOrNothing},
    extract::{Db, IdempotencyKey, Sender},
};
use crate::{
    blocking,
    explain::ExplainRequest,
    guard::{Policy, Ruling},
    serve::{
        litellm::{GuardrailReply, GuardrailRequest},
        service::Service,
    },
    store::{
        Result,
        audit::filter::Filter,
        findings::replay::{self, Replay},
    },
};

/// The routes that an agent waits for.
pub const ROUTES: [&str; 2] = ["/guard", "/beta/litellm_basic_guardrail_api"];

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplayRequest {
    /// TOML. Default: the policy that this server runs with.
    policy: Option<String>,
    filter: Option<Filter>,
}

/// Decide whether an answer's tool calls may run
///
/// It takes what /explain takes, and explains only the calls. Any other status than 200 means that
/// they were not judged.
#[utoipa::path(post, path = "/guard", tag = "guard", params(IdempotencyKey), request_body = ExplainRequest, responses(
    (status = 200, description = "The decision, and one for each call", body = Ruling),
    (status = 404, description = "No such model"),
    (status = 409, description = "The Idempotency-Key was used for another request, or the model does not run"),
    (status = 429, description = "The guard's queue is full; see Retry-After"),
))]
pub async fn guard(
    State(service): State<Arc<Service>>,
    key: IdempotencyKey,
    Object(request): Object<ExplainRequest>,
) -> Result<Json<Ruling>> {
    service.guard(request, key.0).await.map(Json)
}

/// The guard, as LiteLLM's generic guardrail
#[utoipa::path(post, path = "/beta/litellm_basic_guardrail_api", tag = "guard", request_body = GuardrailRequest, responses(
    (status = 200, description = "`BLOCKED` where the policy blocks a call, and otherwise `NONE`", body = GuardrailReply),
    (status = 409, description = "The prompt of this answer has not come"),
    (status = 429, description = "The guard's queue is full; see Retry-After"),
))]
pub async fn guard_for_litellm(
    State(service): State<Arc<Service>>,
    Sender(sender): Sender,
    Object(request): Object<GuardrailRequest>,
) -> Result<Json<GuardrailReply>> {
    service.guardrail(request, sender).await.map(Json)
}

/// Say what a policy would have decided of the stored calls
#[utoipa::path(post, path = "/guard/replay", tag = "guard", request_body = Option<ReplayRequest>, responses(
    (status = 200, description = "By tool, beside people's decisions", body = Replay),
))]
pub async fn replay_policy(
    State(service): State<Arc<Service>>,
    Db(database): Db,
    ObjectOrNothing(ReplayRequest { policy, filter }): ObjectOrNothing<ReplayRequest>,
) -> Result<Json<Replay>> {
    let policy = match policy {
        Some(text) => Arc::new(blocking::run(|| Policy::parse(text)).await?),
        None => service.policy.clone(),
    };
    replay::replay(&database, &filter.unwrap_or_default(), &policy).await.map(Json)
}
