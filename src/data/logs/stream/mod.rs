//! Puts a reply that was captured as a stream together again.

mod blocks;
mod gemini;
mod openai;

use serde_json::{Value, json};

use crate::{
    chat::is_event_stream,
    json::items,
    problem::{Problem, abridge},
};

/// The finished body, if `value` is server-sent events or a list of chunks.
pub fn assembled(value: &Value) -> Result<Option<Value>, Problem> {
    let events = match value {
        Value::String(text) if is_event_stream(text) => events(text)?,
        Value::Array(chunks) if chunks.iter().any(is_chunk) => chunks.clone(),
        _ => return Ok(None),
    };
    if let Some(failure) = events.iter().find_map(failure) {
        return Ok(Some(json!({"error": failure})));
    }
    // The Responses API ends with the whole body, unless the stream broke off.
    if let Some(last) = events.iter().rfind(|event| event["response"]["output"].is_array()) {
        let mut body = last["response"].clone();
        if body["output"][0].is_null() {
            let done = events.iter().filter(|it| it["type"] == "response.output_item.done");
            body["output"] = done.map(|it| it["item"].clone()).collect();
        }
        return Ok(Some(body));
    }
    let has = |field: &str| events.iter().any(|event| event.get(field).is_some());
    let mut body = match () {
        () if has("choices") => openai::completed(&events),
        () if has("candidates") => gemini::generated(&events),
        () if has("content_block") => blocks::anthropic(&events),
        () if has("contentBlockDelta") => blocks::bedrock(&events),
        () if has("step") => gemini::interactions(&events),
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

fn failure(event: &Value) -> Option<&Value> {
    let mut fields = event.as_object()?.iter();
    let named = fields
        .find(|(name, it)| (*name == "error" || name.ends_with("Exception")) && !it.is_null());
    named.map(|(_, it)| it).or((event["type"] == "error").then_some(event))
}

fn is_chunk(item: &Value) -> bool {
    ["choices", "candidates", "content_block", "contentBlockDelta", "sequence_number", "event_type"]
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
