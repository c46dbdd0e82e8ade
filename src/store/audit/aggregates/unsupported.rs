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
    /// A sentence is listed if its `support` is at most this. Default: 0.3, but where a record has
    /// verdicts, every sentence that is not `supported`.
    max_support: Option<f32>,
}

#[derive(Serialize, ToSchema)]
pub struct Unsupported {
    /// The matching records that have verdicts, documents or tool results.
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
    record: Uuid,
    answered_at: DateTime<Utc>,
    target: Vec<usize>,
    text: String,
    /// If it is an argument of a call to this tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
    /// If the record was explained with `support`.
    verdict: Option<SupportVerdict>,
    /// With a verdict, its score. Otherwise the confidence, times the best document's or tool result's score over the top score.
    support: f32,
}

pub async fn list(
    database: &Database,
    filter: &Filter,
    threshold: Threshold,
    paging: Paging,
) -> Result<Unsupported> {
    let most = share("max_support", threshold.max_support, 0.3)?;
    let most_judged = threshold.max_support.unwrap_or(0.5f32.next_down());
    // One scan gives both counts and the page.
    let mut query = sqlx::QueryBuilder::new(
        "WITH matching AS (SELECT id, support <= CASE WHEN verdicts IS NULL THEN ",
    );
    query
        .push_bind(most)
        .push(" ELSE ")
        .push_bind(most_judged)
        .push(" END AS weak FROM explanations WHERE support IS NOT NULL");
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
        let is_judged = explanation.attributions.iter().any(|it| it.support.is_some());
        let most = if is_judged { most_judged } else { most };
        let weak =
            facts::supports(&explanation).into_iter().filter(|(_, support)| *support <= most);
        Vec::from_iter(weak.map(|(target, support)| {
            let texts = target
                .iter()
                .filter_map(|&at| explanation.response_sentences.get(at)?.text.as_deref());
            let record = explanation.id.unwrap_or_default();
            let text = Vec::from_iter(texts).join(" ");
            let own = explanation.attributions.iter().find(|it| it.target == target);
            let verdict = own.and_then(|it| Some(it.support.as_ref()?.verdict));
            let first = target.first().and_then(|&at| explanation.response_sentences.get(at));
            UnsupportedSentence {
                tool: first.and_then(|it| it.place.tool.as_deref()).map(String::from),
                record,
                answered_at,
                target: target.into(),
                text,
                support,
                verdict,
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
