//! Carries labels from one way of splitting a pair to another, by the text that sentences share.

use serde::{Deserialize, Serialize};

use super::labels::{Citation, Labels, Table};
use crate::text::{Sentence, Span};

/// The text that each of a pair's sentence numbers stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Numbering {
    pub prompt: Vec<Span>,
    pub response: Vec<Span>,
}

impl Numbering {
    pub fn new(prompt: &[Sentence], response: &[Sentence]) -> Self {
        let spans = |sentences: &[Sentence]| sentences.iter().map(|it| it.span).collect();
        Self { prompt: spans(prompt), response: spans(response) }
    }
}

impl Labels {
    /// They must have passed [`Self::check`] under `from`.
    pub fn renumbered(&self, from: &Numbering, to: &Numbering) -> Self {
        let question_index =
            self.question_index.and_then(|at| closest(from.prompt[at], &to.prompt));
        let sources = |old: &Citation| {
            let touched = old.sources.iter().flat_map(|&at| from.prompt[at].touching(&to.prompt));
            let mut sources = Vec::from_iter(touched);
            sources.dedup();
            sources
        };
        let action = |old: &Citation| Citation { target: old.target, sources: sources(old) };
        let citation = |old: &Citation| {
            let sources = sources(old);
            let has_source = sources.iter().any(|&at| Some(at) != question_index);
            let targets = from.response[old.target].touching(&to.response);
            targets
                .filter(move |_| has_source)
                .map(move |target| Citation { target, sources: sources.clone() })
        };
        Self {
            drop: table(&self.drop, from, to),
            question_index,
            group: self.group.clone(),
            citations: self.citations.as_ref().map(|all| all.iter().flat_map(citation).collect()),
            shares: table(&self.shares, from, to),
            uncaused: (self.uncaused.iter())
                .flat_map(|&at| from.response[at].touching(&to.response))
                .collect(),
            only: table(&self.only, from, to),
            without: table(&self.without, from, to),
            action_labels: self
                .action_labels
                .iter()
                .map(action)
                .filter(|it| !it.sources.is_empty())
                .collect(),
        }
    }
}

/// The one of `spans` that has the most in common with `span`.
fn closest(span: Span, spans: &[Span]) -> Option<usize> {
    span.touching(spans).max_by_key(|&at| span.overlap(spans[at]))
}

/// Text that was in no sentence was not measured, and gets 0.
fn table(old: &Table, from: &Numbering, to: &Numbering) -> Table {
    if old.is_empty() {
        return Table::new();
    }
    let columns = Vec::from_iter(to.prompt.iter().map(|&span| closest(span, &from.prompt)));
    let row = |&span: &Span| {
        let row = closest(span, &from.response).map(|at| &old[at]);
        columns.iter().map(|&column| row.zip(column).map_or(0.0, |(row, at)| row[at])).collect()
    };
    to.response.iter().map(row).collect()
}
