//! The OpenAPI document and its browser.

use utoipa::{
    OpenApi as _,
    openapi::{Content, OpenApi, Ref, RefOr, Response, path::Operation},
};
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::errors::PROBLEM_JSON;
use crate::problem::Problem;

#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(Problem)))]
struct Base;

pub fn specification() -> OpenApi {
    let mut specification = Base::openapi().merge_from(super::routes().into_openapi());
    for path in specification.paths.paths.values_mut() {
        [&mut path.get, &mut path.post, &mut path.put, &mut path.delete]
            .into_iter()
            .flatten()
            .for_each(describe_errors);
    }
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
    let (body, parameters) = (operation.request_body.is_some(), operation.parameters.is_some());
    let stateful = operation.tags.iter().flatten().any(|tag| tag != "operations");
    let responses = &mut operation.responses.responses;
    for (status, description, possible) in [
        ("400", "Unreadable", body || parameters),
        ("413", "Over a limit", body),
        ("422", "Invalid", body || parameters),
        ("503", "Not ready, or no database", stateful),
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
