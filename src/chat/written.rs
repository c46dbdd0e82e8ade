//! Tool calls and results that are written as text: in `<tool_call>` tags, or as ReAct has them.
//!
//! The text stays whole, so that it is stored, masked and sent again as it came.

use std::{collections::VecDeque, ops::Range, sync::LazyLock};

use regex::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    conversation::{Call, Kind, Message, Part, Place},
    thinking,
};

/// Of one message. Any more stay text.
const MOST_STRETCHES: usize = 3000;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is a constant")
}

static TAGGED_CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)<tool_call>\s*(.*?)\s*(?:</tool_call>|\z)"));
/// As Qwen's coders write it within those tags.
static FUNCTION_TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)\A<function=([\w.-]{1,128})>\s*(.*?)\s*</function>\z"));
/// As GLM writes it.
static KEYED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)\A([\w.-]{1,128})\s*(<arg_key>.*)\z"));
static ACTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ms)^[ *]*Action\**:\**[ \t]*`?([\w.-][\w. -]{0,127}?)`?\s*^[ *]*Action Input\**:\**\s*(?:```\w*\s*)?(.*?)(?:\s*```)?\s*(?:^Observation:|^Thought:|^Final Answer:|\z)",
    )
});
static RESULT_TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"</?tool_(?:response|result)>"));
static OBSERVATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?ms)^Observation:(.*?)(?:^Thought:|^Action:|^Final Answer:|\z)"));

#[derive(Clone, Debug)]
pub struct Stretch {
    /// Within its part. A part's stretches are in order, and do not overlap.
    pub bytes: Range<usize>,
    pub passage: Passage,
}

#[derive(Clone, Debug)]
pub enum Passage {
    /// Tags and labels, which say nothing.
    Markup,
    /// A call's arguments.
    Call(Box<Part>),
    Result(Place),
}

#[derive(Deserialize)]
struct TaggedCall<'a> {
    name: String,
    #[serde(borrow, alias = "parameters")]
    arguments: Option<&'a RawValue>,
}

/// Marks them in each of the messages, which are in order.
pub fn mark<'a>(messages: impl Iterator<Item = &'a mut Message>) {
    let mut unanswered = VecDeque::new();
    for message in messages {
        match message.role.as_str() {
            "assistant" => {
                message.mark_written_calls();
                unanswered = message.calls().map(|(call, _)| call.tool.clone()).collect();
            }
            "user" => {
                let prose = message.parts.iter_mut().filter(|it| matches!(it.kind, Kind::Prose));
                prose.for_each(|part| part.stretches = results(part, &mut unanswered));
            }
            _ => {}
        }
    }
}

impl Message {
    pub fn mark_written_calls(&mut self) {
        let mut count = self.parts.iter().filter(|it| it.call().is_some()).count();
        for part in self.parts.iter_mut().filter(|it| matches!(it.kind, Kind::Prose)) {
            let mut stretches = calls(part, &mut count);
            if !stretches.is_empty() {
                // The framework may have put each result into the assistant's own text.
                let called = stretches.clone();
                let is_free = |it: &Stretch| {
                    let next = called.partition_point(|call| call.bytes.end <= it.bytes.start);
                    next > 0 && called.get(next).is_none_or(|call| it.bytes.end <= call.bytes.start)
                };
                stretches.extend(observations(part).into_iter().filter(is_free));
                stretches.sort_by_key(|it| (it.bytes.start, it.bytes.end));
            }
            part.stretches = stretches;
        }
    }
}

/// Where `inner` lies in `text`, of which it is a slice.
fn within(text: &str, inner: &str) -> Range<usize> {
    let start = inner.as_ptr().addr() - text.as_ptr().addr();
    start..start + inner.len()
}

fn calls(part: &Part, count: &mut usize) -> Vec<Stretch> {
    let text = thinking::answer(&part.text);
    // One in a code block is only shown.
    let mut fences = text.match_indices("```").map(|(at, _)| at).peekable();
    let mut is_shown = false;
    let tagged = TAGGED_CALL.captures_iter(text).filter_map(|found| {
        while fences.next_if(|at| *at < found.get_match().start()).is_some() {
            is_shown = !is_shown;
        }
        let (whole, [inner]) = found.extract();
        let (tool, arguments) = tagged(inner).filter(|_| !is_shown)?;
        Some((within(&part.text, whole), tool, arguments))
    });
    let mut found = Vec::from_iter(tagged.take(MOST_STRETCHES));
    if found.is_empty() {
        found.extend(ACTION.captures_iter(text).take(MOST_STRETCHES).map(|it| {
            let (whole, [tool, arguments]) = it.extract();
            let start = within(&part.text, whole).start;
            let rest = &part.text[within(&part.text, arguments).end..];
            let after = rest.trim_start().strip_prefix("```").unwrap_or(rest);
            (start..within(&part.text, after).start, tool.to_owned(), arguments)
        }));
    }
    let mut stretches = Vec::new();
    for (whole, tool, arguments) in found {
        let bytes = within(&part.text, arguments);
        let place =
            Place { tool: Some(tool.clone()), tool_call: Some(*count), ..part.place.clone() };
        let call = Call { tool: Some(tool), written_at: Some(bytes.start), ..Call::default() };
        let passage = Passage::Call(Box::new(Part::new(Kind::Call(call), arguments.into(), place)));
        let [before, after] = [whole.start..bytes.start, bytes.end..whole.end].map(markup);
        stretches.extend([before, Stretch { bytes, passage }, after]);
        *count += 1;
    }
    stretches
}

/// The tool, and its arguments as a slice of `inner`.
fn tagged(inner: &str) -> Option<(String, &str)> {
    if let Some(found) = FUNCTION_TAG.captures(inner) {
        let (_, [tool, arguments]) = found.extract();
        return Some((tool.into(), arguments));
    }
    if let Some(found) = KEYED.captures(inner) {
        let (_, [tool, arguments]) = found.extract();
        return Some((tool.into(), arguments));
    }
    let call: TaggedCall = serde_json::from_str(inner).ok()?;
    let arguments = call.arguments.map_or(&inner[..0], RawValue::get);
    (call.name.len() <= super::plain::LONGEST_LABEL).then_some((call.name, arguments))
}

fn markup(bytes: Range<usize>) -> Stretch {
    Stretch { bytes, passage: Passage::Markup }
}

/// A result may itself hold a closing tag, so all up to the last one is the tool's.
fn results(part: &Part, unanswered: &mut VecDeque<Option<String>>) -> Vec<Stretch> {
    let text = &part.text;
    let result = |bytes, tool| result(part, bytes, tool);
    let tags = Vec::from_iter(RESULT_TAG.find_iter(text));
    let opens_a_line = |at: usize| {
        text[..at].trim_end_matches(' ').chars().next_back().is_none_or(|it| it == '\n')
    };
    let mut stretches = Vec::new();
    if let [first, .., last] = tags[..]
        && (opens_a_line(first.start()) || !unanswered.is_empty())
    {
        let mut tool = None;
        let tags =
            Vec::from_iter(tags[..tags.len() - 1].iter().take(MOST_STRETCHES).chain([&last]));
        for two in tags.windows(2) {
            if !two[0].as_str().starts_with("</") {
                tool = unanswered.pop_front().unwrap_or(tool);
            }
            stretches.extend([
                markup(two[0].range()),
                result(two[0].end()..two[1].start(), tool.clone()),
            ]);
        }
        stretches.push(markup(last.range()));
    } else if let Some(rest) =
        text.trim_start().strip_prefix("Observation:").filter(|_| !unanswered.is_empty())
    {
        let bytes = within(text, rest);
        stretches.extend([markup(0..bytes.start), result(bytes, unanswered.pop_front().flatten())]);
    } else {
        stretches = observations(part);
    }
    stretches
}

fn result(part: &Part, bytes: Range<usize>, tool: Option<String>) -> Stretch {
    let place = Place { role: Some("tool".into()), tool, ..part.place.clone() };
    Stretch { bytes, passage: Passage::Result(place) }
}

/// Some frameworks put all of ReAct's steps so far into one message.
fn observations(part: &Part) -> Vec<Stretch> {
    let text = &part.text;
    let mut stretches = Vec::new();
    let mut actions = ACTION.captures_iter(text).peekable();
    let mut tool = None;
    for found in OBSERVATION.captures_iter(text).take(MOST_STRETCHES) {
        let (start, bytes) = (found.get_match().start(), within(text, found.extract::<1>().1[0]));
        while let Some(action) = actions.next_if(|it| it.get_match().start() < start) {
            tool = Some(action[1].to_owned());
        }
        if tool.is_some() {
            stretches.extend([markup(start..bytes.start), result(part, bytes, tool.clone())]);
        }
    }
    stretches
}
