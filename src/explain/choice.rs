//! Turns a request's `target` and `candidates` into sentence indices.

use std::{collections::HashSet, ops::Range};

use super::request::{Candidates, Target};
use crate::{
    problem::{Problem, abridge},
    text::{Exchange, Offsets, Sentence},
};

impl Target {
    /// Ascending, and never empty.
    pub(super) fn resolve(
        &self,
        exchange: &Exchange,
        response: &[Sentence],
        offsets: Offsets,
    ) -> Result<Vec<usize>, Problem> {
        let found = match (&self.sentences, self.start, self.end, &self.text) {
            (Some(indices), None, None, None) => {
                listed("target.sentences", indices, "response", response)?
            }
            (None, Some(start), Some(end), None) => {
                spanned(start..end, exchange, response, offsets)?
            }
            (None, None, None, Some(text)) => quoted(text, exchange, response)?,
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
                    roles.contains(sentence.origin.role.as_deref().unwrap_or("user"))
                }))
            }
            (None, None, Some(ids)) => {
                let ids: HashSet<&String> = ids.iter().collect();
                Ok(matching(prompt, |sentence| {
                    sentence.origin.document.as_ref().is_some_and(|id| ids.contains(id))
                }))
            }
            _ => Err(Problem::invalid(
                "`candidates` takes one of `sentences`, `roles` and `documents`.",
            )),
        }
    }

    pub(super) fn check_documents(&self, known: &HashSet<String>) -> Result<(), Problem> {
        match self.documents.iter().flatten().find(|id| !known.contains(*id)) {
            Some(id) => Err(Problem::invalid(format!(
                "`candidates.documents` names {:?}, but no document in `prompt` has that id.",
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
    exchange: &Exchange,
    response: &[Sentence],
    offsets: Offsets,
) -> Result<Vec<usize>, Problem> {
    let length = match exchange.response_passages().as_slice() {
        [passage] if passage.origin.element.is_none() => offsets.length(passage.text),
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
    Ok(matching(response, |sentence| overlap(&sentence.span, &span)))
}

fn quoted(text: &str, exchange: &Exchange, response: &[Sentence]) -> Result<Vec<usize>, Problem> {
    let passages = exchange.response_passages();
    // The first and last match differ whenever there are two, even if they overlap.
    let mut holders = passages
        .iter()
        .filter(|passage| passage.text.len() >= text.len())
        .filter_map(|passage| Some((passage, passage.text.find(text)?, passage.text.rfind(text)?)));
    match (holders.next(), holders.next()) {
        _ if text.is_empty() => {
            Err(Problem::invalid("`target.text` is empty. Quote a part of the response."))
        }
        (None, _) => {
            Err(Problem::invalid("`target.text` does not occur in the response. Quote it exactly."))
        }
        (Some((passage, first, last)), None) if first == last => {
            Ok(matching(response, |sentence| {
                sentence.origin == passage.origin
                    && overlap(&sentence.bytes, &(first..first + text.len()))
            }))
        }
        _ => Err(Problem::invalid(
            "`target.text` occurs more than once in the response. Quote more of it, or use `target.sentences`.",
        )),
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}
