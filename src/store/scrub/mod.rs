//! The part of migrations 6 and 7 that SQL cannot do: takes secrets out of what earlier releases
//! stored, gives each owner their own pairs, and cuts records into pieces.
//!
//! It commits a few rows at a time, so it resumes where it was. With nothing to convert it costs
//! three looks at empty indexes.

mod pairs;
mod records;

use serde_json::{Value, json};
use sqlx::types::Json;

use super::{Database, Result, metadata_json};
use crate::{
    blocking,
    data::{Metadata, Pair, metadata},
    secrets::Secrets,
};

const ROWS_PER_COMMIT: i64 = 64;

/// Records come before pairs, since they tell whose their copies are.
pub async fn all(database: &Database) -> Result<()> {
    while some_spans(database).await? {}
    while records::some(database).await? {}
    while pairs::some(database).await? {}
    Ok(())
}

/// Returns whether there was one.
async fn some_spans(database: &Database) -> Result<bool> {
    let query = "SELECT id, pair FROM pending_spans WHERE format = 1 LIMIT 1";
    let found: Option<(i64, String)> =
        sqlx::query_as(query).fetch_optional(database.pool()).await?;
    let Some((id, pair)) = found else { return Ok(false) };
    let (pair, _) = blocking::run(move || Pair::parse_stored(&pair)?.without_secrets()).await?;
    let query = "UPDATE pending_spans SET format = 2, pair = $2, metadata = $3 WHERE id = $1";
    let query = sqlx::query(query).bind(id).bind(serde_json::to_string(&pair)?);
    query.bind(metadata_json(&pair.metadata)).execute(database.pool()).await?;
    Ok(true)
}

/// A log's metadata, as it would be read today.
fn renewed(Json(stored): &Json<Metadata>) -> Metadata {
    let mut renewed = metadata::without_secrets(stored);
    metadata::name_the_user(&mut renewed);
    renewed
}

/// For JSON that may repeat a prompt's secrets, as the LLM's replies to it do.
async fn masked(all: Vec<String>, secrets: &Secrets) -> Result<Vec<String>> {
    let secrets = secrets.clone();
    let mask = move |json: String| {
        let mut value: Value = json.parse()?;
        // Tokens with their log-probabilities spell a secret in pieces.
        if let Some(choices) = value.get_mut("choices") {
            *choices = json!([]);
        }
        secrets.mask_json(&mut value);
        Ok(value.to_string())
    };
    blocking::run(move || all.into_iter().map(mask).collect()).await
}
