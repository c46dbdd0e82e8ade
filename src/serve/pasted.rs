//! Makes a request to /explain of what a person pasted, in any format that a log may have.

use std::io::Cursor;

use anyhow::Result;
use serde::{Serialize, de::IgnoredAny};
use utoipa::ToSchema;

use crate::{
    chat::{Fields, read_fields},
    data::logs::{self, Found, Source},
    explain::ExplainRequest,
    problem::{Code, Problem, abridge},
    size,
};

const MOST_NOTES: usize = 20;

#[derive(Serialize, ToSchema)]
pub struct Recognised {
    /// The first pair, as /explain takes it.
    #[schema(value_type = ExplainRequest)]
    request: Fields,
    /// How many pairs the text holds.
    pairs: usize,
    /// In the first pair: how many messages there are, and how many of them are the assistant's.
    messages: usize,
    assistant_messages: usize,
    /// If not, add a `response` before explaining it.
    has_answer: bool,
    #[schema(required)]
    llm: Option<String>,
    /// What was passed over.
    notes: Vec<String>,
}

/// `json` is one JSON value, or several in a row.
pub fn recognise(json: Vec<u8>) -> Result<Recognised> {
    check(&json)?;
    let limits = logs::Limits { unpacked_bytes: json.len(), record_bytes: json.len() };
    let source = Source { name: None, reader: Box::new(Cursor::new(json)) };
    let mut first = None;
    let mut pairs = 0;
    let mut notes = Vec::new();
    logs::read([Ok(source)], limits, &mut |_, found| {
        match found {
            Found::Pair(fields) => {
                pairs += 1;
                first.get_or_insert(fields);
            }
            Found::Bad(problem) => return Err(problem.into()),
            Found::Note(note) => notes.push(note),
        }
        Ok(())
    })?;
    let mut request = first.ok_or_else(|| {
        Problem::invalid(format!("It holds no prompt. {}", notes.join(" ")).trim_end())
    })?;
    let foreign = request.keys().filter(|name| logs::is_foreign_field(name));
    notes.extend(foreign.map(|name| format!("The field {:?} is not read.", abridge(name))));
    notes.truncate(MOST_NOTES);
    request.retain(|name, _| logs::is_request_field(name));
    let reading = read_fields(&request)?;
    let conversation = reading.conversation;
    Ok(Recognised {
        pairs,
        messages: conversation.messages().count(),
        assistant_messages: conversation.messages().filter(|it| it.is_assistants()).count(),
        has_answer: conversation.answer.is_some(),
        llm: request.get("llm").and_then(|it| it.as_str()).map(String::from).or(reading.llm),
        notes,
        request,
    })
}

/// The log reader would place a fault within its record, and not within the whole text.
fn check(json: &[u8]) -> Result<(), Problem> {
    let mut values = serde_json::Deserializer::from_slice(json).into_iter::<IgnoredAny>();
    let mut start = 0;
    while let Some(value) = values.next() {
        value.map_err(|error| {
            Problem::new(Code::MalformedJson, format!("Not valid JSON: {error}."))
        })?;
        let end = values.byte_offset();
        size::check_values(&mut serde_json::Deserializer::from_slice(&json[start..end]))?;
        start = end;
    }
    Ok(())
}
