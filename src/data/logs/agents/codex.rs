//! Codex CLI's rollouts: items of the Responses API, among events that repeat them.

use serde_json::{Value, json};

use super::{Lines, Notes, Records, chat, items, say};
use crate::chat::Fields;

pub const LINES: Lines = Lines { owns, has_other_lines: true, chats };

fn owns(line: &Fields) -> bool {
    let kinds = ["session_meta", "response_item", "event_msg", "turn_context", "compacted"];
    line.contains_key("payload")
        && kinds.iter().any(|kind| line.get("type").is_some_and(|it| it == kind))
}

/// A compaction or a rollback ends one chat, and the next starts from what is left of it.
fn chats(lines: Vec<Value>, notes: &mut Notes) -> Records {
    let mut chats = Vec::new();
    let mut said = Vec::new();
    let mut about = json!({});
    for line in &lines {
        let payload = &line["payload"];
        let mut finish = |said: &[Value]| chats.extend(chat(said.into(), about.clone(), notes));
        match line["type"].as_str().unwrap_or_default() {
            "session_meta" => {
                if !said.is_empty() {
                    finish(&std::mem::take(&mut said));
                }
                let instructions =
                    payload["base_instructions"].get("text").unwrap_or(&payload["instructions"]);
                about = json!({"session_id": payload["id"], "system": instructions});
            }
            "turn_context" => about["llm"] = payload["model"].clone(),
            "response_item" if payload["type"] != "ghost_snapshot" => {
                said.push(payload.clone());
                about["timestamp"] = line["timestamp"].clone();
            }
            "compacted" => {
                finish(&std::mem::take(&mut said));
                said.extend(items(&payload["replacement_history"]).cloned());
                if said.is_empty() {
                    said.push(say("user", &payload["message"]));
                }
            }
            "event_msg" if payload["type"] == "thread_rolled_back" => {
                finish(&said);
                let turns =
                    Vec::from_iter((0..said.len()).filter(|&at| said[at]["role"] == "user"));
                let kept =
                    turns.len().saturating_sub(payload["num_turns"].as_u64().unwrap_or(0) as usize);
                said.truncate(turns.get(kept).copied().unwrap_or(said.len()));
            }
            _ => {}
        }
    }
    chats.extend(chat(said, about, notes));
    Box::new(chats.into_iter())
}
