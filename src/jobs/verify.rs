//! `verify`: checks a record's explanation by asking the LLM with and without what it selected.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    ablations::{Ablations, Target},
    attempt::Attempt,
    inquiry::Inquiry,
    likeness::Said,
};
use crate::{
    blocking,
    explain::{Explanation, Verification, VerificationVerdict},
    metrics::METRICS,
    observer::Observer,
    problem::{Problem, abridge},
    store::{
        audit::{
            checks::{self, Subject},
            records,
        },
        datasets::replies::Owner,
        jobs::budget::Budget,
    },
};

/// What a `verify` job checks. With neither number, every action and every attribution that is no filler.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Checked {
    /// The record's id
    pub record: Uuid,
    /// Only the attribution at this position
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attribution: Option<usize>,
    /// Only the action at this position
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<usize>,
}

pub struct Verify {
    pub checked: Checked,
    pub budget: Budget,
}

impl Checked {
    /// Actions come first, in case the calls run out.
    pub fn subjects(&self, explanation: &Explanation) -> Result<Vec<Subject>, Problem> {
        let Explanation { attributions, actions, .. } = explanation;
        let beyond = |name: &str, count: usize| {
            Problem::invalid(format!(
                "`{name}` must be below {count}, the number that the record has."
            ))
        };
        let subjects = match (self.attribution, self.action) {
            (Some(_), Some(_)) => {
                return Err(Problem::invalid("Give `attribution` or `action`, not both."));
            }
            (Some(at), _) if at >= attributions.len() => {
                return Err(beyond("attribution", attributions.len()));
            }
            (_, Some(at)) if at >= actions.len() => return Err(beyond("action", actions.len())),
            (Some(at), _) => vec![Subject::Attribution(at)],
            (_, Some(at)) => vec![Subject::Action(at)],
            (None, None) => {
                let said = (0..attributions.len()).filter(|&at| !attributions[at].filler);
                (0..actions.len())
                    .map(Subject::Action)
                    .chain(said.map(Subject::Attribution))
                    .collect()
            }
        };
        Some(subjects).filter(|it| !it.is_empty()).ok_or_else(|| {
            Problem::invalid("This answer has only fillers, so there is nothing to verify.")
        })
    }
}

impl Verify {
    pub async fn run(&self, attempt: &Attempt<'_>) -> Result<()> {
        let id = self.checked.record;
        let session = attempt.session(self.budget)?;
        let llm = &session.upstream.model;
        let record = records::fetch(attempt.database, id).await?;
        if let Some(other) = record.llm.as_ref().filter(|name| !session.upstream.goes_by(name)) {
            bail!(Problem::invalid(format!(
                "{:?} wrote this answer, and the worker asks {llm:?}. Change --upstream-model, or list that name in --upstream-aliases.",
                abridge(other)
            )));
        }
        let (explanation, conversation, [prompt, response]) = blocking::run(move || {
            let pair = record.pair()?;
            let outdated = || Problem::invalid("An older release read this request otherwise. Explain it again, and verify that record.");
            let sentences = record.sentences_of(&pair).ok_or_else(outdated)?;
            anyhow::Ok((record.explanation, pair.conversation, sentences))
        })
        .await?;
        let subjects = self.checked.subjects(&explanation)?;
        let model = attempt.comparer().await?;
        let answer =
            Said::new(&model, conversation.answer.clone().unwrap_or_default(), response).await?;
        let ablations = Ablations::new(&session, &model, Owner::Record(id), &conversation, prompt);
        let mut cases = Vec::from_iter(
            subjects.iter().map(|&it| Case::new(ablations.target(&answer, &explanation, it))),
        );

        let obstacle = conversation.details.obstacle();
        cases.iter_mut().for_each(|case| case.reason = obstacle);

        // Every target gets its verdict before any gets a search.
        let mut reporter = attempt.reporter.clone();
        for (done, case) in cases.iter_mut().enumerate().filter(|_| obstacle.is_none()) {
            reporter.progress("verify", done, subjects.len());
            case.judge().await?;
        }
        for (done, case) in cases.iter_mut().enumerate() {
            reporter.progress("search", done, subjects.len());
            case.search().await?;
        }
        let found =
            Vec::from_iter(subjects.into_iter().zip(cases.into_iter().map(|case| case.close(llm))));
        let upstream = session.finish().await?;
        self.store(attempt, &found, json!(upstream)).await
    }

    async fn store(
        &self,
        attempt: &Attempt<'_>,
        found: &[(Subject, Verification)],
        upstream: serde_json::Value,
    ) -> Result<()> {
        attempt.reporter.renew().await?;
        let mut transaction = attempt.lease().begin().await?;
        let mut verdicts = Vec::new();
        for (subject, verification) in found {
            checks::add_verification(&mut transaction, self.checked.record, *subject, verification)
                .await?;
            // A job outlives erasure, so its result holds no text.
            let mut verdict = json!(subject);
            verdict["verdict"] = json!(verification.verdict);
            verdict["sources"] = json!(verification.sources);
            verdicts.push(verdict);
        }
        let result =
            json!({"record": self.checked.record, "verdicts": verdicts, "upstream": upstream});
        attempt.lease().succeed_with(transaction, &result).await?;
        found.iter().for_each(|(_, it)| {
            METRICS.verifications.with_label_values(&[it.verdict.name()]).inc()
        });
        Ok(())
    }
}

/// One target, part way through.
struct Case<'a> {
    inquiry: Inquiry<Target<'a>>,
    selected: Vec<usize>,
    survives: Option<bool>,
    sources: Vec<usize>,
    reason: Option<&'static str>,
}

impl<'a> Case<'a> {
    fn new(target: Target<'a>) -> Self {
        let selected = target.ranked[..target.removable_selected].to_vec();
        Self {
            inquiry: Inquiry::careful(target),
            selected,
            survives: None,
            sources: Vec::new(),
            reason: None,
        }
    }

    async fn judge(&mut self) -> Result<()> {
        match self.inquiry.survives(&self.selected).await {
            Ok(survives) => self.survives = Some(survives),
            Err(halt) => self.reason = Some(halt.reason()?),
        }
        Ok(())
    }

    async fn search(&mut self) -> Result<()> {
        if self.survives == Some(true) {
            let ranked = self.inquiry.probe.ranked.clone();
            match self.inquiry.search(&ranked, self.selected.len()).await {
                Ok(sources) => self.sources = sources,
                Err(halt) => self.reason = Some(halt.reason()?),
            }
        }
        Ok(())
    }

    fn close(mut self, llm: &str) -> Verification {
        let Target { evidence, is_partly_fixed, .. } = self.inquiry.probe;
        let verdict = match self.survives {
            None => VerificationVerdict::Inconclusive,
            Some(false) => {
                self.sources = self.selected;
                VerificationVerdict::Confirmed
            }
            Some(true) if is_partly_fixed => {
                self.reason = Some(
                    "A selected sentence is a tool's definition or a call's argument, which cannot be removed.",
                );
                VerificationVerdict::Inconclusive
            }
            Some(true) => VerificationVerdict::Refuted,
        };
        Verification {
            verdict,
            sources: self.sources,
            calls: evidence.len(),
            reason: self.reason.map(String::from),
            llm: llm.into(),
            evidence,
            confuses_calls: false,
        }
    }
}
