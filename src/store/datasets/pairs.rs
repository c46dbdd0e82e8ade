//! Adds pairs to a dataset, and reads them back.

use std::collections::{HashMap, hash_map::Entry};

use super::{new_pair::NewPair, sets, upgrade};
use crate::{
    blocking,
    data::Pair,
    store::{Result, postgres::database::Database},
};

#[derive(Clone)]
pub struct StoredPair {
    pub id: i64,
    pub pair: Pair,
}

/// In one commit. Creates the dataset if need be, and returns how many of the pairs were new.
pub async fn add(database: &Database, dataset: &str, pairs: &[NewPair]) -> Result<usize> {
    upgrade::dataset(database, dataset).await?;
    let mut transaction = database.pool().begin().await?;
    sets::claim(&mut transaction, dataset).await?;
    let mut added = 0;
    for pair in pairs {
        added += usize::from(pair.insert(&mut transaction, dataset).await?.1);
    }
    transaction.commit().await?;
    Ok(added)
}

/// The next few pairs whose id is above `id`; none at the end.
pub async fn after(database: &Database, dataset: &str, id: i64) -> Result<Vec<StoredPair>> {
    upgrade::dataset(database, dataset).await?;
    let query = "SELECT id, body FROM pairs WHERE dataset = $1 AND id > $2 ORDER BY id LIMIT 200";
    let rows: Vec<(i64, String)> =
        sqlx::query_as(query).bind(dataset).bind(id).fetch_all(database.pool()).await?;
    let parse = |(id, body): (i64, String)| Ok(StoredPair { id, pair: Pair::parse_stored(&body)? });
    blocking::run(move || rows.into_iter().map(parse).collect()).await
}

/// Oldest first.
pub async fn all(database: &Database, dataset: &str) -> Result<Vec<StoredPair>> {
    sets::fetch(database, dataset).await?;
    let mut pairs: Vec<StoredPair> = Vec::new();
    loop {
        match after(database, dataset, pairs.last().map_or(0, |last| last.id)).await? {
            more if more.is_empty() => return Ok(pairs),
            more => pairs.extend(more),
        }
    }
}

/// To ask about, learn from or measure: each exchange once, under the id of its first owner, with
/// the labels of them all.
pub async fn distinct(database: &Database, dataset: &str) -> Result<Vec<StoredPair>> {
    // An earlier release's `from_audit` also copied what jobs had made of other datasets.
    let strays = "SELECT pairs.id FROM pairs JOIN pair_sources ON pair_id = pairs.id
        LEFT JOIN explanations record ON record.id = explanation_id
        WHERE pairs.dataset = $1 AND recorded_at IS NOT NULL
        GROUP BY pairs.id HAVING bool_and(record.dataset IS NOT NULL) ORDER BY 1";
    let pairs = all(database, dataset).await?;
    let strays: Vec<i64> =
        sqlx::query_scalar(strays).bind(dataset).fetch_all(database.pool()).await?;
    blocking::run(move || {
        let mut distinct: Vec<StoredPair> = Vec::new();
        let mut places = HashMap::<_, usize>::new();
        for stored in pairs.into_iter().filter(|it| strays.binary_search(&it.id).is_err()) {
            match places.entry(stored.pair.digest()) {
                Entry::Occupied(first) => distinct[*first.get()].pair.absorb(stored.pair),
                Entry::Vacant(place) => {
                    place.insert(distinct.len());
                    distinct.push(stored);
                }
            }
        }
        Ok(distinct)
    })
    .await
}

/// As [`distinct`], less the prompts that have no answer yet.
pub async fn answered(database: &Database, dataset: &str) -> Result<Vec<StoredPair>> {
    let mut pairs = distinct(database, dataset).await?;
    pairs.retain(|stored| stored.pair.is_answered());
    Ok(pairs)
}
