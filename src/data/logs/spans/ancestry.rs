//! Gives the calls in a file the labels of the spans above them. A parent ends after its children,
//! so it is written after them, and a call waits for it.

use std::collections::{HashMap, VecDeque};

use super::{labels, otlp::TracedSpan};
use crate::{
    chat::Fields,
    data::{Metadata, logs::Location, metadata::add_labels},
    problem::Problem,
    size,
};

/// Past either bound, the oldest call stops waiting, or the oldest span is forgotten.
const MOST_BYTES: usize = 16 << 20;
const DEEPEST: usize = 256;
/// So many other calls may end between a call and the span that holds it.
const MOST_AT_ONCE: usize = 256;
/// About what a span takes besides its labels.
const BYTES_PER_SPAN: usize = 256;

/// Of the trace, and of the span.
type Id = (String, String);
pub type Call = (Location, Result<Fields, Problem>);

#[derive(Default)]
pub struct Ancestry {
    /// Each one's parent and labels.
    spans: HashMap<Id, (Option<String>, Metadata)>,
    oldest_spans: VecDeque<(Id, usize)>,
    span_bytes: usize,
    /// In the order in which they came, each with its parent.
    calls: VecDeque<(Call, Option<Id>, usize)>,
    call_bytes: usize,
}

impl Ancestry {
    /// Returns the id of its parent.
    pub fn add_span(&mut self, span: &TracedSpan) -> Option<Id> {
        let trace = span.trace_id.clone()?;
        if let Some(id) = span.span_id.clone() {
            let labels = span.labels.iter().map(|(name, value)| name.len() + value.len() + 64);
            let ids = 2 * (trace.len() + id.len()) + span.parent_id.as_deref().map_or(0, str::len);
            let bytes = BYTES_PER_SPAN + ids + labels.sum::<usize>();
            self.spans
                .insert((trace.clone(), id.clone()), (span.parent_id.clone(), span.labels.clone()));
            self.oldest_spans.push_back(((trace.clone(), id), bytes));
            self.span_bytes += bytes;
        }
        while let Some((id, bytes)) =
            self.oldest_spans.pop_front_if(|_| self.span_bytes > MOST_BYTES)
        {
            self.spans.remove(&id);
            self.span_bytes -= bytes;
        }
        Some((trace, span.parent_id.clone()?))
    }

    /// Whether a call that waits is its child. A framework and its client may each trace one call.
    pub fn holds_a_call(&self, span: &TracedSpan) -> bool {
        let id = span.trace_id.clone().zip(span.span_id.clone());
        let mut latest = self.calls.iter().rev().take(MOST_AT_ONCE);
        id.is_some() && latest.any(|((_, call), parent, _)| call.is_ok() && *parent == id)
    }

    pub fn add_call(&mut self, call: Call, parent: Option<Id>) {
        let fields = call.1.iter().flat_map(Fields::values).map(size::bytes_held);
        let id = parent.as_ref().map_or(0, |(trace, span)| trace.len() + span.len());
        let bytes = BYTES_PER_SPAN + id + fields.sum::<usize>();
        self.call_bytes += bytes;
        self.calls.push_back((call, parent, bytes));
    }

    /// The oldest call, once all its ancestors have come or it can wait no longer.
    pub fn next_call(&mut self, is_the_end: bool) -> Option<Call> {
        let (inherited, is_complete) = self.labels_from(self.calls.front()?.1.clone());
        if !(is_complete || is_the_end || self.call_bytes > MOST_BYTES) {
            return None;
        }
        let ((place, mut call), _, bytes) = self.calls.pop_front()?;
        self.call_bytes -= bytes;
        if let Some(own) = call.as_mut().ok().and_then(|it| it.get_mut("metadata")?.as_object_mut())
        {
            for (name, value) in inherited {
                own.entry(name).or_insert(value.into());
            }
        }
        Some((place, call))
    }

    /// Also says whether the root was reached.
    fn labels_from(&self, mut next: Option<Id>) -> (Metadata, bool) {
        let mut all = Metadata::new();
        for _ in 0..DEEPEST {
            let Some(id) = next else { break };
            let Some((parent, labels)) = self.spans.get(&id) else { return (all, false) };
            add_labels(&mut all, labels.clone());
            all = labels::bounded(all);
            next = parent.clone().map(|parent| (id.0, parent));
        }
        (all, true)
    }
}
