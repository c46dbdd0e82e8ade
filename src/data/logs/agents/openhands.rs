//! OpenHands' trajectories: actions and observations.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Lines, Notes, Records, calling, one_chat, result, say};
use crate::chat::Fields;

pub const LINES: Lines = Lines { owns, has_other_lines: false, chats };

fn owns(line: &Fields) -> bool {
    let has = |name: &str| line.contains_key(name);

    has("source") && has("id") && (has("action") || has("observation")) && !has("kind")
}

fn chats(events: Vec<Value>, notes: &mut Notes) -> Records {
    let mut messages = Vec::new();
    let mut about = json!({});
    // Each call of a reply is an event, and each holds the whole reply.
    let mut replies = HashSet::new();
    let mut called = HashSet::new();
    for event in &events {
        let metadata = &event["tool_call_metadata"];
        let reply = &metadata["model_response"];
        let speaker = if event["source"] == "agent" { "assistant" } else { "user" };
        match (event["action"].as_str(), event["observation"].as_str()) {
            (Some("system"), _) => {
                messages.push(say("system", &event["args"]["content"]));
                about["tools"] = event["args"]["tools"].clone();
            }
            (Some(_), _) if reply.is_object() => {
                let is_new = replies.insert(reply["choices"].to_string());
                if is_new {
                    messages.push(reply["choices"][0]["message"].clone());
                    about["llm"] = reply["model"].clone();
                }
            }
            (Some("message"), _) => messages.push(say(speaker, &event["args"]["content"])),
            (
                Some(
                    "change_agent_state"
                    | "recall"
                    | "null"
                    | "condensation"
                    | "condensation_request",
                ),
                _,
            ) => {}
            (Some(_), _) if speaker == "assistant" => {
                called.insert(event["id"].to_string());
                let call =
                    calling(&json!(event["id"].to_string()), &event["action"], &event["args"]);
                messages.push(say(speaker, &json!([call])));
            }
            (_, Some(_)) if metadata.is_object() => {
                messages.push(result(
                    &metadata["tool_call_id"],
                    &metadata["function_name"],
                    &event["content"],
                ));
            }
            (_, Some(_)) if called.contains(&event["cause"].to_string()) => {
                messages.push(result(
                    &json!(event["cause"].to_string()),
                    &Value::Null,
                    &event["content"],
                ));
            }
            (_, Some("recall")) => {
                notes.push("What OpenHands recalled for the agent is skipped.".into())
            }
            _ => {}
        }
        about["timestamp"] = event["timestamp"].clone();
    }
    one_chat(messages, about, notes)
}
