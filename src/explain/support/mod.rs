//! Whether the candidates bear a sentence out. That is another question than what caused it.

mod argument;
mod case;
mod facts;
mod origins;
mod premise;
mod signals;
mod sources;

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::reply::{Support, SupportVerdict};
use crate::{
    model::{EncodedSentence, Entailer, Key, Model, Supporter},
    text::{Sentence, grams::grams, is_filler},
    warning::{Warning, WarningCode},
};
pub use argument::needs_attention;
use case::Case;
pub use case::Evidence;
pub use facts::Facts;
use origins::Origin;
use signals::{SIGNALS, Signal};

const MOST_EVIDENCE: usize = 3;
/// The same digits in another unit are wrong, however alike the two sentences read.
const MOST_IN_ANOTHER_UNIT: f32 = 0.2;
/// What a source says word for word is supported, whatever the entailer makes of its neighbours.
const LEAST_WHEN_QUOTED: f32 = 0.9;

/// A sentence of the prompt or of the answer.
pub struct Said<'a> {
    pub number: usize,
    pub sentence: &'a Sentence,
    pub encoded: &'a EncodedSentence,
}

impl<'a> Said<'a> {
    fn text(&self) -> &'a str {
        &self.sentence.text
    }
}

pub struct Judge {
    model: Arc<Model>,
    signals: Vec<Signal>,
    entailer: Option<Arc<Entailer>>,
}

impl Judge {
    /// Blocks while the entailer loads, if this is its first use.
    pub fn new(model: Arc<Model>) -> Result<Self> {
        let supporter = supporter(&model)?;
        let (signals, entailer) = (signals::named(&supporter.signals)?, supporter.entailer.get());
        Ok(Self { model, signals, entailer })
    }

    pub fn warning(&self) -> Option<Warning> {
        let message = "The entailment model could not be loaded, so support is judged by words and \
            values alone, and less well. The server's log says why.";
        self.entailer.is_none().then(|| Warning::new(WarningCode::SupportLimited, message))
    }

    pub fn support(&self, said: &Said, evidence: &Evidence) -> Result<Support> {
        let supporter = supporter(&self.model)?;
        let is_argument = said.encoded.cues.placement.is_argument;
        if is_argument && let Some(support) = argument::judge(said.text(), &evidence.sources) {
            return Ok(support);
        }
        let text = said.text();
        let asserts = is_a_field(text) && !is_argument;
        if !asserts && (is_filler(text) || !supporter.is_claim(text, said.encoded)) {
            return Ok(Support::NOT_A_CLAIM);
        }
        let Some(case) = evidence.case(said) else {
            return Ok(Support {
                verdict: SupportVerdict::Unsupported,
                score: 0.0,
                evidence: Vec::new(),
            });
        };
        let [premise, claim] = case.texts();
        let entailment = self.entailer.as_ref().map(|it| it.judge(&premise, &claim)).transpose()?;
        let signals = Vec::from_iter(self.signals.iter().map(|signal| signal(&case)));
        Ok(verdict(&case, supporter.chances(&signals, entailment)))
    }
}

/// A field of an answer in JSON asserts its value, whatever its words.
fn is_a_field(text: &str) -> bool {
    text.starts_with(['"', '{']) && text.contains("\":")
}

fn supporter(model: &Model) -> Result<&Supporter> {
    model.supporter.as_ref().context("this model has no weights for support")
}

fn verdict(case: &Case, [supported, contradicted, unsupported]: [f32; 3]) -> Support {
    let is_in_another_unit = case.has(Origin::InAnotherUnit);
    let score = if is_in_another_unit {
        supported.min(MOST_IN_ANOTHER_UNIT)
    } else if case.is_quoted() {
        supported.max(LEAST_WHEN_QUOTED)
    } else {
        supported
    };
    let may_be_a_sum = case.has(Origin::Derived) && !case.has(Origin::Replaced);
    let (verdict, sentences) = if score >= 0.5 {
        (SupportVerdict::Supported, MOST_EVIDENCE)
    } else if (is_in_another_unit && unsupported < 0.5)
        || (contradicted > unsupported && !may_be_a_sum)
    {
        (SupportVerdict::Contradicted, MOST_EVIDENCE)
    } else {
        (SupportVerdict::Unsupported, 0)
    };
    let mut evidence = Vec::new();
    for pick in case.premise.picks.iter().take(sentences) {
        if !evidence.contains(&pick.number) {
            evidence.push(pick.number);
        }
    }
    Support { verdict, score, evidence }
}

/// What the classifiers and the entailer are given for a sentence, for models/support to learn from.
pub fn inputs(said: &Said, evidence: &Evidence) -> Value {
    let case = evidence.case(said);
    let signals = |case: &Case| {
        Map::from_iter(SIGNALS.iter().map(|(name, it)| (name.to_string(), json!(it(case)))))
    };
    json!({
        "start": said.sentence.offsets.start,
        "end": said.sentence.offsets.end,
        "grams": grams(said.text()),
        "vector": *said.encoded.vector,
        "texts": case.as_ref().map(Case::texts),
        "signals": case.as_ref().map(signals),
    })
}

/// The share of a sentence's words, by rarity, that pass the test.
fn held(sentence: &EncodedSentence, test: impl Fn(Key) -> bool) -> f32 {
    sentence.words.terms.iter().filter(|it| test(it.key)).map(|it| it.rarity).sum::<f32>()
        / sentence.words.mass
}
