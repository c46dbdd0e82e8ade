//! What aggregates need of an explanation. It is worked out once, and stored in the record's own
//! row, so that storing touches no shared counter and deleting a record leaves nothing behind.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::{
    explain::{Explanation, SentenceSpan, Support},
    text::split::is_visible,
};

/// A stored [`Usage`]: its key, selected, its source, and its score in 65,535ths, big-endian.
const USAGE_BYTES: usize = 12;

/// A selection with less confidence is a guess, and must not make an idle sentence look used.
const LEAST_CONFIDENCE: f32 = 0.25;

/// A turn of a trace keeps no score below this, which aggregates then count as 0.
const LEAST_NOTABLE: f32 = 0.001;

/// Stands for a prompt sentence, however its white space falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct SentenceKey(u64);

/// Where in a prompt a sentence is. A plain prompt counts as `user`, and `developer` as `system`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    // The numbers are stored.
    User = 0,
    System = 1,
    Assistant = 2,
    Tool = 3,
    Document = 4,
    ToolDefinition = 5,
}

/// What one record made of one prompt sentence.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub key: SentenceKey,
    pub selected: bool,
    pub source: u8,
    /// Its mean over the targets that are not fillers.
    pub score: f32,
}

impl SentenceKey {
    pub fn of(text: &str) -> Self {
        let digest = Sha256::digest(Vec::from_iter(text.split_whitespace()).join(" "));
        Self(digest.iter().take(8).fold(0, |key, &byte| key << 8 | u64::from(byte)))
    }

    /// The bytes that a record holds if it selected this sentence.
    pub fn when_selected(self) -> Vec<u8> {
        [&self.0.to_be_bytes()[..], &[1]].concat()
    }
}

impl From<SentenceKey> for String {
    fn from(key: SentenceKey) -> Self {
        format!("{:016x}", key.0)
    }
}

impl TryFrom<String> for SentenceKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self).map_err(|_| "expected a `key` from an aggregate")
    }
}

impl Source {
    pub fn of(sentence: &SentenceSpan) -> Self {
        match sentence.place.usual_role() {
            _ if sentence.place.document.is_some() => Self::Document,
            "system" => Self::System,
            "assistant" => Self::Assistant,
            "tool" => Self::Tool,
            "tool_definition" => Self::ToolDefinition,
            _ => Self::User,
        }
    }
}

/// For each target that is not a filler: its sentences, scores, selection and confidence.
fn targets(explanation: &Explanation) -> impl Iterator<Item = (&[usize], &[f32], &[usize], f32)> {
    explanation.attributions.iter().filter(|it| !it.filler).filter_map(|it| {
        Some((&it.target[..], it.scores.as_deref()?, &it.selected[..], it.confidence))
    })
}

/// One [`Usage`] for each distinct sentence. With `restricted` candidates, those that could not
/// be named are left out, or they would pass for unused.
pub fn pack(explanation: &Explanation, restricted: bool) -> Vec<u8> {
    let of_actions = explanation
        .actions
        .iter()
        .filter_map(|it| Some((it.scores.as_deref()?, &it.selected[..], it.confidence)));
    let of_sentences = targets(explanation)
        .map(|(_, scores, selected, confidence)| (scores, selected, confidence));
    let all = Vec::from_iter(of_sentences.chain(of_actions));
    let count = all.len();
    let sentences = &explanation.prompt_sentences;
    let mut totals = vec![(0.0, false); sentences.len()];
    for (scores, selected, confidence) in all {
        totals.iter_mut().zip(scores).for_each(|(total, score)| total.0 += score / count as f32);
        selected.iter().for_each(|&at| totals[at].1 |= confidence >= LEAST_CONFIDENCE);
    }
    let mut usages = BTreeMap::new();
    for (sentence, (score, selected)) in sentences.iter().zip(totals) {
        let text = sentence.text.as_deref().unwrap_or_default();
        if count > 0 && is_visible(text) && !(restricted && score == 0.0) {
            let key = SentenceKey::of(text);
            let source = Source::of(sentence) as u8;
            let usage = usages.entry(key).or_insert(Usage { key, selected, source, score: 0.0 });
            usage.selected |= selected;
            usage.score += score;
        }
    }
    usages.into_values().flat_map(Usage::bytes).collect()
}

impl Usage {
    fn bytes(self) -> impl Iterator<Item = u8> {
        let score = (self.score * f32::from(u16::MAX)).round() as u16;
        self.key
            .0
            .to_be_bytes()
            .into_iter()
            .chain([self.selected.into(), self.source])
            .chain(score.to_be_bytes())
    }
}

/// What a turn of a trace keeps of its usages. The rest are known from [`Sent`].
pub fn notable(packed: &[u8]) -> Vec<u8> {
    unpack(packed)
        .filter(|it| it.selected || it.score >= LEAST_NOTABLE)
        .flat_map(Usage::bytes)
        .collect()
}

/// A conversation's distinct sentences in order, so that each turn's are the first so many bytes.
#[derive(Default)]
pub struct Sent {
    sentences: usize,
    keys: HashSet<SentenceKey>,
    bytes: Vec<u8>,
}

impl Sent {
    /// Takes a longer prompt each time, and returns its length in bytes.
    pub fn extend_to(&mut self, prompt: &[SentenceSpan]) -> usize {
        for sentence in prompt.iter().skip(self.sentences) {
            let text = sentence.text.as_deref().unwrap_or_default();
            let key = SentenceKey::of(text);
            if is_visible(text) && self.keys.insert(key) {
                self.bytes.extend(
                    Usage { key, selected: false, source: Source::of(sentence) as u8, score: 0.0 }
                        .bytes(),
                );
            }
        }
        self.sentences = prompt.len();
        self.bytes.len()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// A record's own usages and, for a turn, those of `sent` that it left out.
pub fn usages<'a>(own: &'a [u8], sent: &'a [u8]) -> impl Iterator<Item = Usage> + 'a {
    let kept: HashSet<_> =
        unpack(if sent.is_empty() { &[] } else { own }).map(|it| it.key).collect();
    unpack(own).chain(unpack(sent).filter(move |it| !kept.contains(&it.key)))
}

fn unpack(bytes: &[u8]) -> impl Iterator<Item = Usage> {
    bytes.as_chunks::<USAGE_BYTES>().0.iter().map(|&[key @ .., selected, source, high, low]| {
        Usage {
            key: SentenceKey(u64::from_be_bytes(key)),
            selected: selected == 1,
            source,
            score: f32::from(u16::from_be_bytes([high, low])) / f32::from(u16::MAX),
        }
    })
}

/// Each target's verdict, where that was asked for.
pub fn supports(explanation: &Explanation) -> impl Iterator<Item = (&[usize], &Support)> {
    explanation.attributions.iter().filter_map(|it| Some((&it.target[..], it.support.as_ref()?)))
}
