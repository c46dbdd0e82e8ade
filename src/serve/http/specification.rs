//! The OpenAPI document and its browser.

use axum::http::Method;
use utoipa::{
    OpenApi as _,
    openapi::{
        Content, OpenApi, Ref, RefOr, Response,
        path::Operation,
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::{errors::PROBLEM_JSON, keys::Scope};
use crate::problem::Problem;

#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(Problem)))]
struct Base;

pub fn specification() -> OpenApi {
    let mut specification = Base::openapi().merge_from(super::routes().into_openapi());
    for (route, path) in &mut specification.paths.paths {
        for (method, operation) in [
            (Method::GET, &mut path.get),
            (Method::POST, &mut path.post),
            (Method::PUT, &mut path.put),
            (Method::PATCH, &mut path.patch),
            (Method::DELETE, &mut path.delete),
        ] {
            if let Some(operation) = operation {
                let scope = Scope::needed(&method, route);
                operation.security =
                    scope.map(|scope| vec![SecurityRequirement::new("key", [scope.name()])]);
                describe_errors(operation);
            }
        }
    }
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    specification.components.get_or_insert_default().add_security_scheme("key", bearer);
    specification
}

pub fn browser() -> SwaggerUi {
    // By default the page asks an outside service to validate the document.
    SwaggerUi::new("/docs")
        .url("/openapi.json", specification())
        .config(Config::default().validator_url("none"))
}

/// Adds the errors that follow from what an operation takes, and gives every error its schema.
fn describe_errors(operation: &mut Operation) {
    let body = operation.request_body.is_some();
    let parameters = operation.parameters.is_some();
    let tagged = |wanted: &str| operation.tags.iter().flatten().any(|tag| tag == wanted);
    let stateful = !tagged("operations");
    let queued = tagged("explain");
    let keyed = operation.security.is_some();
    let responses = &mut operation.responses.responses;
    for (status, description, possible) in [
        ("400", "Unreadable", body || parameters),
        ("401", "No key, or an unknown one", keyed),
        ("403", "The key lacks the scope; or, with no keys, a foreign Host or Origin", keyed),
        ("408", "The body came too slowly", body),
        ("413", "Over a limit", body),
        ("422", "Invalid", body || parameters),
        ("429", "The queue is full; see Retry-After", queued),
        ("503", "Not ready, no database, or out of time", stateful),
    ] {
        if possible {
            responses.entry(status.into()).or_insert_with(|| Response::new(description).into());
        }
    }
    for (status, response) in responses {
        if let (RefOr::T(response), true) = (response, status.as_str() >= "400") {
            response.content.insert(
                PROBLEM_JSON.into(),
                Content::new(Some(Ref::from_schema_name("Problem"))).into(),
            );
        }
    }
}
