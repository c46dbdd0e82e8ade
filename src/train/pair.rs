//! A training pair as text, already in sentences.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    problem::{Problem, parse_object},
    text::{Exchange, Message, Offsets, Prompt, Sentence, Text},
};

/// Serialises to a line that [`Pair::parse`] reads back unchanged.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Pair {
    pub prompt: Vec<String>,
    pub response: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub human_responses: Vec<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_responses: Vec<Vec<String>>,
    /// The log-probability that [answer sentence] loses without [prompt sentence].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drop: Vec<Vec<f32>>,
}

/// Logs carry fields of their own, so unknown ones are ignored.
#[derive(Deserialize)]
struct Line {
    #[serde(alias = "prompt_sentences")]
    prompt: Option<Text>,
    messages: Option<Vec<Message>>,
    #[serde(alias = "response_sentences")]
    response: Option<Text>,
    human_responses: Option<Vec<Text>>,
    other_responses: Option<Vec<Text>>,
    drop: Option<Vec<Vec<f32>>>,
}

impl Pair {
    pub fn parse(json: &str) -> Result<Self, Problem> {
        let line: Line = parse_object(json.as_bytes())?;
        let exchange = Exchange::new(Prompt::new(line.prompt, line.messages)?, line.response)?;
        let sentences = exchange.sentences(Offsets::Bytes);
        let drop = line.drop.unwrap_or_default();
        let (rows, columns) = (sentences.response.len(), sentences.prompt.len());
        let fits = drop.len() == rows && drop.iter().all(|row| row.len() == columns);
        if !drop.is_empty() && !fits {
            return Err(Problem::invalid(format!(
                "`drop` must have {rows} rows of {columns} numbers: a row for each response \
                 sentence, and a number for each prompt sentence."
            )));
        }
        let alternatives = |texts: Option<Vec<Text>>| {
            let split = texts.iter().flatten().map(|text| visible_texts(&text.sentences()));
            split.filter(|sentences| !sentences.is_empty()).collect()
        };
        Ok(Self {
            prompt: visible_texts(&sentences.prompt),
            response: visible_texts(&sentences.response),
            human_responses: alternatives(line.human_responses),
            other_responses: alternatives(line.other_responses),
            drop: (visible(drop, &sentences.response).into_iter())
                .map(|row| visible(row, &sentences.prompt))
                .collect(),
        })
    }

    /// The same for one prompt in any form and however it is split, so that it always falls on
    /// the same side of the validation split.
    pub fn prompt_hash(&self) -> u64 {
        let letters: String = self.prompt.iter().flat_map(|text| text.split_whitespace()).collect();
        Sha256::digest(letters).iter().take(8).fold(0, |hash, &byte| hash << 8 | u64::from(byte))
    }

    pub fn is_held_out(&self, share: f64) -> bool {
        (self.prompt_hash() as f64) < share * u64::MAX as f64
    }

    pub fn sentences(&self) -> impl Iterator<Item = &str> {
        let alternatives = self.human_responses.iter().chain(&self.other_responses).flatten();
        self.prompt.iter().chain(&self.response).chain(alternatives).map(String::as_str)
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
