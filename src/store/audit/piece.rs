//! Cuts a record's text where its messages end, so that a later turn is mostly the same pieces.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{facts, row::searchable};
use crate::{chat::Place, explain::SentenceSpan, store::Result};

/// A row costs about this much, so less JSON goes with what follows it.
const SHORTEST: usize = 200;
/// So much JSON ends with any string.
const LONG: usize = 2048;
/// A provider's messages are within a list within its request within ours.
const MESSAGE_DEPTH: usize = 3;
/// Stands in a path for its message's number. No JSON Pointer holds it.
const OWN_NUMBER: &str = "/~#/";

#[derive(Clone)]
pub struct Piece {
    pub digest: [u8; 32],
    pub json: String,
    has_sentences: bool,
}

/// Sentences of one of the caller's strings, each with its start and end. It does not say which
/// message they are in, since that changes when a conversation drops its oldest.
#[derive(Serialize, Deserialize)]
struct Part<Text>(Place, Vec<(usize, usize, Option<Text>)>);

impl Piece {
    fn new(json: String, has_sentences: bool) -> Self {
        let digest = Sha256::new().chain_update([has_sentences.into()]).chain_update(&json);
        Self { digest: digest.finalize().into(), json, has_sentences }
    }

    /// End to end they are the `request`, which is JSON.
    pub fn of_request(request: &str) -> Vec<Self> {
        let mut pieces = Vec::new();
        let (mut start, mut depth) = (0, 0usize);
        let (mut is_in_string, mut is_escaped) = (false, false);
        for (at, byte) in request.bytes().enumerate() {
            let mut least = usize::MAX;
            match byte {
                _ if is_escaped => is_escaped = false,
                b'\\' => is_escaped = true,
                b'"' if is_in_string => (is_in_string, least) = (false, LONG),
                _ if is_in_string => {}
                b'"' => is_in_string = true,
                b'{' | b'[' => depth += 1,
                b']' => depth = depth.saturating_sub(1),
                b'}' => (depth, least) = (depth.saturating_sub(1), SHORTEST),
                _ => {}
            }
            if (depth <= MESSAGE_DEPTH && at - start >= least) || at + 1 == request.len() {
                pieces.push(Self::new(request[start..=at].into(), false));
                start = at + 1;
            }
        }
        pieces
    }

    /// `sentences` are of one message.
    pub fn of_sentences(sentences: &[SentenceSpan]) -> Result<Self> {
        let parts = sentences.chunk_by(|a, b| a.place == b.place).map(|own| {
            let mut place = own[0].place.clone();
            if let Some((path, number)) = place.path.as_mut().zip(place.message.take()) {
                *path = path.replacen(&format!("/{number}/"), OWN_NUMBER, 1);
            }
            Part(place, own.iter().map(|it| (it.start, it.end, it.text.as_deref())).collect())
        });
        Ok(Self::new(serde_json::to_string(&Vec::from_iter(parts))?, true))
    }

    /// What aggregates read of its sentences, and what a search does.
    pub fn derived(&self) -> Result<Option<(Vec<u8>, String)>> {
        if !self.has_sentences {
            return Ok(None);
        }
        let sentences = sentences(&self.json, None, 0)?;
        let texts = Vec::from_iter(sentences.iter().filter_map(|it| it.text.as_deref()));
        Ok(Some((facts::sent(&sentences), searchable(&texts.join(" ")))))
    }
}

/// Those of a piece's `json`, numbered from `first`.
pub fn sentences(json: &str, message: Option<usize>, first: usize) -> Result<Vec<SentenceSpan>> {
    let mut sentences = Vec::new();
    for Part::<String>(mut place, own) in serde_json::from_str::<Vec<_>>(json)? {
        place.message = message;
        if let Some((path, number)) = place.path.as_mut().zip(message) {
            *path = path.replacen(OWN_NUMBER, &format!("/{number}/"), 1);
        }
        for (start, end, text) in own {
            let index = first + sentences.len();
            sentences.push(SentenceSpan { index, text, start, end, place: place.clone() });
        }
    }
    Ok(sentences)
}

/// The sentences of each piece: a message, a document or a tool's definition. One also starts at
/// each of the `edges`, which are ascending.
pub fn runs(sentences: &[SentenceSpan], edges: &[usize]) -> Vec<Range<usize>> {
    let goes_on = |a: &SentenceSpan, b: &SentenceSpan| {
        let (one, other) = (&a.place, &b.place);
        (one.message, &one.role, &one.document) == (other.message, &other.role, &other.document)
            && edges.binary_search(&b.index).is_err()
    };
    sentences.chunk_by(goes_on).map(|it| it[0].index..it[0].index + it.len()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn chat(turns: Range<usize>) -> String {
        let said = |at| format!("Turn {at} has a \"quote\", a \\\\ and a }}. ").repeat(9);
        let messages = turns.map(|at| json!({"role": "user", "content": said(at)}));
        json!({"request": {"messages": Value::from_iter(messages)}, "llm": "é"}).to_string()
    }

    #[test]
    fn a_later_turn_adds_only_its_own_pieces_even_when_the_oldest_are_dropped() {
        let [earlier, later] = [chat(0..20), chat(3..21)].map(|it| Piece::of_request(&it));
        assert_eq!(String::from_iter(later.iter().map(|it| it.json.as_str())), chat(3..21));
        let new = later.iter().filter(|it| earlier.iter().all(|old| old.digest != it.digest));
        assert_eq!(new.count(), 2, "the first, which opens the list, and the last message");
    }
}
