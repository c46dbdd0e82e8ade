//! JSON in and out. Bodies run to megabytes, so both directions leave tokio's threads.

use axum::{
    body::{Body, to_bytes},
    extract::{FromRequest, Request},
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    blocking,
    problem::{Problem, parse_object},
    serve::traces::Pieces,
    size,
};

/// A JSON object, whatever the request's content type says.
pub struct Object<T>(pub T);

impl<T: DeserializeOwned + Send + 'static, S: Send + Sync> FromRequest<S> for Object<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        // The `load` layer has already read it, within the limit.
        let bytes = to_bytes(request.into_body(), usize::MAX).await.map_err(Problem::internal)?;
        blocking::run(move || parse(&bytes).map(Self)).await
    }
}

/// An empty body stands for the defaults.
pub struct ObjectOrNothing<T>(pub T);

impl<T: DeserializeOwned + Default + Send + 'static, S: Send + Sync> FromRequest<S>
    for ObjectOrNothing<T>
{
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let bytes = to_bytes(request.into_body(), usize::MAX).await.map_err(Problem::internal)?;
        if matches!(bytes.trim_ascii(), b"" | b"null") {
            return Ok(Self(T::default()));
        }
        blocking::run(move || parse(&bytes).map(Self)).await
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Problem> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    size::check_values(&mut serde_json::Deserializer::from_slice(json))?;
    parse_object(json)
}

pub async fn reply(value: impl Serialize + Send + 'static) -> Result<Response, Problem> {
    let json = blocking::run(move || serde_json::to_vec(&value).map_err(Problem::internal)).await?;
    Ok(([(CONTENT_TYPE, "application/json")], json).into_response())
}

/// It breaks off if a piece fails.
pub fn streamed(json: Pieces) -> Response {
    ([(CONTENT_TYPE, "application/json")], Body::from_stream(json)).into_response()
}
