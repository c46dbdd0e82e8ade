//! The trajectories of SWE-agent and of mini-swe-agent.

use serde_json::{Value, json};

use super::{Notes, Records, calling, items, one_chat, result, say};

pub fn read(record: &Value, notes: &mut Notes) -> Option<Records> {
    let history = match record.get("trajectory_format") {
        Some(_) => &record["messages"],
        None => record.get("trajectory").map(|_| &record["history"])?,
    };
    history[0]["role"].as_str()?;
    let mut messages = Vec::new();
    let mut awaits_output = false;
    for said in items(history) {
        // Without function calling, a command is parsed from the text, and the user brings its output.
        let listed = items(&said["extra"]["actions"]).map(|it| &it["command"]);
        let commands = listed.chain([&said["action"]]).filter(|it| it.is_string() && *it != "");
        let call = |command| calling(&Value::Null, &json!("bash"), &json!({"command": command}));
        let calls = Vec::from_iter(commands.filter(|_| said["tool_calls"][0].is_null()).map(call));
        let has_commands = said["role"] == "assistant" && !calls.is_empty();
        if has_commands {
            let text = said["thought"].as_str().or(said["content"].as_str()).unwrap_or_default();
            messages.push(say(
                "assistant",
                &[json!({"type": "text", "text": text})].into_iter().chain(calls).collect(),
            ));
        } else if said["role"] == "user" && awaits_output {
            messages.push(result(&Value::Null, &json!("bash"), &said["content"]));
        } else if said["object"] == "response" {
            messages.extend(items(&said["output"]).cloned());
        } else {
            messages.push(said.clone());
        }
        awaits_output = has_commands;
    }
    Some(one_chat(messages, json!({"exit_status": record["info"]["exit_status"]}), notes))
}
