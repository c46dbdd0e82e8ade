//! ChatGPT's export: a tree of messages, of which the branch that the user kept is read.

use serde_json::{Value, json};

use super::{Notes, Records, branch, calling, items, one_chat, result, say};

pub fn read(conversation: &Value, notes: &mut Notes) -> Option<Records> {
    let nodes = conversation["mapping"].as_object()?;
    let last = nodes.values().rfind(|it| it.get("message").is_some())?;
    let leaf = conversation["current_node"].as_str().and_then(|id| nodes.get(id)).unwrap_or(last);
    let path = branch(leaf, nodes.len(), |node| nodes.get(node["parent"].as_str()?));
    if path.len() < nodes.len() {
        notes.push("Branches that the user edited or regenerated away are skipped.".into());
    }
    let said = path.iter().map(|node| &node["message"]);
    let model = said.clone().rev().find_map(|it| it["metadata"]["model_slug"].as_str());
    let about = json!({
        "llm": model.or(conversation["default_model_slug"].as_str()),
        "timestamp": leaf["message"]["create_time"].as_f64().or(conversation["update_time"].as_f64()),
        "conversation_id": conversation.get("conversation_id").or(conversation.get("id")),
    });
    Some(one_chat(said.filter_map(message).collect(), about, notes))
}

fn message(said: &Value) -> Option<Value> {
    let (role, content) = (said["author"]["role"].as_str()?, &said["content"]);
    let kind = content["content_type"].as_str().unwrap_or_default();
    let fields = ["text", "result", "user_profile", "user_instructions", "model_set_context"];
    let given = items(&content["parts"]).chain(fields.iter().filter_map(|it| content.get(it)));
    let part = |it: &Value| match it.as_str().or(it["text"].as_str()) {
        Some(text) => json!({"type": "text", "text": text}),
        None => json!({"type": it["content_type"]}),
    };
    let mut parts = Vec::from_iter(given.filter(|it| !it.is_null() && *it != "").map(part));
    if parts.is_empty() && !kind.contains("text") {
        parts.push(json!({"type": kind}));
    }
    let first = &parts.first()?["text"];
    Some(match (role, said["recipient"].as_str()) {
        _ if ["thoughts", "reasoning_recap"].contains(&kind) => return None,
        // Under this name, older models' thinking is a tool's result.
        _ if said["author"]["name"] == "a8km123" => return None,
        _ if kind.ends_with("editable_context") => say("system", &parts.into()),
        ("tool", _) => result(&Value::Null, &said["author"]["name"], &parts.into()),
        ("assistant", Some(tool)) if tool != "all" => {
            say(role, &json!([calling(&Value::Null, &json!(tool), first)]))
        }
        _ => say(role, &parts.into()),
    })
}
