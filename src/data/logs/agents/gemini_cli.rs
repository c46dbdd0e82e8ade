//! Gemini CLI's sessions: one object, or a header and then a line for each change.

use serde_json::{Value, json};

use super::{Lines, Notes, Records, calling, items, one_chat, result, say};
use crate::chat::Fields;

pub const LINES: Lines = Lines { owns, has_other_lines: true, chats };

fn owns(line: &Fields) -> bool {
    let has = |name: &str| line.contains_key(name);
    has("projectHash") && !has("messages")
        || has("id")
            && has("timestamp")
            && has("content")
            && !has("role")
            && is_a_turn(&line["content"], line.get("type"))
}

fn is_a_turn(content: &Value, kind: Option<&Value>) -> bool {
    !content.is_object() && kind.is_some_and(|it| it == "user" || it == "gemini")
}

pub fn read(session: &Value, notes: &mut Notes) -> Option<Records> {
    let is_ours = session["messages"].is_array() && session["projectHash"].is_string()
        || items(&session["messages"]).any(|it| it["type"] == "gemini");
    is_ours.then(|| of_turns(items(&session["messages"]).collect(), session, notes))
}

/// A turn is written again whenever it changes.
fn chats(lines: Vec<Value>, notes: &mut Notes) -> Records {
    let mut turns = Vec::<&Value>::new();
    for line in &lines {
        let place = |id: &Value| turns.iter().rposition(|it| it["id"] == *id);
        if let Some(id) = line.get("$rewindTo") {
            turns.truncate(place(id).unwrap_or(turns.len()));
        } else if line["$set"]["messages"].is_array() {
            turns = items(&line["$set"]["messages"]).collect();
        } else if let Some(id) = line.get("id") {
            match place(id) {
                Some(at) => turns[at] = line,
                None => turns.push(line),
            }
        }
    }
    of_turns(turns, lines.first().unwrap_or(&Value::Null), notes)
}

fn of_turns(turns: Vec<&Value>, header: &Value, notes: &mut Notes) -> Records {
    let mut messages = Vec::new();
    let mut about = json!({"session_id": header["sessionId"]});
    for turn in turns {
        if turn["type"] == "user" {
            messages.push(say("user", &turn["content"]));
        } else if turn["type"] == "gemini" {
            let mut parts = Vec::from_iter(items(&turn["content"]).cloned());
            parts.extend(turn["content"].as_str().map(|text| json!({"text": text})));
            let calls = items(&turn["toolCalls"]);
            parts.extend(calls.clone().map(|it| calling(&it["id"], &it["name"], &it["args"])));
            messages.push(say("assistant", &parts.into()));
            let answered = calls.filter(|it| !it["result"].is_null());
            messages.extend(answered.map(|it| result(&it["id"], &it["name"], &it["result"])));
            (about["llm"], about["timestamp"]) = (turn["model"].clone(), turn["timestamp"].clone());
        }
    }
    one_chat(messages, about, notes)
}
