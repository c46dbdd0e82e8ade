use axum::{Json, extract::Path, http::StatusCode, response::Response};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    body::{Object, ObjectOrNothing, reply},
    extract::{Db, IdempotencyKey, parse_id},
};
use crate::{
    jobs::{self, Checked, JobRequest},
    store::{
        Result,
        audit::{
            corrections::{self, Correction, LabelChange},
            records::Record,
        },
        jobs::listing::Job,
    },
};

/// With neither number, every action and every attribution that is no filler is checked.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct VerifyRequest {
    /// A position in the record's `attributions`.
    attribution: Option<usize>,
    /// A position in its `actions`.
    action: Option<usize>,
    /// Default: 200.
    #[schema(format = Int64, maximum = 4_294_967_295u32)]
    max_calls: Option<u32>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Corrections {
    /// They replace the record's earlier ones.
    labels: Vec<Correction>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LabelChanges {
    labels: Vec<LabelChange>,
}

/// Check an explanation against the LLM
///
/// Once the job has succeeded, the record's attributions and actions have `verification`.
#[utoipa::path(post, path = "/explanations/{id}/verify", tag = "audit", params(IdempotencyKey), request_body = Option<VerifyRequest>, responses(
    (status = 202, description = "A job of the kind `verify`", body = Job),
    (status = 404, description = "No such record"),
    (status = 409, description = "No worker has an upstream, or the Idempotency-Key was used for another job"),
))]
pub async fn verify_explanation(
    Db(database): Db,
    Path(id): Path<String>,
    key: IdempotencyKey,
    ObjectOrNothing(asked): ObjectOrNothing<VerifyRequest>,
) -> Result<(StatusCode, Json<Job>)> {
    let VerifyRequest { attribution, action, max_calls } = asked;
    let request =
        JobRequest::to_verify(Checked { record: parse_id(&id)?, attribution, action }, max_calls);
    Ok((StatusCode::ACCEPTED, Json(jobs::submit(&database, &request, key.0).await?)))
}

/// Give a record's true sources
///
/// A dataset that is filled from the record trains on them.
#[utoipa::path(put, path = "/explanations/{id}/labels", tag = "audit", request_body = Corrections, responses(
    (status = 200, description = "The record, with its labels", body = Record),
    (status = 404, description = "No such record"),
))]
pub async fn label_explanation(
    Db(database): Db,
    Path(id): Path<String>,
    Object(given): Object<Corrections>,
) -> Result<Response> {
    reply(corrections::replace(&database, parse_id(&id)?, given.labels).await?).await
}

/// Change the true sources of some targets, and leave the others' as they are
#[utoipa::path(patch, path = "/explanations/{id}/labels", tag = "audit", request_body = LabelChanges, responses(
    (status = 200, description = "The record, with its labels", body = Record),
    (status = 404, description = "No such record"),
    (status = 409, description = "A label is no longer as `was` has it"),
))]
pub async fn change_labels(
    Db(database): Db,
    Path(id): Path<String>,
    Object(given): Object<LabelChanges>,
) -> Result<Response> {
    reply(corrections::change(&database, parse_id(&id)?, given.labels).await?).await
}
