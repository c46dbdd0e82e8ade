//! Copies the audit record's pairs into a dataset.

use uuid::Uuid;

use super::{new_pair::NewPair, sets, upgrade};
use crate::store::{
    Result,
    audit::{
        filter::Filter,
        records::{self, Record},
    },
    postgres::database::Database,
};

/// [`recent`] looks at this many records, which is all that 5,000 calls can ground.
const RECENT_RECORDS: usize = 1000;

#[derive(Default)]
pub struct Copied {
    pub added: usize,
    pub duplicates: usize,
}

/// Every matching record. The copies stay until they are erased.
pub async fn matching(database: &Database, dataset: &str, filter: &Filter) -> Result<Copied> {
    let mut query = filter.select("id");
    let ids = query.push(" ORDER BY id").build_query_scalar().persistent(false);
    copy(database, dataset, ids.fetch_all(database.pool()).await?, false).await
}

/// Of live traffic, the newest records that have no copy there yet, and all that were checked or
/// corrected, and a few for each decided finding. The copies expire with their records.
pub async fn recent(database: &Database, dataset: &str) -> Result<Copied> {
    let query = "SELECT id FROM (
            SELECT id FROM explanations WHERE dataset IS NULL ORDER BY id DESC LIMIT $2) recent
        WHERE NOT EXISTS (
            SELECT FROM pair_sources JOIN pairs ON pairs.id = pair_id
            WHERE explanation_id = recent.id AND dataset = $1)
        UNION SELECT id FROM explanations WHERE dataset IS NULL AND id IN (
            SELECT explanation_id FROM verifications UNION SELECT explanation_id FROM corrections
            UNION SELECT explanation_id FROM findings, LATERAL (SELECT explanation_id FROM occurrences
                WHERE finding_id = findings.id ORDER BY score DESC LIMIT 5) highest
            WHERE state <> 'open' AND kind = 'hijack')
        ORDER BY id";
    let ids = sqlx::query_scalar(query).bind(dataset).bind(RECENT_RECORDS as i64);
    copy(database, dataset, ids.fetch_all(database.pool()).await?, true).await
}

async fn copy(database: &Database, dataset: &str, ids: Vec<Uuid>, expires: bool) -> Result<Copied> {
    sets::ensure(database, dataset).await?;
    upgrade::dataset(database, dataset).await?;
    // The lock makes an erasure of these records wait, and then find their copies.
    let lock = "SELECT FROM explanations WHERE id = ANY($1) ORDER BY id FOR KEY SHARE";
    // A record has one copy, even if a parent span has added to its metadata since.
    let earlier = "SELECT digest FROM pairs JOIN pair_sources ON pair_id = id
        WHERE explanation_id = $1 AND dataset = $2 ORDER BY id LIMIT 1";
    let convert = move |record: Record| {
        let mut pair = record.pair()?;
        pair.labels = record.labels_for(&pair);
        let mut pair = NewPair::new(pair)?;
        pair.record = record.explanation.id;
        pair.recorded_at = expires.then_some(record.created_at);
        Result::Ok(pair)
    };
    let mut copied = Copied::default();
    for ids in ids.chunks(records::READ_AT_ONCE) {
        let mut transaction = database.pool().begin().await?;
        sets::claim(&mut transaction, dataset).await?;
        sqlx::query(lock).bind(ids).execute(&mut *transaction).await?;
        let pairs = records::read_at_once(&mut transaction, ids, move |it| [convert(it)]).await?;
        for pair in pairs.into_iter().rev() {
            let mut pair = pair?;
            let known = sqlx::query_scalar(earlier).bind(pair.record).bind(dataset);
            pair.digest = known.fetch_optional(&mut *transaction).await?.unwrap_or(pair.digest);
            match pair.insert(&mut transaction, dataset).await?.1 {
                true => copied.added += 1,
                false => copied.duplicates += 1,
            }
        }
        transaction.commit().await?;
    }
    Ok(copied)
}
