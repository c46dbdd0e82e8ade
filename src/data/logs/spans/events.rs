//! The GenAI convention that gives each message of a call an event of its own.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::otlp::TracedSpan;
use crate::{
    data::logs::embedded::{embedded, parsed},
    problem::{Code, Problem},
    size,
};

/// For the messages of calls whose answer has yet to come.
const MOST_BYTES: usize = 32 << 20;

/// Gathers the messages of each call, by its trace and span.
#[derive(Default)]
pub struct Events {
    waiting: HashMap<Id, Vec<Value>>,
    bytes: usize,
}

type Id = [Option<String>; 2];

pub enum Event {
    Message(Value),
    Answer(Value),
}

impl Event {
    pub fn of(event: &TracedSpan) -> Option<Self> {
        let name =
            event.attributes.get("event.name").and_then(Value::as_str).unwrap_or(&event.name);
        let kind = name.strip_prefix("gen_ai.")?;
        let role = kind.strip_suffix(".message").or((kind == "choice").then_some("assistant"))?;
        // A log record has a body. An event of a span has only attributes.
        let given = Some(&event.body)
            .filter(|body| !body.is_null())
            .or(event.attributes.get("gen_ai.event.content"));
        let body = given.cloned().map_or_else(|| event.attributes.clone().into(), parsed);
        let said = body.get("message").cloned().map_or(body, parsed);
        let content = said.get("content").or(Some(&said).filter(|said| !said.is_object()));
        // Strands writes a list of parts as its JSON.
        let is_parts = |it: &Value| {
            ["text", "toolUse", "toolResult"].iter().any(|name| it[0].get(name).is_some())
        };
        let parts = content.and_then(embedded).filter(is_parts);
        let message = json!({
            "role": said["role"].as_str().unwrap_or(role),
            "content": parts.as_ref().or(content),
            "tool_calls": parsed(said["tool_calls"].clone()),
            "tool_call_id": Some(&said["id"]).filter(|_| role == "tool"),
        });
        Some(if kind == "choice" { Self::Answer(message) } else { Self::Message(message) })
    }
}

impl Events {
    /// Takes in a log record that is such an event, and gives any other span back. An answer comes
    /// back with its call's messages in the attributes that hold them today.
    pub fn gather(&mut self, mut record: TracedSpan) -> Result<Option<TracedSpan>, Problem> {
        let key = [record.trace_id.clone(), record.span_id.clone()];
        let key_bytes: usize = key.iter().flatten().map(String::len).sum();
        let bytes = |message: &Value| key_bytes + size::bytes_held(message);
        match Event::of(&record) {
            Some(Event::Message(message)) => {
                self.bytes += bytes(&message);
                if self.bytes > MOST_BYTES {
                    let detail = format!(
                        "Over {MOST_BYTES} bytes of message events wait for their `gen_ai.choice`. Sort the log by time."
                    );
                    return Err(Problem::new(Code::LimitExceeded, detail));
                }
                self.waiting.entry(key).or_default().push(message);
                return Ok(None);
            }
            Some(Event::Answer(answer)) => {
                let chat = self.waiting.remove(&key).unwrap_or_default();
                self.bytes -= chat.iter().map(bytes).sum::<usize>();
                record.attributes.insert("gen_ai.input.messages".into(), chat.into());
                record.attributes.insert("gen_ai.output.messages".into(), json!([answer]));
            }
            None => {}
        }
        Ok(Some(record))
    }

    pub fn unanswered(&self) -> usize {
        self.waiting.len()
    }
}
