//! The records that an `explain` job makes: at most one for each pair, turn and model.

use sqlx::PgConnection;

use super::{
    entry::{self, Entry},
    row::Row,
};
use crate::{
    explain::Turns,
    model::Reference,
    store::{Result, jobs::lease::Lease, postgres::database::Database},
};

/// Where a dataset was deleted and imported again, its pairs take up the records that outlived it.
pub async fn adopt(lease: &Lease, pairs: &[i64]) -> Result<()> {
    let query = "UPDATE explanations SET pair_id = orphan.pair FROM (
            SELECT DISTINCT ON (pair.id, model_name, model_version, turns_after) record.id, pair.id AS pair
            FROM (SELECT * FROM pairs WHERE id = ANY($1) ORDER BY id FOR KEY SHARE) pair
            JOIN explanations record ON pair_digest = digest AND record.dataset = pair.dataset
            WHERE pair_id IS NULL AND NOT EXISTS (SELECT FROM explanations WHERE pair_id = pair.id)
            ORDER BY pair.id, model_name, model_version, turns_after, record.id DESC
        ) orphan WHERE explanations.id = orphan.id";
    let mut transaction = lease.begin().await?;
    sqlx::query(query).bind(pairs).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

/// Those of `pairs` that already have their records.
pub async fn among(
    database: &Database,
    pairs: &[i64],
    model: &Reference,
    turns: Turns,
) -> Result<Vec<i64>> {
    let query = "SELECT pair_id FROM explanations
        WHERE pair_id = ANY($1) AND model_name = $2 AND model_version = $3 AND turns_after = 0
            AND (turn IS NOT NULL OR $4)";
    let query = sqlx::query_scalar(query).bind(pairs).bind(&model.name).bind(&model.version);
    Ok(query.bind(turns == Turns::Last).fetch_all(database.pool()).await?)
}

/// How many of `pairs` have records, but none with verdicts on support.
pub async fn unjudged(database: &Database, pairs: &[i64], model: &Reference) -> Result<i64> {
    let query = "SELECT count(*) FROM (SELECT FROM explanations
        WHERE pair_id = ANY($1) AND model_name = $2 AND model_version = $3
        GROUP BY pair_id HAVING count(verdicts) = 0 AND count(confidence) > 0) AS unjudged";
    let query = sqlx::query_scalar(query).bind(pairs).bind(&model.name).bind(&model.version);
    Ok(query.fetch_one(database.pool()).await?)
}

/// Leaves out any whose pair has been erased meanwhile. Returns how many records it stored.
pub async fn add(lease: &Lease, mut entries: Vec<Entry>) -> Result<usize> {
    let mut transaction = lease.begin().await?;
    // The lock makes an erasure of these pairs wait, and then find their records.
    let lock =
        sqlx::query_scalar("SELECT id FROM pairs WHERE id = ANY($1) ORDER BY id FOR KEY SHARE");
    let pairs = Vec::from_iter(entries.iter().map(|it| it.last().pair));
    let kept: Vec<Option<i64>> = lock.bind(pairs).fetch_all(&mut *transaction).await?;
    entries.retain(|entry| kept.contains(&entry.last().pair));
    let stored = entry::insert(&mut transaction, &entries).await?.len();
    for entry in entries.iter().filter(|it| it.last().trace_id.is_some()) {
        adopt_last_turn(&mut transaction, entry.last()).await?;
    }
    transaction.commit().await?;
    Ok(stored)
}

/// Where an earlier job explained the last turn alone, that record joins the trace.
async fn adopt_last_turn(transaction: &mut PgConnection, last: &Row) -> Result<()> {
    let query = "UPDATE explanations SET trace_id = $1, turn = $2
        WHERE pair_id = $3 AND model_name = $4 AND model_version = $5 AND turn IS NULL";
    let query = sqlx::query(query).bind(&last.trace_id).bind(last.turn).bind(last.pair);
    query.bind(&last.model_name).bind(&last.model_version).execute(transaction).await?;
    Ok(())
}
