use std::sync::Arc;

use axum::{
    body::to_bytes,
    extract::{Request, State},
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::extract::Sender;
use crate::{
    problem::{Code, Problem},
    serve::{otlp::Encoding, service::Service},
};

pub const ROUTE: &str = "/v1/traces";

/// Receive OpenTelemetry traces
///
/// OTLP over HTTP, gzipped or not. Calls to an LLM are committed before the reply, and explained
/// in the background. An error in reply to protobuf is a `google.rpc.Status`.
#[utoipa::path(post, path = "/v1/traces", tag = "otlp",
    request_body(description = "An ExportTraceServiceRequest", content((Object = "application/json"), (String = "application/x-protobuf"))),
    responses(
        (status = 200, description = "An ExportTraceServiceResponse, with `partialSuccess` if calls were rejected", content((Object = "application/json"), (String = "application/x-protobuf"))),
        (status = 409, description = "This server keeps no audit record"),
        (status = 503, description = "Too much is waiting, or there is no database; see Retry-After"),
))]
pub async fn receive_traces(
    State(service): State<Arc<Service>>,
    Sender(sender): Sender,
    request: Request,
) -> Result<Response, Problem> {
    let unknown = || {
        Problem::new(
            Code::BadRequest,
            "Set Content-Type to application/x-protobuf or application/json.",
        )
    };
    let encoding = encoding(&request).ok_or_else(unknown)?;
    // The `load` layer has already read it, within the limit.
    let body = to_bytes(request.into_body(), usize::MAX).await.map_err(Problem::internal)?;
    let reply = service.receive_spans(body, encoding, sender).await?;
    Ok(([(CONTENT_TYPE, encoding.content_type())], reply).into_response())
}

fn encoding(request: &Request) -> Option<Encoding> {
    Encoding::named(request.headers().get(CONTENT_TYPE)?.to_str().ok()?)
}

/// Gives the route's errors, from whichever layer, the form that exporters expect.
pub async fn as_statuses(request: Request, next: Next) -> Response {
    if request.uri().path() != ROUTE {
        return next.run(request).await;
    }
    let encoding = encoding(&request);
    let mut response = next.run(request).await;
    let Some(mut problem) = response.extensions_mut().remove::<Problem>() else { return response };
    // The protocol allows 429 too, but some SDKs take that as final, and drop the spans.
    if problem.code == Code::Overloaded {
        problem.status = StatusCode::SERVICE_UNAVAILABLE.as_u16();
        response = problem.clone().into_response();
    }
    if response.status() == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(2));
    }
    if encoding == Some(Encoding::Protobuf) {
        response.headers_mut().remove(CONTENT_LENGTH);
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(Encoding::Protobuf.content_type()));
        *response.body_mut() = Encoding::protobuf_failure(problem).into();
    }
    response
}
