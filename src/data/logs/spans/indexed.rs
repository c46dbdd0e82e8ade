//! Conventions that spell a list as numbered attributes: OpenInference, and the older GenAI ones
//! that OpenLLMetry sends.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    chat::Fields,
    data::logs::embedded::{embedded, parsed},
};

/// The items of the list `name`, each as its own attributes, by number.
pub fn list(attributes: &Fields, name: &str) -> BTreeMap<usize, Fields> {
    let mut items = BTreeMap::<usize, Fields>::new();
    for (key, value) in attributes {
        let rest = key.strip_prefix(name).and_then(|rest| rest.strip_prefix('.')?.split_once('.'));
        if let Some((Ok(number), field)) = rest.map(|(number, field)| (number.parse(), field)) {
            items.entry(number).or_default().insert(field.into(), value.clone());
        }
    }
    // Phoenix exports such a list as one value.
    let whole = attributes
        .get(name)
        .cloned()
        .map(parsed)
        .and_then(|it| serde_json::from_value::<Vec<Fields>>(it).ok());
    items.extend(whole.into_iter().flatten().enumerate());
    items
}

fn field<'a>(item: &'a Fields, name: &str) -> &'a Value {
    item.get(name).unwrap_or(&Value::Null)
}

fn call(id: &Value, name: &Value, arguments: &Value) -> Value {
    json!({"id": id, "function": {"name": name, "arguments": arguments}})
}

pub fn openinference_message(item: &Fields) -> Value {
    let part = |part: &Fields| json!({"type": field(part, "message_content.type"), "text": field(part, "message_content.text")});
    let mut parts = Vec::from_iter(list(item, "message.contents").values().map(part));
    // Its calls are listed on their own too.
    parts.retain(|it| it["type"] != "tool_use");
    let content = field(item, "message.content");
    // Gemini takes only an object as a result, so callers wrap theirs.
    let wrapped = embedded(content).filter(|it| {
        *field(item, "message.role") == "tool" && it.as_object().is_some_and(|it| it.len() == 1)
    });
    let content =
        wrapped.as_ref().and_then(|it| it.get("result").or(it.get("output"))).unwrap_or(content);
    let called = |it: &Fields| {
        let mut call = call(
            field(it, "tool_call.id"),
            field(it, "tool_call.function.name"),
            field(it, "tool_call.function.arguments"),
        );
        call["extra_content"] =
            json!({"google": {"thought_signature": field(it, "tool_call.reasoning_signature")}});
        call
    };
    let legacy = item.get("message.function_call_name").map(|name| {
        json!({"name": name, "arguments": field(item, "message.function_call_arguments_json")})
    });
    json!({
        "role": field(item, "message.role"),
        "name": field(item, "message.name"),
        "content": if parts.is_empty() { content.clone() } else { parts.into() },
        "tool_call_id": field(item, "message.tool_call_id"),
        "tool_calls": Value::from_iter(list(item, "message.tool_calls").values().map(called)),
        "function_call": legacy,
    })
}

pub fn openinference_tool(item: &Fields) -> Value {
    parsed(field(item, "tool.json_schema").clone())
}

pub fn openllmetry_message(item: &Fields, default_role: &str) -> Value {
    // A list of parts is sent as its JSON.
    let content = field(item, "content");
    let parts = embedded(content).filter(|parts| parts[0]["type"].is_string());
    let called = |it: &Fields| call(field(it, "id"), field(it, "name"), field(it, "arguments"));
    json!({
        "role": item.get("role").cloned().unwrap_or(default_role.into()),
        "content": parts.as_ref().unwrap_or(content),
        "refusal": field(item, "refusal"),
        "tool_call_id": field(item, "tool_call_id"),
        "tool_calls": Value::from_iter(list(item, "tool_calls").values().map(called)),
    })
}

pub fn openllmetry_tool(item: &Fields) -> Value {
    let schema = item.get("parameters").or(item.get("input_schema")).cloned().map(parsed);
    json!({"name": field(item, "name"), "description": field(item, "description"), "parameters": schema})
}
