//! What a request offers or demands besides its messages: tools, and the form of the answer.

use serde_json::{Value, json};

use super::{
    conversation::{Message, TOOL_DEFINITION},
    node::Node,
    reader::Reader,
};
use crate::problem::Problem;

const SCHEMAS: [&str; 4] =
    ["parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema"];

/// Each definition becomes a message whose parts are its descriptions.
pub fn definitions(reader: &mut Reader, list: &Node) -> Result<(), Problem> {
    for listed in list.items()? {
        match listed.find(&["functionDeclarations", "function_declarations"]) {
            Some(declared) => declared.items()?.iter().try_for_each(|it| definition(reader, it))?,
            None if listed.find(&["cachePoint"]).is_some() => {}
            None => definition(reader, &listed)?,
        }
    }
    Ok(())
}

fn definition(reader: &mut Reader, listed: &Node) -> Result<(), Problem> {
    let tool = listed.find(&["function", "custom", "toolSpec"]).unwrap_or_else(|| listed.clone());
    // A provider's own tool, such as its web search, has no name or no text of the caller's.
    let Some(name) = tool.get("name").label()? else {
        reader.skip(listed);
        return Ok(());
    };
    let schema = tool.find(&SCHEMAS).or_else(|| tool.get("inputSchema").find(&["json"]));
    let description = tool.find(&["description"]).filter(|text| text.value != "");
    let mut function = json!({"name": name});
    for (field, value) in [
        ("description", description.as_ref().map(|text| text.value.clone())),
        ("parameters", schema.as_ref().map(|schema| json_schema(schema.whole()))),
        ("strict", tool.find(&["strict"]).map(|strict| strict.whole().clone())),
    ] {
        if let Some(value) = value {
            function[field] = value;
        }
    }
    let definition = Some(json!({"type": "function", "function": function}));
    reader.begin(Message { name: Some(name), definition, ..Message::new(TOOL_DEFINITION) }, None);
    reader.text(&description.unwrap_or_else(|| tool.get("name")))?;
    schema.iter().try_for_each(|schema| descriptions(reader, schema))
}

/// What a schema says in words, and the values that it allows.
fn descriptions(reader: &mut Reader, node: &Node) -> Result<(), Problem> {
    let fields = match node.value {
        Value::Object(fields) => fields,
        Value::Array(_) => return node.items()?.iter().try_for_each(|it| descriptions(reader, it)),
        _ => return Ok(()),
    };
    for (name, value) in fields {
        match (name.as_str(), value) {
            ("description", Value::String(_)) | ("enum", Value::Array(_)) => {
                reader.data(&node.get(name))
            }
            (_, Value::Object(_) | Value::Array(_)) => descriptions(reader, &node.get(name))?,
            _ => {}
        }
    }
    Ok(())
}

/// Gemini's schemas name their types in capitals.
fn json_schema(schema: &Value) -> Value {
    let field = |(name, value): (&String, &Value)| match value {
        Value::String(kind) if name == "type" => (name.clone(), kind.to_lowercase().into()),
        _ => (name.clone(), json_schema(value)),
    };
    match schema {
        Value::Object(fields) => Value::Object(fields.iter().map(field).collect()),
        Value::Array(items) => items.iter().map(json_schema).collect(),
        plain => plain.clone(),
    }
}

/// As OpenAI's chat API takes it.
pub fn response_format(request: &Node) -> Option<Value> {
    let config = request
        .find(&["generationConfig", "generation_config", "config"])
        .unwrap_or(request.clone());
    let gemini = config.find(&[
        "responseJsonSchema",
        "response_json_schema",
        "responseSchema",
        "response_schema",
    ]);
    let stated = request.find(&["text", "output_config"]).and_then(|it| it.find(&["format"]));
    if let Some(format) = request.find(&["response_format"]) {
        return Some(format.whole().clone());
    }
    if let Some(schema) = stated.as_ref().and_then(|it| it.find(&["schema"])).or(gemini) {
        let name = stated.as_ref().and_then(|it| it.string("name")).unwrap_or("response");
        let strict = stated.is_some_and(|it| it.get("strict").value == true);
        let format = json!({"name": name, "schema": json_schema(schema.whole()), "strict": strict});
        return Some(json!({"type": "json_schema", "json_schema": format}));
    }
    let media_type = config.find(&["responseMimeType", "response_mime_type"]);
    let wants_json = stated.is_some_and(|it| it.kind() == "json_object")
        || media_type.is_some_and(|it| it.value == "application/json");
    wants_json.then(|| json!({"type": "json_object"}))
}

/// As OpenAI's chat API takes it. `None` where the LLM may choose.
pub fn tool_choice(request: &Node) -> Option<Value> {
    let config = request.find(&["toolConfig", "tool_config"]).unwrap_or(request.clone());
    let choice = config.find(&[
        "tool_choice",
        "toolChoice",
        "functionCallingConfig",
        "function_calling_config",
    ])?;
    let named = [choice.get("function"), choice.clone(), choice.get("tool")];
    if let Some(name) = named.iter().find_map(|it| it.string("name")) {
        return Some(json!({"type": "function", "function": {"name": name}}));
    }
    let mode = choice.value.as_str().or(choice.string("type")).or(choice.string("mode"));
    match mode.or(choice.has("any").then_some("any"))?.to_lowercase().as_str() {
        "any" | "required" => Some("required".into()),
        "none" => Some("none".into()),
        _ => None,
    }
}
