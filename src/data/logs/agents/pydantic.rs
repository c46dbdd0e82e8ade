//! Pydantic AI's message history: requests and responses, each a list of parts.

use serde_json::{Value, json};

use super::{Lines, Notes, Records, calling, items, one_chat, result, say};
use crate::chat::Fields;

pub const LINES: Lines = Lines { owns, has_other_lines: false, chats };

fn owns(line: &Fields) -> bool {
    line.contains_key("parts")
        && line.get("kind").is_some_and(|it| it == "request" || it == "response")
}

fn chats(lines: Vec<Value>, notes: &mut Notes) -> Records {
    let mut messages = Vec::new();
    let mut about = json!({});
    for line in &lines {
        if line["kind"] == "response" {
            messages.push(say("assistant", &items(&line["parts"]).map(of_a_response).collect()));
            (about["llm"], about["timestamp"]) =
                (line["model_name"].clone(), line["timestamp"].clone());
            about["conversation_id"] = line["conversation_id"].clone();
        } else {
            messages.extend(items(&line["parts"]).map(of_a_request));
            if line["instructions"].is_string() {
                about["system"] = line["instructions"].clone();
            }
        }
    }
    one_chat(messages, about, notes)
}

fn of_a_request(part: &Value) -> Value {
    match part["part_kind"].as_str().unwrap_or_default() {
        "system-prompt" => say("system", &part["content"]),
        _ if part["tool_name"].is_string() => {
            result(&part["tool_call_id"], &part["tool_name"], &part["content"])
        }
        "user-prompt" | "retry-prompt" => {
            let piece = |it: &Value| {
                if it["kind"] == "text-content" { it["content"].clone() } else { it.clone() }
            };
            let content = &part["content"];
            say(
                "user",
                &if content.is_array() {
                    items(content).map(piece).collect()
                } else {
                    content.clone()
                },
            )
        }
        unknown => say("user", &json!([{"type": unknown}])),
    }
}

fn of_a_response(part: &Value) -> Value {
    let [id, tool] = [&part["tool_call_id"], &part["tool_name"]];
    match part["part_kind"].as_str().unwrap_or_default() {
        "text" => json!({"type": "text", "text": part["content"]}),
        "tool-call" | "builtin-tool-call" => calling(id, tool, &part["args"]),
        "builtin-tool-return" => {
            json!({"type": "tool_call_response", "id": id, "response": part["content"]})
        }
        other => json!({"type": other}),
    }
}
