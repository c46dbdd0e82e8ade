//! A bare list of messages, or one message on each line.

use std::collections::HashMap;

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
    // Older rollouts of Codex have such lines between their items.
    has(&["record_type"]) && line.len() == 1
        || is_an_item
        || !PROMPT.is_in(line)
            && (is_a_message || frameworks::message(&line.clone().into()).is_some())
}

fn chats(lines: Vec<Value>, notes: &mut Notes) -> Records {
    let mut chats = Vec::<(Value, Vec<Value>)>::new();
    let mut places = HashMap::new();
    for line in lines.into_iter().filter(|it| it["record_type"].is_null()) {
        let id = json!(CHAT_IDS.iter().find_map(|name| line.get(*name)));
        let open = places.get(&id.to_string()).copied().filter(|&at: &usize| {
            line["role"] != "system"
                || chats[at].1.last().is_none_or(|last| last["role"] != "assistant")
        });
        let at = open.unwrap_or_else(|| {
            places.insert(id.to_string(), chats.len());
            chats.push((id, Vec::new()));
            chats.len() - 1
        });
        chats[at].1.push(line);
    }
    let one = |(id, own): (Value, Vec<Value>)| {
        chat(frameworks::chat(&own.into())?, json!({"conversation_id": id}), notes)
    };
    Box::new(Vec::from_iter(chats.into_iter().filter_map(one)).into_iter())
}
