//! A bare list of messages, or one message on each line.

use serde_json::{Value, json};

use super::{Lines, Notes, Records, chat};
use crate::{
    chat::Fields,
    data::logs::{frameworks, names::PROMPT},
};

pub const LINES: Lines = Lines { owns, has_other_lines: false, chats };

/// Such a line belongs to the chat with that value.
const CHAT_IDS: [&str; 5] =
    ["conversation_id", "conversationId", "session_id", "chat_id", "thread_id"];

fn owns(line: &Fields) -> bool {
    let has = |names: &[&str]| names.iter().any(|name| line.contains_key(*name));
    let is_an_item =
        has(&["call_id"]) && has(&["type"]) || line.get("type").is_some_and(|it| it == "reasoning");
    let is_a_message = has(&["role"]) && has(&["content", "parts", "tool_calls", "function_call"]);
    is_an_item
        || !PROMPT.is_in(line)
            && (is_a_message || frameworks::message(&line.clone().into()).is_some())
}

fn chats(lines: Vec<Value>, notes: &mut Notes) -> Records {
    let id = |line: &Value| CHAT_IDS.iter().find_map(|name| line.get(*name)).cloned();
    let starts_anew = |last: &Value, next: &Value| {
        id(last) != id(next) || next["role"] == "system" && last["role"] == "assistant"
    };
    let one = |own: &[Value]| {
        let about = json!({"conversation_id": id(&own[0])});
        chat(frameworks::chat(&own.into())?, about, notes)
    };
    Box::new(Vec::from_iter(lines.chunk_by(|a, b| !starts_anew(a, b)).filter_map(one)).into_iter())
}
