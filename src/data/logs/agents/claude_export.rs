//! Claude's export. Where its messages name their parents, the last one's branch is read.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Notes, Records, branch, items, one_chat, say};

pub fn read(conversation: &Value, notes: &mut Notes) -> Option<Records> {
    let all = conversation["chat_messages"].as_array()?;
    if !all.iter().all(|it| it["sender"].is_string()) {
        return None;
    }
    let by_id: HashMap<_, _> =
        all.iter().filter_map(|it| Some((it["uuid"].as_str()?, it))).collect();
    let parent = |it: &Value| by_id.get(it["parent_message_uuid"].as_str()?).copied();
    let current = conversation["current_leaf_message_uuid"].as_str().and_then(|id| by_id.get(id));
    let path = match current.copied().or(all.last()) {
        Some(leaf) if leaf["parent_message_uuid"].is_string() => branch(leaf, all.len(), parent),
        _ => all.iter().collect(),
    };
    if path.len() < all.len() {
        notes.push("Branches that the user edited or regenerated away are skipped.".into());
    }
    let about = json!({
        "llm": conversation["model"], "timestamp": path.last().map(|it| &it["created_at"]),
        "conversation_id": conversation["uuid"], "user": conversation["account"]["uuid"],
    });
    Some(one_chat(path.into_iter().map(message).collect(), about, notes))
}

fn message(said: &Value) -> Value {
    let document = |it: &Value| json!({"type": "document", "title": it["file_name"], "source": {"type": "text", "data": it["extracted_content"]}});
    let attached = items(&said["attachments"]).filter(|it| it["extracted_content"].is_string());
    let mut parts = Vec::from_iter(attached.map(document));
    // Only their names are exported.
    parts.extend(items(&said["files"]).skip(parts.len()).map(|_| json!({"type": "file"})));
    match said["content"][0].is_object() {
        true => parts
            .extend(items(&said["content"]).filter(|it| it["type"] != "token_budget").map(block)),
        false => {
            parts.push(json!({"type": "text", "text": said["text"].as_str().unwrap_or_default()}))
        }
    }
    say(if said["sender"] == "human" { "user" } else { "assistant" }, &parts.into())
}

/// Unlike the API's, a result names its tool, and often not its call.
fn block(given: &Value) -> Value {
    if given["type"] != "tool_result" {
        return given.clone();
    }
    let part = |it: &Value| match it["text"].as_str() {
        Some(text) => json!({"type": "text", "text": text}),
        None => json!({"type": it["type"]}),
    };
    let content = &given["content"];
    let response =
        if content.is_array() { items(content).map(part).collect() } else { content.clone() };
    json!({"type": "tool_call_response", "id": given["tool_use_id"], "name": given["name"], "response": response})
}
