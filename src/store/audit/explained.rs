//! The records that an `explain` job makes: at most one for each pair, turn and model.

use sqlx::PgConnection;

use super::{
    entry::{self, Entry},
    traces::TraceEntry,
};
use crate::{
    explain::Turns,
    model::Reference,
    store::{Result, jobs::lease::Lease, postgres::database::Database},
};

/// What a job made of some pairs.
#[derive(Default)]
pub struct Made {
    pub records: Vec<Entry>,
    pub traces: Vec<TraceEntry>,
}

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
pub async fn add(lease: &Lease, Made { mut records, mut traces }: Made) -> Result<usize> {
    let mut transaction = lease.begin().await?;
    // The lock makes an erasure of these pairs wait, and then find their records.
    let lock =
        sqlx::query_scalar("SELECT id FROM pairs WHERE id = ANY($1) ORDER BY id FOR KEY SHARE");
    let rows = records.iter().map(|it| &it.row).chain(traces.iter().flat_map(|it| it.rows.first()));
    let kept: Vec<Option<i64>> =
        lock.bind(Vec::from_iter(rows.map(|row| row.pair))).fetch_all(&mut *transaction).await?;
    records.retain(|entry| kept.contains(&entry.row.pair));
    traces.retain(|entry| entry.rows.iter().all(|row| kept.contains(&row.pair)));
    let mut stored = entry::insert(&mut transaction, &records).await?.len();
    for trace in traces {
        stored += trace.insert(&mut transaction).await?;
        adopt_last_turn(&mut transaction, &trace).await?;
    }
    transaction.commit().await?;
    Ok(stored)
}

/// Where an earlier job explained the last turn alone, that record joins the trace.
async fn adopt_last_turn(transaction: &mut PgConnection, trace: &TraceEntry) -> Result<()> {
    let Some(last) = trace.rows.last() else { return Ok(()) };
    let query = "UPDATE explanations SET trace_id = $1, turn = $2
        WHERE pair_id = $3 AND model_name = $4 AND model_version = $5 AND turn IS NULL";
    let query = sqlx::query(query).bind(&trace.trace_id).bind(last.turn).bind(last.pair);
    query.bind(&last.model_name).bind(&last.model_version).execute(transaction).await?;
    Ok(())
}
