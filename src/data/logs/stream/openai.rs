//! The stream of OpenAI's Chat Completions.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{append, items};

pub fn completed(chunks: &[Value]) -> Value {
    let mut choices = BTreeMap::<Option<u64>, (Value, Vec<Value>)>::new();
    for choice in chunks.iter().flat_map(|chunk| items(&chunk["choices"])) {
        let (message, calls) = choices
            .entry(choice["index"].as_u64())
            .or_insert((json!({"role": "assistant"}), Vec::new()));
        append(&mut message["content"], choice.get("text").unwrap_or(&choice["delta"]["content"]));
        append(&mut message["refusal"], &choice["delta"]["refusal"]);
        append(&mut message["content"], &choice["delta"]["audio"]["transcript"]);
        for field in ["name", "arguments"] {
            if let Some(more) = choice["delta"]["function_call"].get(field) {
                append(&mut message["function_call"][field], more);
            }
        }
        if choice["delta"]["annotations"][0].is_object() {
            message["annotations"] = choice["delta"]["annotations"].clone();
        }
        for piece in items(&choice["delta"]["tool_calls"]) {
            let (kind, text) = if piece["custom"].is_object() {
                ("custom", "input")
            } else {
                ("function", "arguments")
            };
            // Only a call's first piece names the tool.
            let starts = piece[kind]["name"].as_str().is_some_and(|name| !name.is_empty());
            match calls.iter_mut().rfind(|call| !starts && call["index"] == piece["index"]) {
                Some(call) if call[kind].is_object() => {
                    append(&mut call[kind][text], &piece[kind][text])
                }
                _ => calls.extend(piece[kind].is_object().then(|| piece.clone())),
            }
        }
    }
    let choice = |(mut message, calls): (Value, Vec<Value>)| {
        message["tool_calls"] = calls.into();
        json!({"message": message})
    };
    json!({"choices": Value::from_iter(choices.into_values().map(choice))})
}
