//! A training pair as text, already in sentences.

use serde::Serialize;

use super::Logged;
use crate::{
    problem::Problem,
    text::{Offsets, Sentence, Text, prompt_digest},
};

/// No job trains on this share of prompts. They are kept to judge what the jobs make.
const GATE_SHARE: f64 = 0.2;

/// Without groundings, it serialises to a line that [`Pair::parse`] reads back unchanged.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Pair {
    pub prompt: Vec<String>,
    pub response: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub human_responses: Vec<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_responses: Vec<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sampled_responses: Vec<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drop: Vec<Vec<f32>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groundings: Vec<Grounded>,
}

/// The whole sentences that the LLM replied when some prompt sentences were removed.
#[derive(Clone, Debug, Serialize)]
pub struct Grounded {
    /// In ascending order.
    pub removed: Vec<usize>,
    pub reply: Vec<String>,
    /// The reply went on beyond these sentences.
    pub cut: bool,
}

impl Pair {
    pub fn parse(json: &str) -> Result<Self, Problem> {
        Self::new(&Logged::parse(json)?, Vec::new())
    }

    /// Blank units are left out, so `groundings` must number the prompt's sentences without them.
    pub fn new(logged: &Logged, groundings: Vec<Grounded>) -> Result<Self, Problem> {
        let prompt = logged.prompt.sentences(Offsets::Bytes);
        let response = logged
            .response
            .as_ref()
            .ok_or_else(|| Problem::invalid("`response` is missing."))?
            .sentences();
        let (rows, columns) = (response.len(), prompt.len());
        let fits = logged.drop.len() == rows && logged.drop.iter().all(|row| row.len() == columns);
        if !logged.drop.is_empty() && !fits {
            return Err(Problem::invalid(format!(
                "`drop` must have {rows} rows of {columns} numbers: a row for each response \
                 sentence, and a number for each prompt sentence."
            )));
        }
        let alternatives = |texts: &[Text]| {
            let split = texts.iter().map(|text| visible_texts(&text.sentences()));
            split.filter(|sentences| !sentences.is_empty()).collect()
        };
        Ok(Self {
            prompt: visible_texts(&prompt),
            response: visible_texts(&response),
            human_responses: alternatives(&logged.human_responses),
            other_responses: alternatives(&logged.other_responses),
            sampled_responses: alternatives(&logged.sampled_responses),
            drop: visible(&logged.drop, &response)
                .into_iter()
                .map(|row| visible(row.clone(), &prompt))
                .collect(),
            groundings,
        })
    }

    pub fn prompt_hash(&self) -> u64 {
        let digest = prompt_digest(self.prompt.iter().map(String::as_str));
        digest.iter().take(8).fold(0, |hash, &byte| hash << 8 | u64::from(byte))
    }

    /// The validation split takes the lowest hashes.
    pub fn is_held_out(&self, share: f64) -> bool {
        (self.prompt_hash() as f64) < share * u64::MAX as f64
    }

    /// The gate takes the highest.
    pub fn is_for_the_gate(&self) -> bool {
        !self.is_held_out(1.0 - GATE_SHARE)
    }

    pub fn sentences(&self) -> impl Iterator<Item = &str> {
        let alternatives =
            self.human_responses.iter().chain(&self.other_responses).chain(&self.sampled_responses);
        let replies = self.groundings.iter().map(|grounded| &grounded.reply);
        [&self.prompt, &self.response]
            .into_iter()
            .chain(alternatives)
            .chain(replies)
            .flatten()
            .map(String::as_str)
    }
}

fn visible<T>(values: impl IntoIterator<Item = T>, sentences: &[Sentence]) -> Vec<T> {
    let kept = values.into_iter().zip(sentences).filter(|(_, sentence)| !sentence.is_blank());
    kept.map(|(value, _)| value).collect()
}

fn visible_texts(sentences: &[Sentence]) -> Vec<String> {
    visible(sentences.iter().map(|sentence| sentence.text.clone()), sentences)
}

#[cfg(test)]
mod tests {
    use super::Pair;

    #[test]
    fn a_prompt_has_one_hash_in_every_form() {
        let hash = |json| Pair::parse(json).unwrap().prompt_hash();
        let plain = hash(r#"{"prompt": "Fire it.\nWait.", "response": "Done."}"#);
        assert_eq!(plain, hash(r#"{"prompt": ["Fire it. Wait."], "response": "No."}"#));
        assert_eq!(
            plain,
            hash(
                r#"{"messages": [{"role": "user", "content": "Fire it. Wait."}], "response": "A"}"#
            )
        );
        assert_ne!(plain, hash(r#"{"prompt": "Fire it.", "response": "Done."}"#));
    }

    #[test]
    fn blank_units_leave_with_their_drops() {
        let json =
            r#"{"prompt": ["a", " ", "b"], "response": ["", "c"], "drop": [[1,2,3], [4,5,6]]}"#;
        assert_eq!(Pair::parse(json).unwrap().drop, [[4.0, 6.0]]);
    }

    #[test]
    fn drops_of_the_wrong_shape_are_refused() {
        let problem =
            Pair::parse(r#"{"prompt": ["a", "b"], "response": "c", "drop": [[1]]}"#).unwrap_err();
        assert!(problem.detail.contains("1 rows of 2 numbers"), "{problem}");
    }
}
