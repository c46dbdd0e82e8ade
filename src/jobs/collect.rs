//! `collect`: has the LLM answer a dataset's prompts. Its answers are added; nothing is replaced.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use anyhow::Result;
use serde_json::json;

use super::attempt::Attempt;
use crate::{
    blocking,
    chat::Text,
    data::Pair,
    llm::{Question, Session, Upstream},
    store::{
        datasets::{
            new_pair::NewPair,
            pairs::{self, StoredPair},
            replies::Owner,
        },
        jobs::budget::Budget,
    },
};

pub struct Collect {
    pub dataset: String,
    pub budget: Budget,
}

impl Collect {
    pub async fn run(&self, attempt: &Attempt<'_>) -> Result<()> {
        let session = attempt.session(self.budget)?;
        let pending =
            pending(pairs::distinct(attempt.database, &self.dataset).await?, session.upstream)
                .await?;
        let has_work = !pending.is_empty();
        let collected = AtomicUsize::new(0);
        let collect = async |StoredPair { id, pair }| {
            if let Some(pair) = complete(&session, id, pair).await? {
                let pair = blocking::run(move || NewPair::new(pair)).await?;
                pair.insert_collected(attempt.lease(), id).await?;
                collected.fetch_add(1, Relaxed);
            }
            Ok(())
        };
        attempt.for_each("collect", &session, pending, collect).await?;
        let collected = collected.into_inner();
        let upstream = session.finish().await?;
        let mut result = json!({"pairs": collected, "upstream": upstream});
        if collected == 0 {
            result["note"] = json!(match has_work {
                true => upstream.why_nothing(),
                false => "The LLM has already answered every prompt that the dataset has.".into(),
            });
        }
        attempt.succeed(result).await
    }
}

fn is_answered_by(pair: &Pair, upstream: &Upstream) -> bool {
    pair.is_answered() && pair.details.llm.as_ref().is_some_and(|llm| upstream.goes_by(llm))
}

/// One pair for each prompt that still lacks something, the LLM's own where there is one.
async fn pending(pairs: Vec<StoredPair>, upstream: &Upstream) -> Result<Vec<StoredPair>> {
    let wants_negatives = upstream.options.upstream_other_model.is_some();
    let (own, others): (Vec<_>, Vec<_>) =
        pairs.into_iter().partition(|it| is_answered_by(&it.pair, upstream));
    blocking::run(move || {
        let mut seen = HashSet::new();
        let mut is_new =
            |it: &StoredPair| seen.insert(json!(it.pair.conversation.to_llm_request()).to_string());
        let lacks_negatives =
            |it: &StoredPair| wants_negatives && it.pair.details.sampled_responses.is_empty();
        let mut pending =
            Vec::from_iter(own.into_iter().filter(|it| is_new(it) && lacks_negatives(it)));
        pending.extend(others.into_iter().filter(is_new));
        Ok(pending)
    })
    .await
}

/// `None` if the LLM gave no answer.
async fn complete(session: &Session<'_>, id: i64, mut pair: Pair) -> Result<Option<Pair>> {
    let prompt = pair.conversation.without(&[]);
    let ask = async |model: &str, temperature| {
        let reply = session
            .ask(Owner::Pair(id), &Question { temperature, ..Question::new(model, &prompt) })
            .await?;
        anyhow::Ok(reply.and_then(|reply| reply.answer()))
    };
    let upstream = session.upstream;
    if !is_answered_by(&pair, upstream) {
        let Some(answer) = ask(&upstream.model, 0.0).await? else { return Ok(None) };
        let before = pair.digest();
        let old = pair.conversation.answer.replace(answer).as_ref().and_then(Text::of);
        if pair.digest() != before {
            // Only an answer known to be another LLM's is a negative.
            pair.details.other_responses.extend(old.filter(|_| pair.details.llm.is_some()));
            pair.details.answered_at = None;
            pair.labels = pair.labels.of_the_prompt();
        }
        pair.details.llm = Some(upstream.model.clone());
    }
    if let Some(other) = &upstream.options.upstream_other_model {
        let details = &mut pair.details;
        let greedy = ask(other, 0.0).await?.as_ref().and_then(Text::of);
        details
            .other_responses
            .extend(greedy.filter(|text| !details.other_responses.contains(text)));
        details.sampled_responses.extend(ask(other, 1.0).await?.as_ref().and_then(Text::of));
    }
    Ok(Some(pair))
}
