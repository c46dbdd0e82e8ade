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

/// A turn is written again whenever it changes. A rewind or a compression ends one chat, and the next
/// starts from what is left of it.
fn chats(lines: Vec<Value>, notes: &mut Notes) -> Records {
    let header = lines.first().unwrap_or(&Value::Null);
    let mut chats = Vec::new();
    let mut turns = Vec::<&Value>::new();
    for line in &lines {
        let place = |id: &Value| turns.iter().rposition(|it| it["id"] == *id);
        let left = match line.get("$rewindTo") {
            Some(id) => Some(turns[..place(id).unwrap_or(turns.len())].to_vec()),
            None => line["$set"]["messages"].as_array().map(Vec::from_iter),
        };
        match (left, line.get("id").map(place)) {
            (Some(left), _) => {
                if turns.last().is_some_and(|last| !left.iter().any(|it| it["id"] == last["id"])) {
                    chats.extend(of_turns(turns, header, notes));
                }
                turns = left;
            }
            (_, Some(Some(at))) => turns[at] = line,
            (_, Some(None)) => turns.push(line),
            _ => {}
        }
    }
    Box::new(chats.into_iter().chain(of_turns(turns, header, notes)))
}

/// A call and its result may each stand twice: in `toolCalls`, and among the parts of a turn.
fn of_turns(turns: Vec<&Value>, header: &Value, notes: &mut Notes) -> Records {
    let mut messages = Vec::new();
    let mut about = json!({"session_id": header["sessionId"]});
    let mut calls = &Value::Null;
    for turn in turns {
        if turn["type"] == "gemini" {
            calls = &turn["toolCalls"];
        }
        let has_results = items(calls).any(|it| !it["result"].is_null());
        let is_new = |part: &&Value| {
            !(part["functionCall"].is_object() && calls[0].is_object()
                || part["functionResponse"].is_object() && has_results)
        };
        let mut parts = Vec::from_iter(items(&turn["content"]).filter(is_new).cloned());
        parts.extend(turn["content"].as_str().map(|text| json!({"text": text})));
        if turn["type"] == "user" && !parts.is_empty() {
            messages.push(say("user", &parts.into()));
        } else if turn["type"] == "gemini" {
            parts.extend(items(calls).map(|it| calling(&it["id"], &it["name"], &it["args"])));
            messages.push(say("assistant", &parts.into()));
            let answered = items(calls).filter(|it| !it["result"].is_null());
            messages.extend(answered.map(|it| result(&it["id"], &it["name"], &it["result"])));
            (about["llm"], about["timestamp"]) = (turn["model"].clone(), turn["timestamp"].clone());
        }
    }
    one_chat(messages, about, notes)
}
