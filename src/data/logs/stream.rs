//! Puts a reply that was captured as a stream together again.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    chat::is_event_stream,
    problem::{Problem, abridge},
};

/// The finished body, if `value` is server-sent events or a list of chunks.
pub fn assembled(value: &Value) -> Result<Option<Value>, Problem> {
    let events = match value {
        Value::String(text) if is_event_stream(text) => events(text)?,
        Value::Array(chunks) if chunks.iter().any(is_chunk) => chunks.clone(),
        _ => return Ok(None),
    };
    if let Some(failure) = events.iter().find(|event| !event["error"].is_null()) {
        return Ok(Some(failure.clone()));
    }
    // The Responses API ends with the whole body.
    if let Some(last) = events.iter().rfind(|event| event["response"]["output"].is_array()) {
        return Ok(Some(last["response"].clone()));
    }
    let has = |field: &str| events.iter().any(|event| event.get(field).is_some());
    let mut body = match () {
        () if has("choices") => openai(&events),
        () if has("candidates") => gemini(&events),
        () if has("content_block") => anthropic(&events),
        () if has("contentBlockDelta") => bedrock(&events),
        () => {
            return Err(Problem::invalid(
                "The response is a stream of a kind that esci does not read. Log the finished reply.",
            ));
        }
    };
    let names = events
        .iter()
        .flat_map(|event| [&event["model"], &event["modelVersion"], &event["message"]["model"]]);
    body["model"] = json!(names.filter_map(Value::as_str).find(|name| !name.is_empty()));
    Ok(Some(body))
}

fn is_chunk(item: &Value) -> bool {
    ["choices", "candidates", "content_block", "contentBlockDelta", "sequence_number"]
        .iter()
        .any(|field| item.get(field).is_some())
}

fn events(text: &str) -> Result<Vec<Value>, Problem> {
    let data = text.lines().filter_map(|line| line.trim().strip_prefix("data:")).map(str::trim);
    let event = |json: &str| {
        json.parse().map_err(|_| {
            Problem::invalid(format!(
                "The response is a stream that breaks off at: {}",
                abridge(json)
            ))
        })
    };
    data.filter(|json| !matches!(*json, "[DONE]" | "")).map(event).collect()
}

fn append(text: &mut Value, more: &Value) {
    match (text, more) {
        (Value::String(text), Value::String(more)) => *text += more,
        (text, Value::String(_)) => *text = more.clone(),
        _ => {}
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn openai(chunks: &[Value]) -> Value {
    let mut choices = BTreeMap::<Option<u64>, (Value, Vec<Value>)>::new();
    for choice in chunks.iter().flat_map(|chunk| items(&chunk["choices"])) {
        let (message, calls) = choices
            .entry(choice["index"].as_u64())
            .or_insert((json!({"role": "assistant"}), Vec::new()));
        append(&mut message["content"], choice.get("text").unwrap_or(&choice["delta"]["content"]));
        append(&mut message["refusal"], &choice["delta"]["refusal"]);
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

fn gemini(chunks: &[Value]) -> Value {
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
    json!({"candidates": [{"content": content, "finishReason": reason, "groundingMetadata": {"groundingChunks": grounds}}]})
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

fn anthropic(events: &[Value]) -> Value {
    let mut blocks = BTreeMap::new();
    for event in events {
        let index = event["index"].as_u64();
        if event["content_block"].is_object() {
            blocks.insert(index, event["content_block"].clone());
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

fn bedrock(events: &[Value]) -> Value {
    let mut blocks = BTreeMap::<Option<u64>, Value>::new();
    for event in events
        .iter()
        .filter_map(|event| event.get("contentBlockStart").or(event.get("contentBlockDelta")))
    {
        let block = blocks.entry(event["contentBlockIndex"].as_u64()).or_insert(json!({}));
        let used = &event["start"]["toolUse"];
        if used.is_object() {
            block["toolUse"] = used.clone();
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
