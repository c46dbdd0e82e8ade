//! The streams of Gemini's generateContent and Interactions.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{append, items};

pub fn generated(chunks: &[Value]) -> Value {
    let candidates = || chunks.iter().map(|chunk| &chunk["candidates"][0]);
    let mut parts: Vec<Value> = Vec::new();
    let mut open_call: Option<Value> = None;
    for part in candidates().flat_map(|it| items(&it["content"]["parts"])) {
        let goes_on = |last: &&mut Value| {
            last["text"].is_string()
                && part["text"].is_string()
                && last["thought"] == part["thought"]
        };
        let piece = either(part, ["functionCall", "function_call"]);
        if piece.is_object() {
            if piece["name"].as_str().is_some_and(|it| !it.is_empty()) {
                let whole =
                    json!({"name": piece["name"], "id": piece["id"], "args": piece["args"]});
                let signature = either(part, ["thoughtSignature", "thought_signature"]);
                parts.extend(
                    open_call
                        .replace(json!({"functionCall": whole, "thoughtSignature": signature})),
                );
            }
            if let Some(call) = &mut open_call {
                let pieces = items(either(piece, ["partialArgs", "partial_args"]));
                pieces.for_each(|it| add_argument(&mut call["functionCall"]["args"], it));
            }
            parts.extend(
                open_call.take_if(|_| *either(piece, ["willContinue", "will_continue"]) != true),
            );
        } else if let Some(last) = parts.last_mut().filter(goes_on) {
            append(&mut last["text"], &part["text"]);
        } else {
            parts.push(part.clone());
        }
    }
    parts.extend(open_call);
    let grounds = candidates().map(|it| either(it, ["groundingMetadata", "grounding_metadata"]));
    let grounds = Vec::from_iter(
        grounds.flat_map(|it| items(either(it, ["groundingChunks", "grounding_chunks"]))),
    );
    let reason = candidates()
        .map(|it| either(it, ["finishReason", "finish_reason"]))
        .rfind(|it| it.is_string());
    let content = json!({"role": "model", "parts": Some(parts).filter(|it| !it.is_empty())});
    let histories = chunks.iter().map(|it| {
        either(it, ["automaticFunctionCallingHistory", "automatic_function_calling_history"])
    });
    json!({
        "candidates": [{"content": content, "finishReason": reason, "groundingMetadata": {"groundingChunks": grounds}}],
        "automaticFunctionCallingHistory": histories.max_by_key(|it| items(it).count()),
    })
}

/// Gemini's JSON has each name in either case.
fn either<'a>(holder: &'a Value, names: [&str; 2]) -> &'a Value {
    holder.get(names[0]).unwrap_or(&holder[names[1]])
}

/// Puts a piece of a value at its path, such as `$.stops[0].city`. A string's pieces are joined.
fn add_argument(arguments: &mut Value, piece: &Value) {
    const DEEPEST: usize = 32;
    let path = either(piece, ["jsonPath", "json_path"]).as_str().unwrap_or_default();
    let steps = path.trim_start_matches('$').split(['.', '[']).filter(|it| !it.is_empty());
    let mut place = arguments;
    for step in steps.take(DEEPEST) {
        let index = step.strip_suffix(']').and_then(|it| it.parse::<usize>().ok());
        if !(if index.is_some() { place.is_array() } else { place.is_object() }) {
            *place = if index.is_some() { json!([]) } else { json!({}) };
        }
        place = match (place, index) {
            (Value::Array(list), Some(index)) => {
                let at = index.min(list.len());
                list.resize(list.len().max(at + 1), Value::Null);
                &mut list[at]
            }
            (fields, _) => &mut fields[step.trim_matches([']', '\'', '"'])],
        };
    }
    append(place, either(piece, ["stringValue", "string_value"]));
    for names in [["numberValue", "number_value"], ["boolValue", "bool_value"]] {
        if !either(piece, names).is_null() {
            *place = either(piece, names).clone();
        }
    }
}

pub fn interactions(events: &[Value]) -> Value {
    let mut steps = BTreeMap::new();
    for event in events {
        let (index, delta) = (event["index"].as_u64(), &event["delta"]);
        if event["step"].is_object() {
            steps.insert(index, event["step"].clone());
        } else if let Some(step) = steps.get_mut(&index) {
            match delta["type"].as_str() {
                Some("text") if step["content"][0]["text"].is_string() => {
                    append(&mut step["content"][0]["text"], &delta["text"]);
                }
                Some("text") => step["content"] = json!([delta]),
                _ if delta["arguments"].is_string() => {
                    append(&mut step["arguments"], &delta["arguments"])
                }
                _ => {
                    for name in
                        ["arguments", "result"].into_iter().filter(|it| !delta[it].is_null())
                    {
                        step[name] = delta[name].clone();
                    }
                }
            }
        }
    }
    json!({"steps": Value::from_iter(steps.into_values())})
}
