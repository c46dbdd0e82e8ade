//! Whether the candidates bear a sentence out. That is another question than what caused it.

mod argument;
mod conflict;
mod facts;

use std::{collections::HashSet, sync::LazyLock};

use super::reply::{Support, SupportVerdict};
use crate::model::{EncodedSentence, Key, Role};
pub use facts::Facts;

pub const SIGNALS: usize = 20;
const MOST_EVIDENCE: usize = 3;
/// A further sentence is evidence if it holds this much more of the claim.
const LEAST_GAIN: f32 = 0.08;
const MOST_WHEN_CONTRADICTED: f32 = 0.2;
/// No labels judge arguments, so this is not fitted.
const WHEN_QUOTED: f32 = 0.9;

/// A logistic model's, from models/refine/support.py.
static WEIGHTS: LazyLock<[f32; SIGNALS]> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../models/support.json")).expect("a test reads it")
});

/// A sentence of the prompt or of the answer.
pub struct Claim<'a> {
    pub number: usize,
    pub text: &'a str,
    pub encoded: &'a EncodedSentence,
}

pub struct Judge<'a> {
    sources: Vec<(Claim<'a>, Facts)>,
    claims: Vec<Claim<'a>>,
    words: HashSet<Key>,
    bigrams: HashSet<Key>,
    trigrams: HashSet<u32>,
    numbers: HashSet<String>,
    /// How much of the whole answer's words the sources hold. Inventions come in company.
    coverage: f32,
}

impl<'a> Judge<'a> {
    /// What the assistant said earlier is no evidence, unless nothing else is a candidate.
    pub fn new(mut candidates: Vec<Claim<'a>>, claims: Vec<Claim<'a>>) -> Self {
        let is_own = |it: &Claim| it.encoded.cues.placement.role == Role::Assistant;
        if !candidates.iter().all(is_own) {
            candidates.retain(|it| !is_own(it));
        }
        let all = || candidates.iter().map(|it| it.encoded);
        let words: HashSet<Key> = all().flat_map(|it| &it.words.terms).map(|it| it.key).collect();
        let bigrams = all().flat_map(|it| &it.bigrams.terms).map(|it| it.key).collect();
        let trigrams = all().flat_map(|it| &it.cues.trigrams).copied().collect();
        let coverage =
            claims.iter().map(|it| held(it.encoded, |key| words.contains(&key))).sum::<f32>()
                / claims.len().max(1) as f32;
        let sources = Vec::from_iter(candidates.into_iter().map(|it| {
            let facts = Facts::stated_by(it.text);
            (it, facts)
        }));
        let numbers = sources.iter().flat_map(|(_, facts)| facts.numbers.clone()).collect();
        Self { sources, claims, words, bigrams, trigrams, numbers, coverage }
    }

    pub fn support(&self, claim: usize) -> Support {
        let (signals, mut evidence, is_contradicted) = self.weigh(claim);
        let claim = &self.claims[claim];
        let logit: f32 = WEIGHTS.iter().zip(signals).map(|(weight, signal)| weight * signal).sum();
        let score = if evidence.is_empty() { 0.0 } else { 1.0 / (1.0 + (-logit).exp()) };
        let (verdict, score, sentences) = if let Some(holders) = self.quoted_from(claim) {
            evidence = holders;
            (SupportVerdict::Supported, score.max(WHEN_QUOTED), MOST_EVIDENCE)
        } else if is_contradicted && self.only_shares_a_field(claim, evidence[0]) {
            (SupportVerdict::Unsupported, score.min(MOST_WHEN_CONTRADICTED), 0)
        } else if is_contradicted {
            (SupportVerdict::Contradicted, score.min(MOST_WHEN_CONTRADICTED), 1)
        } else if score >= 0.5 {
            (SupportVerdict::Supported, score, MOST_EVIDENCE)
        } else {
            (SupportVerdict::Unsupported, score, 0)
        };
        evidence.truncate(sentences);
        Support { verdict, score, evidence }
    }

    /// A new payment's `date` does not contradict an old one's, in a tool's list of them.
    fn only_shares_a_field(&self, claim: &Claim, source: usize) -> bool {
        let is_result = |it: &Claim| it.encoded.cues.placement.role == Role::Tool;
        claim.encoded.cues.placement.is_argument
            && self.sources.iter().any(|(it, _)| it.number == source && is_result(it))
    }

    fn quoted_from(&self, claim: &Claim) -> Option<Vec<usize>> {
        let sources = self.sources.iter().map(|(source, _)| source);
        let is_argument = claim.encoded.cues.placement.is_argument;
        is_argument.then(|| argument::quoted_from(claim.text, sources))?
    }

    /// The signals, the sentences that come nearest to saying it, and whether the first contradicts it.
    pub fn weigh(&self, claim: usize) -> ([f32; SIGNALS], Vec<usize>, bool) {
        let claim = &self.claims[claim];
        let said = claim.encoded;
        let facts = Facts::stated_by(claim.text);
        let evidence = self.evidence(said);
        let Some(&(best, best_facts)) = evidence.first() else {
            return ([0.0; SIGNALS], Vec::new(), false);
        };
        let in_evidence = |key| evidence.iter().any(|(it, _)| has(it.encoded, key));
        let missing = said.words.terms.iter().filter(|it| !self.words.contains(&it.key));
        let share = |count: usize, of: usize| count as f32 / of.max(1) as f32;
        let some = |count: usize| count.min(3) as f32 / 3.0;
        let conflict = conflict::find(said, &facts, best.encoded, best_facts)
            .filter(|it| it.stands(&evidence));
        let coverage = held(said, |key| self.words.contains(&key));
        let signals = [
            1.0,
            coverage,
            coverage * coverage,
            held(said, in_evidence),
            held(said, |key| has(best.encoded, key)),
            share(
                said.bigrams.terms.iter().filter(|it| self.bigrams.contains(&it.key)).count(),
                said.bigrams.terms.len(),
            ),
            share(
                said.cues.trigrams.iter().filter(|it| self.trigrams.contains(it)).count(),
                said.cues.trigrams.len(),
            ),
            self.sources.iter().map(|(it, _)| it.encoded.cosine(said)).fold(0.0, f32::max),
            best.encoded.cosine(said),
            missing.map(|it| it.rarity).sum::<f32>().ln_1p() / 2.0,
            some(facts.numbers.iter().filter(|it| !self.numbers.contains(*it)).count()),
            some(
                facts
                    .numbers
                    .iter()
                    .filter(|it| !evidence.iter().any(|(_, facts)| facts.numbers.contains(it)))
                    .count(),
            ),
            some(
                facts
                    .names
                    .iter()
                    .chain(&facts.dates)
                    .filter(|it| !self.words.contains(it))
                    .count(),
            ),
            some(facts.names.iter().chain(&facts.dates).filter(|it| !in_evidence(**it)).count()),
            (facts.is_negated && evidence.iter().all(|(_, facts)| !facts.is_negated)).into(),
            conflict.is_some().into(),
            said.length.ln_1p() / 4.0,
            self.coverage,
            some(evidence.len() - 1),
            (claim.number == 0).into(),
        ];
        (signals, evidence.iter().map(|(it, _)| it.number).collect(), conflict.is_some())
    }

    /// The likest sentence, and then those that hold most of what it lacks.
    fn evidence(&self, said: &EncodedSentence) -> Vec<(&Claim<'a>, &Facts)> {
        let mut chosen: Vec<(&Claim, &Facts)> = Vec::new();
        while chosen.len() < MOST_EVIDENCE {
            let gain = |source: &Claim| {
                let new = held(said, |key| {
                    has(source.encoded, key) && !chosen.iter().any(|(it, _)| has(it.encoded, key))
                });
                // A question names the subject, and asserts nothing.
                let likeness =
                    source.encoded.cosine(said) / 2.0 - f32::from(source.encoded.question) / 2.0;
                if chosen.is_empty() { new + likeness } else { new }
            };
            let best = self
                .sources
                .iter()
                .map(|(it, facts)| (gain(it), (it, facts)))
                .reduce(|a, b| if b.0 > a.0 { b } else { a });
            match best {
                Some((gain, source)) if chosen.is_empty() || gain >= LEAST_GAIN => {
                    chosen.push(source)
                }
                _ => break,
            }
        }
        chosen
    }
}

fn has(sentence: &EncodedSentence, key: Key) -> bool {
    sentence.words.terms.binary_search_by_key(&key, |it| it.key).is_ok()
}

/// The share of a sentence's words, by rarity, that pass the test.
fn held(sentence: &EncodedSentence, test: impl Fn(Key) -> bool) -> f32 {
    sentence.words.terms.iter().filter(|it| test(it.key)).map(|it| it.rarity).sum::<f32>()
        / sentence.words.mass
}
