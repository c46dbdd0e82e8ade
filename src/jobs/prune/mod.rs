//! `prune`: finds the system-prompt sentences that can go without changing the LLM's answers.

mod changes;
mod rules;

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{attempt::Attempt, likeness::Said};
use crate::{
    blocking,
    llm::{Question, Session},
    model::Model,
    problem::Problem,
    store::{
        datasets::{pairs, replies::Owner},
        jobs::{
            budget::Budget,
            pruned::{self, Finding, PruneVerdict},
        },
    },
    text::Span,
};
use changes::{Changes, Outcome};
use rules::{Prompt, Rule};

/// Each sentence is tried alone on at most so many prompts. Trying them together costs much less,
/// so that goes on to more, and catches a sentence that seldom matters.
const PROMPTS_ALONE: usize = 30;
const PROMPTS_TOGETHER: usize = 300;

pub struct Prune {
    pub dataset: String,
    pub budget: Budget,
}

struct Trials<'a> {
    attempt: &'a Attempt<'a>,
    model: Arc<Model>,
    rules: Vec<Rule>,
    prompts: Vec<Prompt>,
}

impl Prune {
    pub async fn run(&self, attempt: &Attempt<'_>) -> Result<()> {
        // A third of the calls is kept for trying the sentences together.
        let first = attempt.session(Budget { calls: self.budget.calls * 2 / 3, ..self.budget })?;
        let mut pairs = pairs::distinct(attempt.database, &self.dataset).await?;
        pairs.retain(|it| {
            it.pair.details.llm.as_ref().is_none_or(|name| first.upstream.goes_by(name))
                && it.pair.conversation.details.obstacle().is_none()
        });
        let model = attempt.comparer().await?;
        let counter = model.clone();
        let (rules, prompts) = blocking::run(move || rules::find(pairs, &counter)).await?;
        let nothing = "No system-prompt sentence recurs in this dataset's prompts to this LLM, so there is nothing to prune.";
        ensure!(!rules.is_empty(), Problem::invalid(nothing));

        let trials = Trials { attempt, model, rules, prompts };
        let mut findings = trials.alone(&first).await?;
        let cut_short = first.finish().await?.stopped_by;
        let session = attempt.session(self.budget)?;
        let together = trials.together(&session, &mut findings).await?;
        let removable = findings
            .iter()
            .zip(&trials.rules)
            .filter(|(it, _)| it.verdict == PruneVerdict::Removable);
        let saved: usize = removable.map(|(_, rule)| rule.tokens * rule.holders).sum();
        let mut spent = session.finish().await?;
        spent.stopped_by = spent.stopped_by.or(cut_short);
        let result = json!({
            "together": together,
            "tokens_saved": saved.div_ceil(trials.prompts.len()),
            "upstream": spent,
        });
        attempt.reporter.renew().await?;
        let holders = trials.rules.into_iter().map(|rule| rule.pairs);
        Ok(pruned::publish(attempt.lease(), findings.into_iter().zip(holders), &result).await?)
    }
}

impl Trials<'_> {
    async fn ask(
        &self,
        session: &Session<'_>,
        prompt: &Prompt,
        removed: &[Span],
        repeat: u32,
    ) -> Result<Option<Said>> {
        let masked = prompt.stored.pair.conversation.without(removed);
        let question = Question { repeat, ..Question::new(&session.upstream.model, &masked) };
        match session.ask(Owner::Pair(prompt.stored.id), &question).await? {
            Some(reply) if !reply.ran_out() => Ok(Some(Said::of_reply(&self.model, &reply).await?)),
            _ => Ok(None),
        }
    }

    /// The controls are paid for once, and then cached. `None` if a reply is missing.
    async fn without(
        &self,
        session: &Session<'_>,
        prompt: &Prompt,
        rules: &[usize],
    ) -> Result<Option<Outcome>> {
        let removed = prompt.spans_of(rules);
        if removed.is_empty() {
            return Ok(None);
        }
        let Some(control) = self.ask(session, prompt, &[], 0).await? else { return Ok(None) };
        let Some(again) = self.ask(session, prompt, &[], 1).await? else { return Ok(None) };
        let masked = self.ask(session, prompt, &removed, 0).await?;
        Ok(masked.map(|it| Outcome {
            without_the_text: it.differs_from(&control),
            second_control: again.differs_from(&control),
        }))
    }

    async fn alone(&self, session: &Session<'_>) -> Result<Vec<Finding>> {
        let changes = RefCell::new(vec![Changes::default(); self.rules.len()]);
        let try_each = async |prompt: &Prompt| {
            for rule in
                std::collections::BTreeSet::from_iter(prompt.rules.iter().map(|(rule, _)| *rule))
            {
                let so_far = changes.borrow()[rule];
                if so_far.prompts < PROMPTS_ALONE
                    && !so_far.is_settled()
                    && let Some(outcome) = self.without(session, prompt, &[rule]).await?
                {
                    changes.borrow_mut()[rule].add(outcome);
                }
            }
            Ok(())
        };
        self.attempt.for_each("alone", session, self.prompts.iter().collect(), try_each).await?;
        let finding = |(rule, changes): (&Rule, Changes)| Finding {
            key: rule.key,
            text: rule.text.clone(),
            tokens: rule.tokens,
            prompts: changes.prompts,
            changed: changes.changed(),
            varied: changes.varied,
            verdict: changes.verdict(rule.holders),
            found_together: false,
        };
        Ok(self.rules.iter().zip(changes.into_inner()).map(finding).collect())
    }

    /// Removes all the removable sentences at once. While that changes answers, it finds one that
    /// is to blame, and keeps it.
    async fn together(
        &self,
        session: &Session<'_>,
        findings: &mut [Finding],
    ) -> Result<serde_json::Value> {
        loop {
            let removable = Vec::from_iter(
                (0..findings.len()).filter(|&at| findings[at].verdict == PruneVerdict::Removable),
            );
            if removable.is_empty() {
                return Ok(json!(null));
            }
            let holders = self.prompts.iter().filter(|it| !it.spans_of(&removable).is_empty());
            let holders = Vec::from_iter(holders.take(PROMPTS_TOGETHER));
            let changes = Cell::new(Changes::default());
            let example = Cell::new(None);
            let try_all = async |at: usize| {
                // Once there is a culprit to find, the remaining calls are for that.
                if changes.get().verdict(holders.len()) != PruneVerdict::Needed
                    && let Some(outcome) = self.without(session, holders[at], &removable).await?
                {
                    let mut all = changes.get();
                    all.add(outcome);
                    changes.set(all);
                    example.update(|known| {
                        known
                            .or((outcome.without_the_text && !outcome.second_control).then_some(at))
                    });
                }
                Ok(())
            };
            self.attempt
                .for_each("together", session, (0..holders.len()).collect(), try_all)
                .await?;
            let changes = changes.get();
            let verdict = changes.verdict(holders.len());
            let Some(example) = example.get().filter(|_| verdict == PruneVerdict::Needed) else {
                return Ok(
                    json!({"prompts": changes.prompts, "changed": changes.changed(), "verdict": verdict}),
                );
            };
            match self.culprit(session, holders[example], &removable).await? {
                Some(rule) => {
                    findings[rule].verdict = PruneVerdict::Needed;
                    findings[rule].found_together = true;
                    findings[rule].changed += 1;
                }
                None => removable
                    .iter()
                    .for_each(|&at| findings[at].verdict = PruneVerdict::Inconclusive),
            }
        }
    }

    /// By halving: the rule whose removal, after those before it, changes this prompt's answer.
    async fn culprit(
        &self,
        session: &Session<'_>,
        prompt: &Prompt,
        rules: &[usize],
    ) -> Result<Option<usize>> {
        let held =
            Vec::from_iter(rules.iter().copied().filter(|&it| !prompt.spans_of(&[it]).is_empty()));
        let mut harmless = 0;
        let mut harmful = held.len();
        while harmful - harmless > 1 {
            let count = harmless.midpoint(harmful);
            match self.without(session, prompt, &held[..count]).await? {
                Some(outcome) if outcome.without_the_text => harmful = count,
                Some(_) => harmless = count,
                None => return Ok(None),
            }
        }
        Ok(held.get(harmless).copied())
    }
}
