//! Splits each part of a conversation in the way that suits its kind.

use std::{borrow::Cow, ops::Range, sync::Arc};

use super::{offsets::Offsets, span::Span};
use crate::{
    chat::{Conversation, Kind, Message, Part, Passage, Place, thinking},
    memo,
    problem::Problem,
    text::split::{Splitter, is_visible},
};

#[derive(Clone, Debug)]
pub struct Sentence {
    pub text: String,
    pub place: Arc<Place>,
    pub span: Span,
    /// Where it lies in the caller's string, in the unit that was asked for.
    pub offsets: Range<usize>,
}

impl Sentence {
    /// Only a unit of an array can be blank.
    pub fn is_blank(&self) -> bool {
        !is_visible(&self.text)
    }

    /// A definition's sentence is read with its tool's name, which its own words may lack.
    pub fn as_read(&self) -> Cow<'_, str> {
        match (&self.place.tool, self.place.usual_role()) {
            (Some(tool), "tool_definition") => {
                format!("{}: {}", tool.replace('_', " "), self.text).into()
            }
            _ => self.text.as_str().into(),
        }
    }
}

impl Conversation {
    pub fn prompt_sentences(&self) -> Vec<Sentence> {
        sentences(&self.prompt, Offsets::Bytes)
    }

    pub fn answer_sentences(&self) -> Vec<Sentence> {
        sentences(self.answer.as_slice(), Offsets::Bytes)
    }

    /// Refuses a prompt or an answer in which there is nothing to explain.
    pub fn require_text(&self) -> Result<(), Problem> {
        let is_chat = |side: &[Message]| parts(side).any(|(_, part)| part.place.role.is_some());
        let name = match &self.answer {
            _ if !self.prompt.iter().any(Message::has_text) => {
                if is_chat(&self.prompt) {
                    "The prompt in `messages`"
                } else {
                    "`prompt`"
                }
            }
            Some(answer) if !answer.says_anything() => match is_chat(self.answer.as_slice()) {
                true => "The response, the last assistant message,",
                false => "`response`",
            },
            _ => return Ok(()),
        };
        Err(Problem::invalid(format!("{name} has no visible text. Send at least one sentence.")))
    }
}

impl Message {
    fn has_text(&self) -> bool {
        self.parts.iter().any(|part| is_visible(said(self, part)))
    }

    /// In words, or by calling a tool.
    pub fn says_anything(&self) -> bool {
        self.has_text() || self.calls().next().is_some()
    }
}

fn parts(messages: &[Message]) -> impl Iterator<Item = (&Message, &Part)> {
    messages.iter().flat_map(|message| message.parts.iter().map(move |part| (message, part)))
}

/// The end of the part that follows any thinking. A call with no arguments says nothing.
fn said<'a>(message: &Message, part: &'a Part) -> &'a str {
    match part.kind {
        Kind::Prose if message.is_assistants() => thinking::answer(&part.text),
        Kind::Call(_) if part.text.trim() == "{}" => "",
        _ => &part.text,
    }
}

pub fn sentences(messages: &[Message], offsets: Offsets) -> Vec<Sentence> {
    Splitter::NEWEST.sentences(messages, offsets)
}

impl Splitter {
    pub fn sentences(self, messages: &[Message], offsets: Offsets) -> Vec<Sentence> {
        let mut sentences = Vec::new();
        for (number, (message, part)) in parts(messages).enumerate() {
            // Counting on from the previous sentence keeps the conversion linear.
            let mut byte = 0;
            let mut unit = 0;
            for (bytes, place) in self.placed(message, part) {
                let text = &part.text[bytes.clone()];
                let start = unit + offsets.length(&part.text[byte..bytes.start]);
                byte = bytes.end;
                unit = start + offsets.length(text);
                let span = Span { part: number, start: bytes.start, end: bytes.end };
                let sentence = Sentence { text: text.into(), place, span, offsets: start..unit };
                sentences.push(sentence.within_its_block(part, offsets));
            }
        }
        sentences
    }

    fn placed(self, message: &Message, part: &Part) -> Vec<(Range<usize>, Arc<Place>)> {
        let mut placed = Vec::new();
        let mut add = |start: usize, ranges: Vec<Range<usize>>, place: &Place| {
            let place = Arc::new(place.clone());
            placed.extend(
                ranges.into_iter().map(|it| (start + it.start..start + it.end, place.clone())),
            );
        };
        if part.stretches.is_empty() || self < Self::V3 {
            add(0, self.ranges(message, part), &part.place);
            return placed;
        }
        let mut start = part.text.len() - said(message, part).len();
        for stretch in &part.stretches {
            add(start, self.prose(&part.text[start..stretch.bytes.start]), &part.place);
            let text = &part.text[stretch.bytes.clone()];
            match &stretch.passage {
                Passage::Call(call) if text != "{}" => {
                    add(stretch.bytes.start, self.data(text), &call.place)
                }
                Passage::Result(place) => add(stretch.bytes.start, self.result(text), place),
                _ => {}
            }
            start = stretch.bytes.end;
        }
        add(start, self.prose(&part.text[start..]), &part.place);
        placed
    }

    fn ranges(self, message: &Message, part: &Part) -> Vec<Range<usize>> {
        let text = if self >= Self::V2 { said(message, part) } else { &part.text };
        let split = |way: &str, split: fn(Self, &str) -> Vec<Range<usize>>| {
            memo::ranges(&format!("{way} {}", self as u8), text, |text| split(self, text))
        };
        let is_a_result = message.is_tool_result() || part.place.document.is_some();
        let ranges = match part.kind {
            Kind::Unit => std::iter::once(0..text.len()).collect(),
            Kind::Prose if message.definition.is_some() => split("definition", Self::definition),
            Kind::Prose if !message.is_tool_result() => split("prose", Self::prose),
            _ if is_a_result => split("result", Self::result),
            _ => split("data", Self::data),
        };
        let skipped = part.text.len() - text.len();
        ranges.into_iter().map(|range| skipped + range.start..skipped + range.end).collect()
    }
}

impl Sentence {
    /// One that lies within a single block of a joined part is placed in that block's own string.
    fn within_its_block(self, part: &Part, offsets: Offsets) -> Self {
        let at = part.blocks.partition_point(|block| block.bytes.end <= self.span.start);
        let Some(block) = part.blocks.get(at).filter(|block| self.span.end <= block.bytes.end)
        else {
            return self;
        };
        let start = offsets.length(&part.text[block.bytes.start..self.span.start]);
        Self {
            place: Arc::new(block.place.clone()),
            offsets: start..start + self.offsets.len(),
            ..self
        }
    }
}
