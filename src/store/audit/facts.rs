//! What aggregates need of an explanation. It is worked out once, and stored in the record's own
//! row, so that storing touches no shared counter and deleting a record leaves nothing behind.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::{
    explain::{ExplainedTurn, Explanation, SentenceSpan, Support},
    text::split::is_visible,
};

/// A stored [`Usage`]: its key, selected, its source, and its score in 65,535ths, big-endian.
const USAGE_BYTES: usize = 12;

/// A selection with less confidence is a guess, and must not make an idle sentence look used.
const LEAST_CONFIDENCE: f32 = 0.25;

/// A record of a longer prompt keeps no score below the next, which aggregates then count as 0.
const LONGEST_WHOLE: usize = 64;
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

    /// The bytes that a record holds if it selected this sentence, in this part of its prompt.
    pub fn when_selected(self, source: Option<Source>) -> Vec<u8> {
        self.0.to_be_bytes().into_iter().chain([1]).chain(source.map(|it| it as u8)).collect()
    }

    pub fn stored(self) -> i64 {
        self.0 as i64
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

pub struct Packed {
    pub bytes: Vec<u8>,
    /// It has only the sentences that mattered. The rest are known from their pieces.
    pub is_partial: bool,
}

/// One [`Usage`] for each distinct sentence. With `restricted` candidates, those that could not
/// be named are left out, or they would pass for unused.
pub fn pack(prompt: &[SentenceSpan], turn: &ExplainedTurn, restricted: bool) -> Packed {
    let explained = turn.attributions.iter().filter(|it| !it.filler);
    let of_sentences = explained.map(|it| (&it.scores, &it.selected, it.confidence));
    let of_actions = turn.actions.iter().map(|it| (&it.scores, &it.selected, it.confidence));
    let all = Vec::from_iter(of_sentences.chain(of_actions));
    let count = all.len();
    let mut totals = vec![(0.0, false); prompt.len()];
    for (scores, selected, confidence) in all {
        let scores = scores.iter().flatten();
        totals.iter_mut().zip(scores).for_each(|(total, score)| total.0 += score / count as f32);
        selected.iter().for_each(|&at| totals[at].1 |= confidence >= LEAST_CONFIDENCE);
    }
    let is_partial = count > 0 && !restricted && prompt.len() > LONGEST_WHOLE;
    let mut usages = BTreeMap::new();
    for (sentence, (score, selected)) in prompt.iter().zip(totals) {
        let text = sentence.text.as_deref().unwrap_or_default();
        let is_left_out = (restricted || is_partial) && score == 0.0 && !selected;
        if count > 0 && !is_left_out && is_visible(text) {
            let key = SentenceKey::of(text);
            let source = Source::of(sentence) as u8;
            let usage = usages.entry(key).or_insert(Usage { key, selected, source, score: 0.0 });
            usage.selected |= selected;
            usage.score += score;
        }
    }
    usages.retain(|_, it| !is_partial || it.selected || it.score >= LEAST_NOTABLE);
    Packed { bytes: usages.into_values().flat_map(Usage::bytes).collect(), is_partial }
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

/// Usages with no scores.
pub fn sent(sentences: &[SentenceSpan]) -> Vec<u8> {
    let usages = sentences.iter().filter_map(|sentence| {
        let key = SentenceKey::of(sentence.text.as_deref().filter(|it| is_visible(it))?);
        Some(Usage { key, selected: false, source: Source::of(sentence) as u8, score: 0.0 })
    });
    usages.flat_map(Usage::bytes).collect()
}

/// A record's own usages and, once each, those of `sent` that it left out.
pub fn usages<'a>(own: &'a [u8], sent: &'a [u8]) -> impl Iterator<Item = Usage> + 'a {
    let mut seen: HashSet<_> =
        unpack(if sent.is_empty() { &[] } else { own }).map(|it| it.key).collect();
    unpack(own).chain(unpack(sent).filter(move |it| seen.insert(it.key)))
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

/// Stands for a claim with its verdict. `response` is what `target` numbers.
pub fn claim_key(response: &[SentenceSpan], target: &[usize], support: &Support) -> SentenceKey {
    let said = Vec::from_iter(target.iter().filter_map(|&at| response.get(at)));
    let tool = said.first().and_then(|it| it.place.tool.as_deref()).unwrap_or_default();
    let texts = Vec::from_iter(said.iter().filter_map(|it| it.text.as_deref()));
    SentenceKey::of(&format!("{} {tool}: {}", support.verdict.name(), texts.join(" ")))
}

/// Each target's verdict, where that was asked for.
pub fn supports(explanation: &Explanation) -> impl Iterator<Item = (&[usize], &Support)> {
    explanation.attributions.iter().filter_map(|it| Some((&it.target[..], it.support.as_ref()?)))
}
