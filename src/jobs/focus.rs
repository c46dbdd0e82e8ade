//! Grounding for training. It asks where the model is least sure and the lesson will recur, and it
//! follows each reply up: two or three calls where the model is right, and a search where it is not.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Result, ensure};

use super::{ablations::Ablations, attempt::Attempt, inquiry::Inquiry};
use crate::{
    blocking,
    chat::Conversation,
    explain::{Allowance, Explanation, Limits, Options, Prepared},
    model::Model,
    observer::{Interrupted, Observer},
    store::{
        audit::{checks::Subject, facts::SentenceKey},
        datasets::pairs::StoredPair,
    },
};

/// So many of an answer's targets are looked into, the least sure first.
const TARGETS: usize = 2;
/// Ranking takes a pass of the model, so only the first so many pairs are considered.
const MOST_PAIRS: usize = 2000;

fn explain(conversation: &Conversation, model: &Arc<Model>) -> Result<Explanation> {
    Prepared::new(
        conversation,
        Options::default(),
        model.clone(),
        &mut Allowance::new(Limits::NONE),
    )?
    .explain()
}

/// With their confidence, the least sure first.
fn subjects(explanation: &Explanation) -> Vec<(Subject, f32)> {
    let said = explanation.attributions.iter().enumerate().filter(|(_, it)| !it.filler);
    let calls =
        explanation.actions.iter().enumerate().map(|(at, it)| (Subject::Action(at), it.confidence));
    let mut all =
        Vec::from_iter(said.map(|(at, it)| (Subject::Attribution(at), it.confidence)).chain(calls));
    all.sort_by(|a, b| a.1.total_cmp(&b.1));
    all.truncate(TARGETS);
    all
}

/// A pair is worth its doubt, and up to twice that where its sentences recur in other prompts.
pub async fn by_worth(
    attempt: &Attempt<'_>,
    model: &Arc<Model>,
    mut pairs: Vec<StoredPair>,
) -> Result<Vec<StoredPair>> {
    pairs.truncate(MOST_PAIRS);
    let model = model.clone();
    let mut reporter = attempt.reporter.clone();
    blocking::in_background(move || {
        let keys = |it: &StoredPair| {
            Vec::from_iter(
                it.pair.conversation.prompt_sentences().iter().map(|it| SentenceKey::of(&it.text)),
            )
        };
        let mut counts = HashMap::<_, f32>::new();
        pairs.iter().flat_map(keys).for_each(|key| *counts.entry(key).or_default() += 1.0);
        let total = pairs.len();
        let mut ranked = Vec::new();
        for stored in pairs {
            ensure!(!reporter.wants_stop(), Interrupted);
            reporter.progress("rank", ranked.len(), total);
            let doubt = subjects(&explain(&stored.pair.conversation, &model)?)
                .first()
                .map_or(0.0, |it| 1.0 - it.1);
            let keys = keys(&stored);
            let recurrence =
                keys.iter().map(|key| 1.0 - 1.0 / counts[key]).sum::<f32>() / keys.len() as f32;
            ranked.push((doubt * (1.0 + recurrence), stored));
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(ranked.into_iter().map(|(_, stored)| stored).collect())
    })
    .await
}

/// The targets are those of the control's reply, since the log's own may never come back.
pub async fn inquire(
    ablations: &Ablations<'_>,
    model: &Arc<Model>,
    conversation: &Conversation,
) -> Result<()> {
    let Some(control) = ablations.ask(&[], 0).await? else { return Ok(()) };
    let Some(answer) = control.0.answer() else { return Ok(()) };
    let answered = Conversation { answer: Some(answer), ..conversation.clone() };
    let model = model.clone();
    let explanation = blocking::in_background(move || explain(&answered, &model)).await?;
    for (subject, _) in subjects(&explanation) {
        let mut inquiry = Inquiry::hasty(ablations.target(&control.1, &explanation, subject));
        let ranked = inquiry.probe.ranked.clone();
        let followed = match inquiry.survives(&ranked[..1]).await {
            Ok(true) => inquiry.search(&ranked, 1).await.map(drop),
            // An LLM may lose the target at any change, so the runners-up are tried too.
            Ok(false) => inquiry.survives(&ranked[1..ranked.len().min(3)]).await.map(drop),
            Err(halt) => Err(halt),
        };
        followed.or_else(|halt| halt.reason().map(drop))?;
    }
    Ok(())
}
