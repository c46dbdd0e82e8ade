//! What is known of a pair's true sources, by the numbers of its sentences.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::problem::Problem;

/// [response sentence][prompt sentence], or empty if it was not measured.
pub type Table = Vec<Vec<f32>>;

/// A checkpoint's fingerprint covers this JSON, so the fields keep their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    /// The log-probability that the response sentence loses without the prompt sentence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drop: Table,
    /// Read as context, but no candidate: people label what supports a sentence, never the question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question_index: Option<usize>,
    /// Pairs that share one, such as questions on one passage, are held out and resampled together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Value>,
    #[serde(rename = "labels", skip_serializing_if = "Option::is_none")]
    pub citations: Option<Vec<Citation>>,
    /// The response sentence's cosine to the reply to that prompt sentence alone, and to the rest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Table,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without: Table,
    /// As `labels`, with the number of one of the answer's tool calls as `target`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub action_labels: Vec<Citation>,
    /// Another model's scores, to be followed. A row of zeros is no label.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shares: Table,
    /// Response sentences that nothing in the prompt caused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncaused: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Citation {
    pub target: usize,
    pub sources: Vec<usize>,
}

impl Labels {
    pub fn numbers_sentences(&self) -> bool {
        *self != Self { group: self.group.clone(), ..Self::default() }
    }

    /// Those that still hold when the prompt gets another answer.
    pub fn of_the_prompt(self) -> Self {
        Self { question_index: self.question_index, group: self.group, ..Self::default() }
    }

    /// Each kind of label from `newer` where it has that kind, and otherwise from these.
    pub fn updated(self, newer: Self) -> Self {
        let either = |old: Table, new: Table| if new.is_empty() { old } else { new };
        Self {
            drop: either(self.drop, newer.drop),
            question_index: newer.question_index.or(self.question_index),
            group: newer.group.or(self.group),
            citations: newer.citations.or(self.citations),
            shares: either(self.shares, newer.shares),
            uncaused: if newer.uncaused.is_empty() { self.uncaused } else { newer.uncaused },
            only: either(self.only, newer.only),
            without: either(self.without, newer.without),
            action_labels: if newer.action_labels.is_empty() {
                self.action_labels
            } else {
                newer.action_labels
            },
        }
    }

    /// `can_be_source` says of each prompt sentence whether it has text.
    pub fn check(&self, can_be_source: &[bool], targets: usize) -> Result<(), Problem> {
        let sentences = can_be_source.len();
        let refuse = |fault| Err(Problem::invalid(fault));
        if self.question_index.is_some_and(|at| at >= sentences) {
            return refuse(format!("`question_index` must be below {sentences}."));
        }
        for (name, table) in [
            ("drop", &self.drop),
            ("only", &self.only),
            ("without", &self.without),
            ("shares", &self.shares),
        ] {
            let fits = table.len() == targets && table.iter().all(|row| row.len() == sentences);
            if !table.is_empty() && !fits {
                return refuse(format!(
                    "`{name}` must have {targets} rows of {sentences} numbers: a row for each \
                     response sentence, and a number for each prompt sentence."
                ));
            }
        }
        if !self.shares.iter().flatten().all(|share| (0.0..=1.0).contains(share)) {
            return refuse("Each of `shares` must be from 0 to 1.".into());
        }
        if self.uncaused.iter().any(|&at| at >= targets) {
            return refuse(format!("Each of `uncaused` must be below {targets}."));
        }
        if self.only.len() != self.without.len() {
            return refuse("Give both `only` and `without`, or neither.".into());
        }
        if self.action_labels.iter().any(|it| {
            it.target > usize::from(u16::MAX) || it.sources.iter().any(|&at| at >= sentences)
        }) {
            return refuse(format!(
                "Each of `action_labels` must name a tool call, and `sources` below {sentences}."
            ));
        }
        let is_candidate = |&at: &usize| can_be_source[at] && self.question_index != Some(at);
        for (at, Citation { target, sources }) in self.citations.iter().flatten().enumerate() {
            let fault = if *target >= targets {
                format!("`target` must be below {targets}")
            } else if sources.iter().any(|&source| source >= sentences) {
                format!("`sources` must be below {sentences}")
            } else if !sources.iter().any(is_candidate) {
                "`sources` must name a sentence that is neither blank nor the question".into()
            } else {
                continue;
            };
            return refuse(format!("In `labels[{at}]`, {fault}."));
        }
        Ok(())
    }
}
