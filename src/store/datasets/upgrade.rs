//! The part of migration 2 that SQL cannot do: turns splitter 1's sentence numbers into spans.
//!
//! It runs whenever a dataset is used, since an older release may write such rows until its last
//! process has been replaced. With nothing to convert it costs two looks at empty indexes.

use sqlx::types::Json;

use super::{new_pair::NewPair, sets};
use crate::{
    blocking,
    chat::read_fields,
    data::Pair,
    problem::parse_object,
    store::{Result, postgres::database::Database, without_nul},
    text::{Offsets, split::Splitter},
};

pub async fn dataset(database: &Database, name: &str) -> Result<()> {
    let name = without_nul(name);
    while some_groundings(database, &name).await? {}
    while some_pairs(database, &name).await? {}
    Ok(())
}

/// Gives labels their spans, and each pair today's digest. Returns whether there were any.
async fn some_pairs(database: &Database, dataset: &str) -> Result<bool> {
    let query =
        "SELECT id, body FROM pairs WHERE dataset = $1 AND format = 1 ORDER BY id LIMIT 200";
    let rows: Vec<(i64, String)> =
        sqlx::query_as(query).bind(dataset).fetch_all(database.pool()).await?;
    if rows.is_empty() {
        return Ok(false);
    }
    let convert = |(id, body): (i64, String)| Ok((id, NewPair::new(Pair::parse_format_1(&body)?)?));
    let converted: Vec<_> =
        blocking::run(move || rows.into_iter().map(convert).collect::<Result<_>>()).await?;

    // Two pairs that only the old digest told apart both stay, the second under its old one.
    let update = "UPDATE pairs old SET format = 2, body = $2, digest = CASE
            WHEN EXISTS (SELECT FROM pairs WHERE dataset = old.dataset AND digest = $3) THEN digest ELSE $3 END
        WHERE id = $1 AND format = 1";
    let mut transaction = database.pool().begin().await?;
    sets::lock(&mut transaction, dataset).await?;
    for (id, pair) in converted {
        sqlx::query(update)
            .bind(id)
            .bind(pair.body)
            .bind(pair.digest)
            .execute(&mut *transaction)
            .await?;
    }
    transaction.commit().await?;
    Ok(true)
}

/// Returns whether there were any.
async fn some_groundings(database: &Database, dataset: &str) -> Result<bool> {
    let query =
        "SELECT groundings.id, removed, body FROM groundings JOIN pairs ON pairs.id = pair_id
        WHERE dataset = $1 AND removed_spans IS NULL LIMIT 200";
    let rows: Vec<(i64, Vec<i32>, String)> =
        sqlx::query_as(query).bind(dataset).fetch_all(database.pool()).await?;
    if rows.is_empty() {
        return Ok(false);
    }
    let ids = Vec::from_iter(rows.iter().map(|(id, ..)| *id));
    let convert = |(_, removed, body): (i64, Vec<i32>, String)| {
        let prompt = read_fields(&parse_object(body.as_bytes())?)?.conversation.prompt;
        let mut sentences = Splitter::V1.sentences(&prompt, Offsets::Bytes);
        sentences.retain(|sentence| !sentence.is_blank());
        let spans = removed.iter().filter_map(|&at| Some(sentences.get(at as usize)?.span));
        Ok(Json(Vec::from_iter(spans)))
    };
    let spans: Vec<_> =
        blocking::run(move || rows.into_iter().map(convert).collect::<Result<_>>()).await?;
    let update = "UPDATE groundings SET removed_spans = spans
        FROM unnest($1, $2) AS converted (id, spans) WHERE groundings.id = converted.id";
    sqlx::query(update).bind(ids).bind(spans).execute(database.pool()).await?;
    Ok(true)
}
