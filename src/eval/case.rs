//! One pair to measure, with whatever is known of its true sources.

use serde::Deserialize;
use serde_json::Value;

use super::{
    adapter::{Logged, Random, is_held_out, random},
    ranking::ranked,
};
use crate::{
    problem::{Problem, parse_object},
    text::{Offsets, Prompt, Sentence, Text, is_filler},
};

/// A sentence is a cause if its removal loses at least this much log-probability.
pub const LEAST_DROP: f32 = 1.0;

/// [response sentence][prompt sentence], or empty if it was not measured.
type Table = Vec<Vec<f32>>;

#[derive(Debug)]
pub struct Case {
    /// The stored pair, which the LLM's replies are kept with. 0 for a file's.
    pub(super) id: i64,
    pub(super) prompt: Prompt,
    pub(super) response: Text,
    pub(super) sentences: Vec<Sentence>,
    pub(super) targets: Vec<String>,
    /// Read as context, but no candidate: people label what supports a sentence, never the question.
    question: Option<usize>,
    /// Pairs that share one, such as questions on one passage, are resampled together.
    pub(super) group: Option<String>,
    pub(super) labels: Vec<Label>,
    pub(super) drop: Table,
    /// Sufficiency and comprehensiveness of each prompt sentence by itself.
    pub(super) only: Table,
    pub(super) without: Table,
    pub(super) held_out: bool,
    pub(super) digest: [u8; 32],
}

#[derive(Debug, Deserialize)]
pub struct Label {
    pub target: usize,
    pub sources: Vec<usize>,
}

#[derive(Deserialize)]
struct Known {
    question_index: Option<usize>,
    group: Option<Value>,
    labels: Option<Vec<Label>>,
    only: Option<Table>,
    without: Option<Table>,
}

impl Case {
    /// A pair in any form that a dataset takes.
    pub fn parse(json: &str) -> Result<Self, Problem> {
        let (pair, known): (_, Known) = (Logged::parse(json)?, parse_object(json.as_bytes())?);
        let held_out = is_held_out(&pair);
        let response = pair.response.ok_or_else(|| Problem::invalid("`response` is missing."))?;
        let derive_labels = known.labels.is_none();
        let mut case = Self {
            id: 0,
            digest: pair.prompt.digest(),
            sentences: pair.prompt.sentences(Offsets::Bytes),
            targets: response.sentences().into_iter().map(|sentence| sentence.text).collect(),
            prompt: pair.prompt,
            response,
            question: known.question_index,
            group: known.group.map(|group| group.to_string()),
            labels: known.labels.unwrap_or_default(),
            drop: pair.drop,
            only: known.only.unwrap_or_default(),
            without: known.without.unwrap_or_default(),
            held_out,
        };
        case.check().map_err(Problem::invalid)?;
        if derive_labels {
            case.labels = case.labels_from_drops();
        }
        Ok(case)
    }

    pub fn stored_as(self, id: i64) -> Self {
        Self { id, ..self }
    }

    fn check(&self) -> Result<(), String> {
        let (targets, sentences) = (self.targets.len(), self.sentences.len());
        if self.question.is_some_and(|at| at >= sentences) {
            return Err(format!("`question_index` must be below {sentences}."));
        }
        for (name, table) in
            [("drop", &self.drop), ("only", &self.only), ("without", &self.without)]
        {
            let fits = table.len() == targets && table.iter().all(|row| row.len() == sentences);
            if !table.is_empty() && !fits {
                return Err(format!("`{name}` must have {targets} rows of {sentences} numbers."));
            }
        }
        if self.only.len() != self.without.len() {
            return Err("Give both `only` and `without`, or neither.".into());
        }
        let candidates = self.candidates();
        for (at, Label { target, sources }) in self.labels.iter().enumerate() {
            let fault = match () {
                () if *target >= targets => format!("`target` must be below {targets}"),
                () if sources.iter().any(|&source| source >= sentences) => {
                    format!("`sources` must be below {sentences}")
                }
                () if !sources.iter().any(|source| candidates.contains(source)) => {
                    "`sources` must name a sentence that is neither blank nor the question".into()
                }
                () => continue,
            };
            return Err(format!("In `labels[{at}]`, {fault}."));
        }
        Ok(())
    }

    fn labels_from_drops(&self) -> Vec<Label> {
        let candidates = self.candidates();
        let label = |(target, drops): (usize, &Vec<f32>)| {
            let source = ranked(drops).into_iter().find(|at| candidates.contains(at))?;
            (drops[source] >= LEAST_DROP).then(|| Label { target, sources: vec![source] })
        };
        self.drop.iter().enumerate().filter_map(label).collect()
    }

    fn matching(&self, wanted: impl Fn(usize, &Sentence) -> bool) -> Vec<usize> {
        (0..self.sentences.len()).filter(|&at| wanted(at, &self.sentences[at])).collect()
    }

    pub(super) fn visible(&self) -> Vec<usize> {
        self.matching(|_, sentence| !sentence.is_blank())
    }

    /// The sentences that a label may name.
    pub(super) fn candidates(&self) -> Vec<usize> {
        self.matching(|at, sentence| !sentence.is_blank() && self.question != Some(at))
    }

    /// The sentences that can be taken out of the prompt, the question among them.
    pub(super) fn causes(&self) -> Vec<usize> {
        self.matching(|_, sentence| sentence.can_be_removed())
    }

    pub(super) fn prompt_texts(&self, wanted: &[usize]) -> Vec<&str> {
        wanted.iter().map(|&at| self.sentences[at].text.as_str()).collect()
    }

    pub(super) fn target_texts(&self) -> Vec<&str> {
        self.targets.iter().map(String::as_str).collect()
    }

    /// The response sentences that say something.
    pub(super) fn substantive(&self) -> Vec<usize> {
        (0..self.targets.len()).filter(|&at| !is_filler(&self.targets[at])).collect()
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.sentences.iter().map(|sentence| sentence.text.as_str()).chain(self.target_texts())
    }

    /// Depends on the prompt alone, so a pair draws the same masks in any set and its cached
    /// replies serve again.
    pub(super) fn random(&self, purpose: &str) -> Random {
        let seed = self.digest.iter().take(8).fold(0, |seed, &byte| seed << 8 | u64::from(byte));
        random(seed, purpose, 0)
    }
}

#[cfg(test)]
mod tests {
    use super::Case;

    fn parse(fields: &str) -> Result<Case, String> {
        Case::parse(&format!(r#"{{"prompt": ["a", " ", "b"], "response": ["c", "d"], {fields}}}"#))
            .map_err(|problem| problem.detail)
    }

    #[test]
    fn without_labels_the_largest_drop_is_one_if_it_is_large_enough() {
        let labels = parse(r#""drop": [[0.2, 0, 0.9], [1.5, 9, 2]]"#).unwrap().labels;
        assert_eq!((labels.len(), labels[0].target, &labels[0].sources[..]), (1, 1, &[2][..]));
    }

    #[test]
    fn what_does_not_fit_the_pair_is_refused_by_name() {
        for (fields, cause) in [
            (r#""question_index": 3"#, "`question_index` must be below 3"),
            (r#""only": [[1, 2, 3]]"#, "`only` must have 2 rows of 3"),
            (r#""only": [[1, 2, 3], [1, 2, 3]]"#, "both `only` and `without`"),
            (r#""labels": [{"target": 2, "sources": [0]}]"#, "`target` must be below 2"),
            (r#""labels": [{"target": 0, "sources": [1]}]"#, "neither blank nor the question"),
        ] {
            assert!(parse(fields).unwrap_err().contains(cause), "{fields}");
        }
    }
}
