//! The tools that a request offers.

use serde_json::{Value, json};

use super::{
    conversation::{Fields, Message, TOOL_DEFINITION},
    node::Node,
    plain::LONGEST_LABEL,
    reader::Reader,
};
use crate::problem::Problem;

const SCHEMAS: [&str; 5] =
    ["parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema"];
/// In these, the names are the caller's own, and each value is a schema.
const NAMED_SCHEMAS: [&str; 4] = ["properties", "$defs", "definitions", "patternProperties"];
/// Their values are data.
const VALUES: [&str; 5] = ["enum", "const", "default", "examples", "required"];

/// Each definition becomes a message whose parts are its descriptions.
pub fn definitions(reader: &mut Reader, list: &Node) -> Result<(), Problem> {
    // The Vercel AI SDK has them by name.
    if let Value::Object(named) = list.value {
        return named
            .keys()
            .try_for_each(|name| named_definition(reader, &list.get(name), Some(name)));
    }
    for listed in list.items()? {
        let mut declared = listed.find(&["functionDeclarations", "function_declarations"]);
        if listed.kind() == "namespace" {
            declared = listed.find(&["tools"]);
        }
        match declared {
            Some(declared) => {
                // A namespace has a description of its own, and no place in a chat completion.
                if listed.has("name") {
                    definition(reader, &listed)?;
                }
                declared.items()?.iter().try_for_each(|it| definition(reader, it))?;
            }
            None if listed.find(&["cachePoint"]).is_some() => {}
            None => definition(reader, &listed)?,
        }
    }
    Ok(())
}

pub fn definition(reader: &mut Reader, listed: &Node) -> Result<(), Problem> {
    named_definition(reader, listed, None)
}

fn named_definition(
    reader: &mut Reader,
    listed: &Node,
    key: Option<&String>,
) -> Result<(), Problem> {
    let key = key.filter(|it| it.len() <= LONGEST_LABEL && listed.has("description"));
    let tool = listed.find(&["function", "custom", "toolSpec"]).unwrap_or_else(|| listed.clone());
    // A provider's own tool, such as its web search, has no name or no text of the caller's.
    let Some(name) = tool.get("name").label()?.or(key.cloned()) else {
        reader.details.provider_tools |= listed.value.is_object();
        reader.skip(listed);
        return Ok(());
    };
    let schema = tool.find(&SCHEMAS).map(|it| it.find(&["json"]).unwrap_or(it));
    let kind = if listed.kind() == "custom" && schema.is_none() { "custom" } else { "function" };
    reader.details.provider_tools |= !["", "function", "custom", "tool"].contains(&listed.kind());
    let description = tool.find(&["description"]).filter(|text| text.value != "");
    let mut function = json!({"name": name});
    for (field, value) in [
        ("description", description.as_ref().map(|text| text.value.clone())),
        ("parameters", schema.as_ref().map(|schema| json_schema(schema.whole()))),
        ("strict", tool.find(&["strict"]).map(|strict| strict.whole().clone())),
        ("format", tool.find(&["format"]).map(|format| grammar(format.whole()))),
    ] {
        if let Some(value) = value {
            function[field] = value;
        }
    }
    let definition = Some(json!({"type": kind, kind: function}));
    reader.begin(Message { name: Some(name), definition, ..Message::new(TOOL_DEFINITION) }, None);
    reader.text(&description.unwrap_or_else(|| tool.get("name")))?;
    schema.iter().try_for_each(|schema| descriptions(reader, schema))
}

/// A custom tool's format, which the chat API nests where the Responses API does not.
fn grammar(format: &Value) -> Value {
    match format.get("definition") {
        Some(text) => {
            json!({"type": "grammar", "grammar": {"definition": text, "syntax": format["syntax"]}})
        }
        None => format.clone(),
    }
}

/// What a schema says in words, and the values that it allows.
pub fn descriptions(reader: &mut Reader, node: &Node) -> Result<(), Problem> {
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

/// Gemini's schemas name their types in capitals and mark null apart, and its SDK writes them in snake case.
pub fn json_schema(schema: &Value) -> Value {
    let fields = match schema {
        Value::Object(fields) => fields,
        Value::Array(items) => return items.iter().map(json_schema).collect(),
        plain => return plain.clone(),
    };
    let mut converted = Fields::new();
    for (name, value) in fields {
        let value = match (name.as_str(), value) {
            (name, _) if VALUES.contains(&name) => value.clone(),
            (_, Value::Null) | ("nullable" | "propertyOrdering" | "property_ordering", _) => {
                continue;
            }
            ("type", Value::String(kind)) if schema["nullable"] == true => {
                json!([kind.to_lowercase(), "null"])
            }
            ("type", Value::String(kind)) => kind.to_lowercase().into(),
            (name, Value::Object(named)) if NAMED_SCHEMAS.contains(&name) => {
                named.iter().map(|(name, it)| (name.clone(), json_schema(it))).collect()
            }
            _ => json_schema(value),
        };
        converted.insert(in_camel_case(name), value);
    }
    converted.into()
}

fn in_camel_case(name: &str) -> String {
    match name.split_once('_') {
        Some((first @ ("any" | "min" | "max" | "additional"), rest))
            if rest.is_ascii() && !rest.is_empty() =>
        {
            format!("{first}{}{}", rest[..1].to_uppercase(), &rest[1..])
        }
        _ => name.into(),
    }
}
