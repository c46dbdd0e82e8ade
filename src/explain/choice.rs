//! Turns a request's `target` and `candidates` into sentence indices.

use std::{collections::HashSet, ops::Range};

use super::request::{Candidates, Target};
use crate::{
    chat::{Message, Part},
    problem::{Problem, abridge},
    text::{Offsets, Sentence, Span},
};

impl Target {
    /// Ascending, and never empty.
    pub(super) fn resolve(
        &self,
        answer: &Message,
        response: &[Sentence],
        offsets: Offsets,
    ) -> Result<Vec<usize>, Problem> {
        let found = match (&self.sentences, self.start, self.end, &self.text) {
            (Some(indices), None, None, None) => {
                listed("target.sentences", indices, "response", response)?
            }
            (None, Some(start), Some(end), None) => spanned(start..end, answer, response, offsets)?,
            (None, None, None, Some(text)) => quoted(text, answer, response)?,
            _ => {
                return Err(Problem::invalid(
                    "`target` takes one of: `sentences`; `start` and `end`; `text`.",
                ));
            }
        };
        if found.is_empty() {
            return Err(Problem::invalid(
                "`target` holds no sentence of the response. Name at least one.",
            ));
        }
        Ok(found)
    }
}

impl Candidates {
    /// Ascending.
    pub(super) fn resolve(&self, prompt: &[Sentence]) -> Result<Vec<usize>, Problem> {
        match (&self.sentences, &self.roles, &self.documents) {
            (Some(indices), None, None) => {
                listed("candidates.sentences", indices, "prompt", prompt)
            }
            (None, Some(roles), None) => {
                let roles: HashSet<&str> = roles.iter().map(String::as_str).collect();
                Ok(matching(prompt, |sentence| {
                    roles.contains(sentence.place.usual_role())
                        || sentence.place.role.as_deref().is_some_and(|role| roles.contains(role))
                }))
            }
            (None, None, Some(ids)) => {
                let ids: HashSet<&String> = ids.iter().collect();
                Ok(matching(prompt, |sentence| {
                    sentence.place.document.as_ref().is_some_and(|id| ids.contains(id))
                }))
            }
            _ => Err(Problem::invalid(
                "`candidates` takes one of `sentences`, `roles` and `documents`.",
            )),
        }
    }

    /// As when retrieval found nothing.
    pub(super) fn is_no_document(&self) -> bool {
        self.documents.as_ref().is_some_and(Vec::is_empty)
    }

    pub(super) fn check_documents(&self, known: &HashSet<String>) -> Result<(), Problem> {
        match self.documents.iter().flatten().find(|id| !known.contains(*id)) {
            Some(id) => Err(Problem::invalid(format!(
                "`candidates.documents` names {:?}, but no document in the prompt has that id.",
                abridge(id)
            ))),
            None => Ok(()),
        }
    }
}

fn matching(sentences: &[Sentence], wanted: impl Fn(&Sentence) -> bool) -> Vec<usize> {
    (0..sentences.len()).filter(|&at| wanted(&sentences[at])).collect()
}

fn listed(
    field: &str,
    indices: &[usize],
    side: &str,
    sentences: &[Sentence],
) -> Result<Vec<usize>, Problem> {
    if let Some(index) = indices.iter().find(|&&index| index >= sentences.len()) {
        let last = sentences.len().saturating_sub(1);
        return Err(Problem::invalid(format!(
            "`{field}` holds {index}, but the {side} has sentences 0 to {last}."
        )));
    }
    let mut indices = indices.to_vec();
    indices.sort_unstable();
    indices.dedup();
    Ok(indices)
}

fn spanned(
    span: Range<usize>,
    answer: &Message,
    response: &[Sentence],
    offsets: Offsets,
) -> Result<Vec<usize>, Problem> {
    let mut parts = Vec::from_iter(explained_parts(answer, response));
    if parts.iter().any(|(_, part)| part.call().is_none()) {
        parts.retain(|(_, part)| part.call().is_none());
    }
    let (number, length) = match parts[..] {
        [(number, part)] if part.place.element.is_none() && part.blocks.is_empty() => {
            (number, offsets.length(&part.text))
        }
        _ => {
            return Err(Problem::invalid(
                "`target.start` and `target.end` need a response that is one string, not an array. Use `target.sentences`.",
            ));
        }
    };
    if span.is_empty() || span.end > length {
        return Err(Problem::invalid(format!(
            "`target.start` must be below `target.end`, and that at most the response's length, {length}."
        )));
    }
    Ok(matching(response, |sentence| {
        sentence.span.part == number && overlap(&sentence.offsets, &span)
    }))
}

fn quoted(text: &str, answer: &Message, response: &[Sentence]) -> Result<Vec<usize>, Problem> {
    // The first and last match differ whenever there are two, even if they overlap.
    // A call's arguments often repeat the text beside it, which is then the one that is meant.
    let is_in_the_text = answer.content().any(|part| part.text.contains(text));
    let mut holders = explained_parts(answer, response)
        .filter(|(_, part)| {
            part.text.len() >= text.len() && !(is_in_the_text && part.call().is_some())
        })
        .filter_map(|(number, part)| Some((number, part.text.find(text)?, part.text.rfind(text)?)));
    match (holders.next(), holders.next()) {
        _ if text.is_empty() => {
            Err(Problem::invalid("`target.text` is empty. Quote a part of the response."))
        }
        (None, _) => {
            Err(Problem::invalid("`target.text` does not occur in the response. Quote it exactly."))
        }
        (Some((part, start, last)), None) if start == last => {
            let quote = Span { part, start, end: start + text.len() };
            Ok(matching(response, |sentence| sentence.span.overlap(quote) > 0))
        }
        _ => Err(Problem::invalid(
            "`target.text` occurs more than once in the response. Quote more of it, or use `target.sentences`.",
        )),
    }
}

/// The answer's parts that have sentences, each with its number.
fn explained_parts<'a>(
    answer: &'a Message,
    response: &'a [Sentence],
) -> impl Iterator<Item = (usize, &'a Part)> {
    let sentences = response.chunk_by(|a, b| a.span.part == b.span.part);
    sentences.map(|same| (same[0].span.part, &answer.parts[same[0].span.part]))
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}
