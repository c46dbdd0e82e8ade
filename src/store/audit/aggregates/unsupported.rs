//! Answer sentences that the prompt does not bear out.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::share;
use crate::explain::SupportVerdict;
use crate::store::{
    Result,
    audit::{
        facts,
        filter::Filter,
        records::{self, Record},
    },
    postgres::{
        database::Database,
        page::{Page, Paging},
    },
};

#[derive(Clone, Copy, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Threshold {
    /// A claim is listed if its `support` is at most this. Default: every one that is not `supported`.
    max_support: Option<f32>,
}

#[derive(Serialize, ToSchema)]
pub struct Unsupported {
    /// The matching records that were explained with `support`.
    pub records: i64,
    /// Those of them with such a sentence.
    pub unsupported_records: i64,
    /// From one page of those records, newest first.
    pub items: Vec<UnsupportedSentence>,
    #[schema(required)]
    pub next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct UnsupportedSentence {
    /// Filter by `claim` to find every record that has it, if it is not `supported`.
    #[schema(value_type = String)]
    key: facts::SentenceKey,
    record: Uuid,
    answered_at: DateTime<Utc>,
    target: Vec<usize>,
    text: String,
    /// If it is an argument of a call to this tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
    verdict: SupportVerdict,
    /// The verdict's score.
    support: f32,
}

pub async fn list(
    database: &Database,
    filter: &Filter,
    threshold: Threshold,
    paging: Paging,
) -> Result<Unsupported> {
    let most = share("max_support", threshold.max_support, 0.5f32.next_down())?;
    // One scan gives both counts and the page.
    let mut query = sqlx::QueryBuilder::new("WITH matching AS (SELECT id, support <= ");
    query.push_bind(most).push(" AS weak FROM explanations WHERE verdicts IS NOT NULL");
    filter.narrow_once(&mut query);
    query.push(
        ") SELECT count(*), count(*) FILTER (WHERE weak), ARRAY(SELECT id FROM matching WHERE weak",
    );
    paging.apply(&mut query)?;
    query.push(") FROM matching");
    let (records, unsupported_records, ids): (i64, i64, Vec<Uuid>) =
        query.build_query_as().persistent(false).fetch_one(database.pool()).await?;
    let Page { items: ids, next } = Page::cut(ids, paging.rows()?, |id| *id);

    let extract = move |Record { explanation, answered_at, .. }| {
        let weak =
            facts::supports(&explanation).filter(|(_, it)| it.is_claim() && it.score <= most);
        Vec::from_iter(weak.map(|(target, support)| {
            let texts = target
                .iter()
                .filter_map(|&at| explanation.response_sentences.get(at)?.text.as_deref());
            let record = explanation.id.unwrap_or_default();
            let text = Vec::from_iter(texts).join(" ");
            let first = target.first().and_then(|&at| explanation.response_sentences.get(at));
            UnsupportedSentence {
                key: facts::claim_key(&explanation.response_sentences, target, support),
                tool: first.and_then(|it| it.place.tool.as_deref()).map(String::from),
                record,
                answered_at,
                target: target.into(),
                text,
                support: support.score,
                verdict: support.verdict,
            }
        }))
    };
    Ok(Unsupported {
        records,
        unsupported_records,
        items: records::read(database, &ids, extract).await?,
        next,
    })
}
