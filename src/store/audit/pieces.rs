//! Stores each piece of text once, however many records hold it, and deletes it after the last.
//!
//! Writers share a lock that the sweep takes alone, so none comes to hold a piece as it is deleted.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use sqlx::PgConnection;

use super::piece::Piece;
use crate::{
    blocking,
    store::{Database, Result},
};

/// The sweep takes lists until it has about so many pieces. Storing waits meanwhile.
const SWEPT_AT_ONCE: i64 = 2000;
const LOCK_NOT_AVAILABLE: &str = "55P03";
const RETRY_AFTER: Duration = Duration::from_millis(200);

pub type Ids = HashMap<[u8; 32], i64>;

/// Within a transaction, and only once in it, or two could wait for each other.
pub async fn store(transaction: &mut PgConnection, pieces: &[&Piece]) -> Result<Ids> {
    sqlx::query("SELECT pg_advisory_xact_lock_shared(hashtext('pieces'))")
        .execute(&mut *transaction)
        .await?;
    let mut missing = BTreeMap::from_iter(pieces.iter().map(|it| (it.digest, *it)));
    let mut ids = known(transaction, missing.keys()).await?;
    missing.retain(|digest, _| !ids.contains_key(digest));
    if missing.is_empty() {
        return Ok(ids);
    }
    let new = Vec::from_iter(missing.values().map(|&it| it.clone()));
    let derive = move || {
        let derived = new.iter().map(|it| Ok(it.derived()?.unzip()));
        derived.collect::<Result<(Vec<_>, Vec<_>)>>()
    };
    let (sent, search_texts) = blocking::run(derive).await?;
    let query =
        "INSERT INTO pieces (digest, sent, search_text, json) SELECT * FROM unnest($1, $2, $3, $4)
        ON CONFLICT DO NOTHING RETURNING digest, id";
    let query = sqlx::query_as::<_, ([u8; 32], i64)>(query)
        .bind(Vec::from_iter(missing.keys().copied()))
        .bind(sent)
        .bind(search_texts)
        .bind(Vec::from_iter(missing.values().map(|it| it.json.as_str())));
    ids.extend(query.fetch_all(&mut *transaction).await?);
    // Another writer was first with these.
    missing.retain(|digest, _| !ids.contains_key(digest));
    if !missing.is_empty() {
        ids.extend(known(transaction, missing.keys()).await?);
    }
    Ok(ids)
}

async fn known(
    connection: &mut PgConnection,
    digests: impl Iterator<Item = &[u8; 32]>,
) -> Result<Ids> {
    let query = "SELECT wanted, id FROM unnest($1) wanted,
        LATERAL (SELECT id FROM pieces WHERE digest = wanted LIMIT 1) found";
    let query = sqlx::query_as::<_, ([u8; 32], i64)>(query).bind(Vec::from_iter(digests.copied()));
    Ok(query.fetch_all(connection).await?.into_iter().collect())
}

/// The JSON of those that still exist.
pub async fn fetch(connection: &mut PgConnection, ids: &[i64]) -> Result<HashMap<i64, String>> {
    let query =
        sqlx::query_as::<_, (i64, String)>("SELECT id, json FROM pieces WHERE id = ANY($1)");
    Ok(query.bind(ids).persistent(false).fetch_all(connection).await?.into_iter().collect())
}

/// Deletes the pieces that only deleted records held.
pub async fn sweep(database: &Database) -> Result<()> {
    // Those who come later queue behind a waiting sweep, so it never waits for long.
    let lock = "SET LOCAL lock_timeout = 100; SET LOCAL enable_seqscan = off; SET LOCAL jit = off;
        SELECT pg_advisory_xact_lock(hashtext('pieces'))";
    let delete = "WITH taken AS (
            DELETE FROM loose_pieces WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM (SELECT ctid, sum(cardinality(pieces)) OVER (ORDER BY ctid) - cardinality(pieces) AS before
                    FROM (SELECT ctid, pieces FROM loose_pieces LIMIT 500) first) counted WHERE before < $1))
            RETURNING pieces
        ) DELETE FROM pieces WHERE id = ANY(ARRAY(
            SELECT piece FROM (SELECT DISTINCT unnest(pieces) AS piece FROM taken) loose WHERE NOT EXISTS (
                SELECT FROM conversations WHERE request_pieces || sentence_pieces @> ARRAY[piece] OFFSET 0)))";
    let has_more = || sqlx::query_scalar("SELECT EXISTS (SELECT FROM loose_pieces)");
    while has_more().fetch_one(database.pool()).await? {
        let mut transaction = database.pool().begin().await?;
        match sqlx::raw_sql(lock).execute(&mut *transaction).await {
            Err(sqlx::Error::Database(error))
                if error.code().as_deref() == Some(LOCK_NOT_AVAILABLE) =>
            {
                transaction.rollback().await?;
                tokio::time::sleep(RETRY_AFTER).await;
                continue;
            }
            locked => locked?,
        };
        sqlx::query(delete).bind(SWEPT_AT_ONCE).execute(&mut *transaction).await?;
        transaction.commit().await?;
    }
    Ok(())
}
