//! SWE-agent's trajectories. `history` is what the LLM saw and said.

use serde_json::{Value, json};

use super::{Notes, Records, calling, items, one_chat, result, say};

pub fn read(record: &Value, notes: &mut Notes) -> Option<Records> {
    record.get("trajectory").filter(|_| record["history"][0]["role"].is_string())?;
    let mut messages = Vec::new();
    let mut awaits_output = false;
    for said in items(&record["history"]) {
        // Without function calling, a command is parsed from the text, and the user brings its output.
        let is_a_command = said["action"].as_str().is_some_and(|it| !it.is_empty())
            && said["tool_calls"][0].is_null();
        messages.push(match said["role"].as_str() {
            Some("assistant") if is_a_command => {
                let thought =
                    json!({"type": "text", "text": said["thought"].as_str().unwrap_or_default()});
                let call =
                    calling(&Value::Null, &json!("bash"), &json!({"command": said["action"]}));
                say("assistant", &json!([thought, call]))
            }
            Some("user") if awaits_output => result(&Value::Null, &json!("bash"), &said["content"]),
            _ => said.clone(),
        });
        awaits_output = is_a_command;
    }
    Some(one_chat(messages, json!({"exit_status": record["info"]["exit_status"]}), notes))
}
