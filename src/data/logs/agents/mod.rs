//! Agents' own files. Each format gives records of whole chats, as any other log would have them.

mod adk;
mod chatgpt;
pub mod claude_code;
mod claude_export;
mod codex;
mod gemini_cli;
mod inspect;
mod listed;
mod litellm;
mod openhands;
mod openhands_sdk;
mod pydantic;
mod session;
mod shape;
mod swe_agent;

use std::path::Path;

use serde_json::{Value, json};

use crate::json::items;
pub use session::Session;
pub use shape::find_chat;

use crate::{chat::Fields, problem::Problem};

/// What was passed over.
type Notes = Vec<String>;
pub type Records = Box<dyn Iterator<Item = Result<Fields, Problem>>>;

/// A format that spreads a chat over many lines, or many items of a list.
pub struct Lines {
    /// Whether this line can only be one of its own.
    owns: fn(&Fields) -> bool,
    /// It has lines of kinds that `owns` does not know.
    has_other_lines: bool,
    chats: fn(Vec<Value>, &mut Notes) -> Records,
}

/// Bare messages come last, since others' lines may have a `role` too.
const BY_LINES: [&Lines; 7] = [
    &claude_code::LINES,
    &codex::LINES,
    &gemini_cli::LINES,
    &openhands::LINES,
    &openhands_sdk::LINES,
    &pydantic::LINES,
    &listed::LINES,
];

/// `None` for a record that is not of its format.
type Whole = fn(&Value, &mut Notes) -> Option<Records>;

const WHOLE: [Whole; 7] = [
    chatgpt::read,
    claude_export::read,
    gemini_cli::read,
    inspect::read,
    swe_agent::read,
    litellm::read,
    adk::read,
];

/// The chats in a record that holds a whole session. Gives any other record back.
pub fn chats(fields: Fields, notes: &mut Notes) -> Result<Records, Fields> {
    let record = Value::Object(fields);
    WHOLE.iter().find_map(|read| read(&record, notes)).ok_or_else(|| object(record))
}

/// What Claude Code keeps in its folders besides sessions.
pub fn is_beside_a_log(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name == "sessions-index.json"
        || name.starts_with("agent-") && name.ends_with(".meta.json")
        || path.parent().is_some_and(|it| it.ends_with("tool-results"))
}

fn object(value: Value) -> Fields {
    if let Value::Object(fields) = value { fields } else { Fields::new() }
}

/// An object's fields, but for those that are null.
fn known(value: Value) -> Fields {
    object(value).into_iter().filter(|(_, it)| !it.is_null()).collect()
}

fn say(role: &str, content: &Value) -> Value {
    json!({"role": role, "content": content})
}

fn calling(id: &Value, tool: &Value, arguments: &Value) -> Value {
    json!({"type": "tool_call", "id": id, "name": tool, "arguments": arguments})
}

fn result(id: &Value, tool: &Value, content: &Value) -> Value {
    json!({"role": "tool", "tool_call_id": id, "name": tool, "content": content})
}

/// A record of these `messages`, which may be any provider's, with what is known `about` them. It
/// ends at the last thing that the assistant said, and there is none if it said nothing.
fn chat(
    mut messages: Vec<Value>,
    about: Value,
    notes: &mut Notes,
) -> Option<Result<Fields, Problem>> {
    let is_silent = |part: &Value| {
        matches!(part["type"].as_str(), Some("thinking" | "redacted_thinking" | "reasoning"))
            || part["text"] == ""
    };
    let speaks = |it: &Value| match (it["role"].as_str(), it.get("content").or(it.get("parts"))) {
        (Some("assistant" | "model"), Some(Value::Array(parts)))
            if it["tool_calls"][0].is_null() =>
        {
            !parts.iter().all(is_silent)
        }
        (Some("assistant" | "model"), said) => {
            it["tool_calls"][0].is_object() || said.is_some_and(|it| !it.is_null() && *it != "")
        }
        _ => it["type"].as_str().is_some_and(|kind| kind.ends_with("_call")),
    };
    let Some(last) = messages.iter().rposition(speaks) else {
        notes.push("A session in which the assistant said nothing is skipped.".into());
        return None;
    };
    if last + 1 < messages.len() {
        notes.push("What follows the assistant's last turn is skipped.".into());
    }
    messages.truncate(last + 1);
    let mut record = known(about);
    record.insert("messages".into(), messages.into());
    Some(Ok(record))
}

/// As [`chat`], for a format that has just one.
fn one_chat(messages: Vec<Value>, about: Value, notes: &mut Notes) -> Records {
    Box::new(chat(messages, about, notes).into_iter())
}

/// From `leaf` up to its root, and then turned round. It ends even if the parents go in a circle.
fn branch<'a>(
    leaf: &'a Value,
    most: usize,
    parent: impl Fn(&Value) -> Option<&'a Value>,
) -> Vec<&'a Value> {
    let mut path = Vec::from_iter(std::iter::successors(Some(leaf), |it| parent(it)).take(most));
    path.reverse();
    path
}

#[cfg(test)]
mod tests;
