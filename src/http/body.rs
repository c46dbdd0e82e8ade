//! JSON in and out. Bodies run to megabytes, so both directions leave tokio's threads.

use std::sync::Arc;

use axum::{
    body::Bytes,
    extract::{FromRequest, Request},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    blocking,
    problem::{Code, Problem, parse_object},
    service::Service,
};

/// A JSON object, whatever the request's content type says.
pub struct Object<T>(pub T);

impl<T: DeserializeOwned + Send + 'static> FromRequest<Arc<Service>> for Object<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, Problem> {
        let bytes = Bytes::from_request(request, service).await.map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => {
                let limit = service.limits.max_body_bytes;
                let detail = format!("The body is over the limit of {limit} bytes. Send less, or raise --max-body-bytes.");
                Problem::new(Code::BodyTooLarge, detail)
            }
            _ => Problem::new(Code::BadRequest, rejection.body_text()),
        })?;
        blocking::run(move || parse_object(&bytes).map(Self)).await
    }
}

pub async fn reply(value: impl Serialize + Send + 'static) -> Result<Response, Problem> {
    let json = blocking::run(move || serde_json::to_vec(&value).map_err(Problem::internal)).await?;
    Ok(([(CONTENT_TYPE, "application/json")], json).into_response())
}
