//! Finds what was asked and what was answered within the values that a log holds for them.

use serde_json::{Value, json};

use super::{
    embedded::embedded,
    frameworks,
    names::{PROMPT, RESPONSE, TIME},
    stream,
};
use crate::{
    chat::Fields,
    problem::{Problem, abridge},
};

/// The fields of a provider's request that bear on its answer, besides its messages and system prompt.
const REQUEST_PARTS: [&str; 13] = [
    "tools",
    "functions",
    "toolConfig",
    "tool_choice",
    "response_format",
    "generationConfig",
    "systemInstruction",
    "system_instruction",
    "output_config",
    "previous_response_id",
    "cachedContent",
    "reasoning_effort",
    "parallel_tool_calls",
];

pub enum Asked {
    /// Text, or an array of units and documents.
    Text(Value),
    /// A provider's request.
    Request(Fields),
}

/// A reply of any provider's.
pub fn is_reply(value: &Value) -> bool {
    let is_message = |it: &Value| {
        matches!(it["role"].as_str(), Some("assistant" | "model")) || it["tool_calls"].is_array()
    };
    let items = value["output"].as_array().and_then(|items| items.first());
    value["choices"].is_array()
        || value["candidates"].is_array()
        || value["content"]["parts"].is_array()
        || value["steps"][0]["type"].is_string()
        || items.is_some_and(|item| item["type"].is_string())
        || [value, &value["message"], &value["output"]["message"]].into_iter().any(is_message)
}

fn is_request(value: &Value) -> bool {
    frameworks::chat(&value["messages"]).is_some()
        || frameworks::chat(&value["input"]).is_some()
        || (value["model"].is_string() && value["input"].is_string())
        || (value["model"].is_string()
            && (value["prompt"]["id"].is_string() || value["input"][0]["type"].is_string()))
        || ["previous_response_id", "promptVariables"].iter().any(|name| !value[name].is_null())
        || (value["model"].is_string() && value["conversation"].is_string())
        || value
            .get("contents")
            .is_some_and(|contents| contents[0].is_object() || value["model"].is_string())
}

/// A string is opened if it spells a chat, a request or a reply. Other JSON may be what was said.
fn unquoted(value: Value) -> Value {
    let is_whole = |inner: &Value| {
        let is_content =
            |item: &Value| matches!(item["type"].as_str(), Some("text" | "tool_use" | "thinking"));
        is_request(inner)
            || is_reply(inner)
            || is_reply(&inner[0])
            || is_content(&inner[0])
            || inner[0]["toolCallId"].is_string()
            || inner["toolCalls"].is_array()
            || inner["generations"].is_array()
            || frameworks::chat(inner).or_else(|| frameworks::chat(&json!([inner]))).is_some()
            || !matches!(stream::assembled(inner), Ok(None))
    };
    embedded(&value).filter(is_whole).unwrap_or(value)
}

/// What else a nested object says about the pair is lifted into `outer`.
pub fn asked(name: &str, value: Value, outer: &mut Fields) -> Result<Asked, Problem> {
    let value = unquoted(value);
    let alone = || value.is_object().then(|| frameworks::chat(&json!([value])))?;
    if let Some(chat) = frameworks::chat(&value).or_else(alone) {
        let field = match name {
            "contents" => name,
            _ if chat.iter().all(|item| item["role"].is_string()) => "messages",
            _ => "input",
        };
        return Ok(request(field, chat.into(), outer));
    }
    let is_request = is_request(&value);
    match value {
        Value::Object(mut body) if is_request => {
            // They stay in the body too, in case the record has metadata of its own.
            for (name, value) in ["user", "metadata"].map(|name| (name, body.get(name))) {
                outer.extend(
                    value
                        .filter(|it| !it.is_null() && !outer.contains_key(name))
                        .map(|it| (name.into(), it.clone())),
                );
            }
            lift(&mut body, &["model"], outer);
            // Some tools keep these beside the request.
            if let Some(tools) = outer.remove("tools") {
                body.entry("tools").or_insert(embedded(&tools).unwrap_or(tools));
            }
            if let Some(chat) = body.get("messages").and_then(frameworks::chat) {
                body.insert("messages".into(), chat.into());
            }
            Ok(Asked::Request(body))
        }
        Value::Object(mut inputs) => {
            let Some((name, prompt)) = PROMPT.take(&mut inputs)? else {
                return Err(not_understood(name, "prompt", &inputs));
            };
            for (name, value) in inputs {
                outer.entry(name).or_insert(value);
            }
            asked(&name, prompt, outer)
        }
        // LangChain gives a model that is no chat model its one prompt in a list.
        Value::Array(mut texts) if name == "prompts" && texts.len() == 1 => {
            Ok(Asked::Text(texts.remove(0)))
        }
        Value::Array(parts) if parts.first().is_some_and(|part| part["type"].is_string()) => {
            Ok(request("messages", json!([{"role": "user", "content": parts}]), outer))
        }
        text => Ok(Asked::Text(text)),
    }
}

/// A request of these messages, with its other parts from among the record's fields.
pub fn request(field: &str, chat: Value, outer: &mut Fields) -> Asked {
    let mut body = Fields::from_iter([(field.into(), chat)]);
    for (name, value) in REQUEST_PARTS.iter().filter_map(|name| outer.remove_entry(*name)) {
        if value != "" {
            body.insert(name, embedded(&value).unwrap_or(value));
        }
    }
    Asked::Request(body)
}

/// Each is a `response` as /explain takes it.
pub fn answers(name: &str, value: Value, outer: &mut Fields) -> Result<Vec<Value>, Problem> {
    let value = unquoted(value);
    let value = stream::assembled(&value)?.unwrap_or(value);
    let value = frameworks::message(&value).unwrap_or(value);
    let value = of_vercel(value);
    let is_reply = is_reply(&value) || value.get("content").or(value.get("parts")).is_some();
    let mut reply = match value {
        Value::Object(reply) => reply,
        Value::Array(items) => return Ok(listed(items)),
        Value::Number(number) => return Ok(vec![number.to_string().into()]),
        text => return Ok(vec![text]),
    };
    if let Some(error) = reply.get("error").filter(|error| !error.is_null()) {
        return Err(failed(error));
    }
    lift(&mut reply, &["model", "modelVersion"], outer);
    if !TIME.is_in(outer) {
        lift(&mut reply, &["created", "created_at"], outer);
    }
    // The Responses API repeats them, and some tracers keep them only here.
    if reply.get("output").is_some_and(Value::is_array) {
        lift(&mut reply, &["instructions"], outer);
    }
    for field in ["choices", "candidates"] {
        if let Some(Value::Array(several)) = reply.get(field).filter(|list| !list[1].is_null()) {
            return Ok(several.iter().map(|one| json!({field: [one]})).collect());
        }
    }
    if is_reply {
        return Ok(vec![reply.into()]);
    }
    // A graph's output is its whole state, which ends with the answer.
    if let Some(mut chat) = reply.get("messages").and_then(frameworks::chat) {
        return Ok(Vec::from_iter(chat.pop()));
    }
    let wrapped = ["body", "outputBodyJson", "generations", "result", "text"]
        .iter()
        .find_map(|it| reply.remove_entry(*it));
    match wrapped.map_or_else(|| RESPONSE.take(&mut reply), |found| Ok(Some(found)))? {
        Some((name, inner)) => answers(&name, inner, outer),
        None => Err(not_understood(name, "answer", &reply)),
    }
}

/// The Vercel AI SDK gives a reply's calls as a list, alone or beside its `text`.
fn of_vercel(value: Value) -> Value {
    let calls = value.get("toolCalls").unwrap_or(&value);
    match calls[0]["toolCallId"].is_string() || value["toolCalls"].is_array() {
        true => {
            json!({"role": "assistant", "content": value.get("text").or(value.get("content")), "tool_calls": calls})
        }
        false => value,
    }
}

/// A list may hold several answers, the pieces of one, or its sentences.
fn listed(mut items: Vec<Value>) -> Vec<Value> {
    if let [Value::Array(batch)] = items.as_mut_slice() {
        items = std::mem::take(batch);
    }
    let answer = |item: &Value| {
        let message = item.get("message").unwrap_or(item);
        let converted = frameworks::message(message).unwrap_or_else(|| message.clone());
        let is_generation = item.get("generation_info").or(item.get("finish_reason")).is_some();
        match &item["text"] {
            _ if is_reply(&converted) && converted["type"] != "message" => Some(converted),
            text => Some(text.clone()).filter(|text| text.is_string() && is_generation),
        }
    };
    let is_item = |item: &Value| {
        item["role"].is_string() || item["call_id"].is_string() || item["type"] == "reasoning"
    };
    match items.iter().map(answer).collect::<Option<Vec<_>>>() {
        Some(answers) if !answers.is_empty() => answers,
        _ if items.iter().any(is_item) => vec![json!({"output": items})],
        _ if items.iter().any(|item| item["type"].is_string()) => vec![json!({"content": items})],
        _ => vec![items.into()],
    }
}

pub fn failed(error: &Value) -> Problem {
    let cause = error["message"].as_str().map_or_else(|| error.to_string(), String::from);
    Problem::invalid(format!("The call failed, so it has no response: {}", abridge(&cause)))
}

fn not_understood(name: &str, part: &str, fields: &Fields) -> Problem {
    let found = Vec::from_iter(fields.keys().take(8).map(|field| format!("`{field}`"))).join(", ");
    Problem::invalid(abridge(&format!(
        "`{name}` is an object with no {part} in it that esci knows; it has {found}. Log text, messages, or the provider's own body."
    )))
}

fn lift(inner: &mut Fields, names: &[&str], outer: &mut Fields) {
    for (name, value) in names.iter().filter_map(|name| inner.remove_entry(*name)) {
        if !value.is_null() {
            outer.entry(name).or_insert(value);
        }
    }
}
