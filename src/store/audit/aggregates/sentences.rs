//! The prompt sentences that recur: those that drive answers, and those that do nothing.

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{
    share,
    tally::{Count, Tally},
};
use crate::{
    blocking,
    store::{
        Result,
        audit::{
            facts::{SentenceKey, Source},
            filter::Filter,
            records::{self, Record},
        },
        jobs::pruned::{self, PruneVerdict},
        postgres::{database::Database, page::Paging},
    },
    text::is_boilerplate,
};

/// So many more sentences are read than are listed, in case some are boilerplate.
pub(super) const SPARE: usize = 40;

#[derive(Clone, Copy, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Which {
    /// Only sentences from this part of the prompt.
    #[param(inline)]
    source: Option<Source>,
    /// How many to list. Default: 50, or all of them in a download.
    #[param(minimum = 1, maximum = 500)]
    limit: Option<u32>,
    #[serde(skip)]
    #[param(ignore)]
    pub is_download: bool,
}

impl Which {
    fn most(self) -> Result<usize> {
        if self.is_download && self.limit.is_none() {
            return Ok(usize::MAX);
        }
        Ok(Paging { limit: self.limit, cursor: None }.rows()? as usize - 1)
    }
}

#[derive(Clone, Copy, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Disuse {
    /// Sent in at least this share of the records. Default: 0.5.
    min_sent: Option<f32>,
    /// Selected in at most this share of those. Default: 0.02.
    max_selected: Option<f32>,
}

#[derive(Serialize, ToSchema)]
pub struct Recurring {
    /// The matching records, less those whose every target is a filler.
    pub records: u32,
    pub items: Vec<RecurringSentence>,
}

#[derive(Serialize, ToSchema)]
pub struct RecurringSentence {
    /// Filter by `selected` to find the records that it drove.
    #[schema(value_type = String)]
    key: SentenceKey,
    text: String,
    source: Source,
    /// Its share of all the attribution in these records, each of which weighs the same.
    influence: f32,
    /// Its mean score where it was sent.
    mean_score: f32,
    /// In how many records it was a candidate, and in how many it was selected for some target.
    sent: u32,
    selected: u32,
    /// One record that holds it.
    example: Uuid,
    /// A heading, a tag or a stock opening. These are listed last.
    boilerplate: bool,
    /// What the newest `prune` job found.
    verdict: PruneVerdict,
    /// If it was tested: about how many tokens it takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    tokens: Option<usize>,
}

/// The most influential first.
pub async fn influential(database: &Database, filter: &Filter, which: Which) -> Result<Recurring> {
    ranked(database, filter, which, |count, _| Some(-count.score)).await
}

/// The least influential first.
pub async fn unused(
    database: &Database,
    filter: &Filter,
    which: Which,
    disuse: Disuse,
) -> Result<Recurring> {
    let min_sent = share("min_sent", disuse.min_sent, 0.5)?;
    let max_selected = share("max_selected", disuse.max_selected, 0.02)?;
    let rank = move |count: &Count, records: u32| {
        let sent = count.sent as f32;
        let selected = count.selected as f32;
        (sent / records as f32 >= min_sent && selected / sent <= max_selected)
            .then(|| count.score / f64::from(count.sent))
    };
    ranked(database, filter, which, rank).await
}

/// Of the sentences sent at least twice, those that `rank` gives the lowest numbers.
async fn ranked(
    database: &Database,
    filter: &Filter,
    which: Which,
    rank: impl Fn(&Count, u32) -> Option<f64> + Send + 'static,
) -> Result<Recurring> {
    let limit = which.most()?;
    let Tally { records, counts } = Tally::of(database, filter, which.source).await?;
    let top = blocking::run(move || {
        let recurring = counts.into_iter().filter(|(_, count)| count.sent > 1);
        let mut top = Vec::from_iter(
            recurring.filter_map(|(key, count)| Some((rank(&count, records)?, key, count))),
        );
        top.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        Result::Ok(Vec::from_iter(
            top.into_iter().take(limit.saturating_add(SPARE)).map(|(_, key, count)| (key, count)),
        ))
    });
    let top = top.await?;
    let mut texts =
        texts(database, top.iter().map(|(key, count)| (*key, count.record)).collect()).await?;
    let keys = Vec::from_iter(texts.keys().copied());
    let tested = pruned::newest(database, &keys, filter.dataset.as_deref()).await?;
    let item = |(key, count): (SentenceKey, Count)| {
        let (text, source) = texts.remove(&key)?; // Its record has just been erased.
        Some(RecurringSentence {
            boilerplate: is_boilerplate(&text),
            verdict: tested.get(&key).map(|it| it.verdict).unwrap_or_default(),
            tokens: tested.get(&key).map(|it| it.tokens),
            key,
            text,
            source: which.source.unwrap_or(source),
            influence: (count.score / f64::from(records)) as f32,
            mean_score: (count.score / f64::from(count.sent)) as f32,
            sent: count.sent,
            selected: count.selected,
            example: count.record,
        })
    };
    let mut items = Vec::from_iter(top.into_iter().filter_map(item));
    items.sort_by_key(|it| it.boilerplate);
    items.truncate(limit);
    Ok(Recurring { records, items })
}

/// `wanted` gives, for each sentence, a record that holds it.
pub(super) async fn texts(
    database: &Database,
    wanted: HashMap<SentenceKey, Uuid>,
) -> Result<HashMap<SentenceKey, (String, Source)>> {
    let wanted = Arc::new(wanted);
    let records = Vec::from_iter(wanted.values().copied());
    let extract = move |Record { explanation, .. }| {
        Vec::from_iter(explanation.prompt_sentences.into_iter().rev().filter_map(|sentence| {
            let source = Source::of(&sentence);
            let text = sentence.text?;
            let key = SentenceKey::of(&text);
            (wanted.get(&key) == explanation.id.as_ref()).then_some((key, (text, source)))
        }))
    };
    Ok(records::read(database, &records, extract).await?.into_iter().collect())
}
