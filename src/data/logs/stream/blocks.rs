//! The streams that send a reply block by block: Anthropic's and Bedrock's.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{append, items};

pub fn anthropic(events: &[Value]) -> Value {
    let mut blocks = BTreeMap::new();
    for event in events {
        let index = event["index"].as_u64();
        if event["content_block"].is_object() {
            blocks.insert(index, event["content_block"].clone());
        } else if event["incomplete"] == true {
            blocks.insert(index, json!({"type": "incomplete"}));
        } else if let Some(block) = blocks.get_mut(&index) {
            append(&mut block["text"], &event["delta"]["text"]);
            append(&mut block["content"], &event["delta"]["content"]);
            append(&mut block["input"], &event["delta"]["partial_json"]);
            if let Some(citation) = event["delta"].get("citation") {
                block["citations"] = json!([citation]);
            }
        }
    }
    json!({"role": "assistant", "content": Value::from_iter(blocks.into_values())})
}

pub fn bedrock(events: &[Value]) -> Value {
    let mut blocks = BTreeMap::<Option<u64>, Value>::new();
    for event in events
        .iter()
        .filter_map(|event| event.get("contentBlockStart").or(event.get("contentBlockDelta")))
    {
        let block = blocks.entry(event["contentBlockIndex"].as_u64()).or_insert(json!({}));
        if let Some(started) = event["start"].as_object().filter(|it| !it.is_empty()) {
            *block = started.clone().into();
        } else if let Some(result) = block.get_mut("toolResult").filter(|it| it.is_object()) {
            let pieces = items(&result["content"]).chain(items(&event["delta"]["toolResult"]));
            result["content"] = pieces.cloned().collect();
        } else if block["toolUse"].is_object() {
            append(&mut block["toolUse"]["input"], &event["delta"]["toolUse"]["input"]);
        } else if let Some(text) = event["delta"].get("text") {
            append(&mut block["text"], text);
        }
    }
    let content = Value::from_iter(blocks.into_values().filter(|block| *block != json!({})));
    let reason = events.iter().find_map(|it| it["messageStop"].get("stopReason"));
    json!({"role": "assistant", "content": content, "stopReason": reason})
}
