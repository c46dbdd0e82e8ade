use axum::{Json, extract::Path, response::Response};
use serde_json::{Value, json};

use super::{
    body::{Object, reply},
    export::Export,
    extract::{Db, KeyName, Parameters, parse_id},
    sheet::{Format, Sheet},
};
use crate::store::{
    Page, Result,
    audit::filter::Filter,
    findings::listing::{self, Decided, Finding, Which},
};

const COLUMNS: &[&str] = &[
    "id",
    "kind",
    "score",
    "state",
    "seen",
    "tool",
    "text",
    "source",
    "source_role",
    "source_tool",
    "explanation",
    "created_at",
    "last_seen_at",
    "note",
    "decided_by",
    "decided_at",
];

/// List what a person should look at, highest score first
#[utoipa::path(get, path = "/findings", tag = "findings", params(Filter, Which), responses(
    (status = 200, description = "One page", body = Page<Finding>),
))]
pub async fn list_findings(Db(database): Db, mut query: Parameters) -> Result<Response> {
    let (filter, which) = (query.take_filter()?, query.take()?);
    query.finish()?;
    reply(listing::list(&database, &filter, &which).await?).await
}

/// Download every matching finding, highest score first
#[utoipa::path(get, path = "/findings/export", tag = "findings", params(Filter, Which, Export), responses(
    (status = 200, description = "A stream, which breaks off if the database fails", content(
        (String = "application/x-ndjson"), (String = "text/csv"),
    )),
))]
pub async fn export_findings(Db(database): Db, mut query: Parameters) -> Result<Response> {
    let (filter, which, export): (_, Which, Export) =
        (query.take_filter()?, query.take()?, query.take()?);
    query.finish()?;
    let sheet =
        Sheet { name: "findings", columns: COLUMNS, format: export.format.unwrap_or_default() };
    let page = move |cursor: Option<String>| {
        let (database, filter) = (database.clone(), filter.clone());
        let which = Which {
            cursor: cursor.or(which.cursor.clone()),
            limit: which.limit.or(Some(500)),
            ..which
        };
        async move {
            let Page { items, next } = listing::list(&database, &filter, &which).await?;
            Ok(Page { items: items.iter().map(|it| row(it, sheet.format)).collect(), next })
        }
    };
    sheet.download_pages(page).await
}

/// A spreadsheet gets its source as three cells.
fn row(finding: &Finding, format: Format) -> Value {
    let mut row = json!(finding);
    if format == Format::Csv {
        let source = row["source"].take();
        for (column, field) in
            [("source", "text"), ("source_role", "role"), ("source_tool", "tool")]
        {
            row[column] = source[field].clone();
        }
    }
    row
}

/// Fetch a finding
#[utoipa::path(get, path = "/findings/{id}", tag = "findings", responses(
    (status = 200, description = "The finding", body = Finding),
    (status = 404, description = "No such finding"),
))]
pub async fn get_finding(Db(database): Db, Path(id): Path<String>) -> Result<Json<Finding>> {
    listing::fetch(&database, parse_id(&id)?).await.map(Json)
}

/// Confirm, dismiss or reopen a finding
///
/// The decision holds for later repeats too. For a hijack it is also a label, which a fine-tune learns from.
#[utoipa::path(patch, path = "/findings/{id}", tag = "findings", request_body = Decided, responses(
    (status = 200, description = "The finding", body = Finding),
    (status = 404, description = "No such finding"),
))]
pub async fn decide_finding(
    Db(database): Db,
    Path(id): Path<String>,
    KeyName(key): KeyName,
    Object(decided): Object<Decided>,
) -> Result<Json<Finding>> {
    listing::decide(&database, parse_id(&id)?, decided, key).await.map(Json)
}
