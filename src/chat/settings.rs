//! What a request demands of its answer, as OpenAI's chat API takes it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{details::Effort, node::Node, tools::json_schema};

const GEMINI_SCHEMAS: [&str; 4] =
    ["responseJsonSchema", "response_json_schema", "responseSchema", "response_schema"];

fn config<'a>(request: &Node<'a>) -> Node<'a> {
    request.find(&["generationConfig", "generation_config", "config"]).unwrap_or(request.clone())
}

/// That of OpenAI's Responses, of Anthropic, or of Bedrock.
fn stated_format<'a>(request: &Node<'a>) -> Option<Node<'a>> {
    let nested = request.find(&["text", "output_config"]).and_then(|it| it.find(&["format"]));
    let bedrock = request.get("outputConfig").get("textFormat").get("structure");
    nested.or(request.find(&["output_format"])).or(bedrock.find(&["jsonSchema"]))
}

/// The schema that the answer must follow.
pub fn format_schema<'a>(request: &Node<'a>) -> Option<Node<'a>> {
    let openai = request.get("response_format").get("json_schema");
    let holders = [Some(openai), stated_format(request)].into_iter().flatten();
    holders.filter_map(|it| it.find(&["schema"])).next().or(config(request).find(&GEMINI_SCHEMAS))
}

pub fn response_format(request: &Node) -> Option<Value> {
    if let Some(format) = request.find(&["response_format"]) {
        return Some(format.whole().clone());
    }
    let stated = stated_format(request);
    if let Some(schema) = format_schema(request) {
        // Bedrock's is JSON in a string.
        let spelled = schema.whole().as_str().and_then(|it| it.parse().ok());
        let schema = json_schema(spelled.as_ref().unwrap_or(schema.value));
        let name = stated.as_ref().and_then(|it| it.string("name")).unwrap_or("response");
        let strict = stated.is_some_and(|it| it.get("strict").value == true);
        let format = json!({"name": name, "schema": schema, "strict": strict});
        return Some(json!({"type": "json_schema", "json_schema": format}));
    }
    let media_type = config(request).find(&["responseMimeType", "response_mime_type"]);
    let wants_json = stated.is_some_and(|it| it.kind() == "json_object")
        || media_type.is_some_and(|it| it.value == "application/json");
    wants_json.then(|| json!({"type": "json_object"}))
}

/// `None` where the LLM may choose.
pub fn tool_choice(request: &Node) -> Option<Value> {
    let names = ["toolConfig", "tool_config"];
    let holder = request.find(&names).or(config(request).find(&names)).unwrap_or(request.clone());
    let choices = ["tool_choice", "toolChoice", "functionCallingConfig", "function_calling_config"];
    let choice = holder.find(&choices)?;
    if let Some(one) = named(&choice) {
        return Some(one);
    }
    let choice = choice.find(&["allowed_tools"]).unwrap_or(choice);
    let mode = choice.value.as_str().or(choice.string("mode")).or(choice.string("type"));
    let mode = match mode.or(choice.has("any").then_some("any"))?.to_lowercase().as_str() {
        "any" | "required" => "required",
        "none" => return Some("none".into()),
        _ => "auto",
    };
    let allowed = choice.find(&["tools", "allowedFunctionNames", "allowed_function_names"]);
    let allowed = allowed.and_then(|it| it.items().ok()).unwrap_or_default();
    let one =
        |it: &Node| it.value.as_str().map(|name| tool("function", name)).or_else(|| named(it));
    match (mode, Vec::from_iter(allowed.iter().filter_map(one)).as_slice()) {
        ("auto", []) => None,
        (_, []) => Some(mode.into()),
        ("required", [only]) => Some(only.clone()),
        (_, tools) => {
            Some(json!({"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": tools}}))
        }
    }
}

fn named(choice: &Node) -> Option<Value> {
    let holders =
        [choice.get("function"), choice.get("custom"), choice.clone(), choice.get("tool")];
    let name = holders.iter().find_map(|it| it.string("name")).or(choice.string("toolName"))?;
    Some(tool(if choice.kind() == "custom" { "custom" } else { "function" }, name))
}

fn tool(kind: &str, name: &str) -> Value {
    json!({"type": kind, kind: {"name": name}})
}

pub fn reasoning_effort(request: &Node) -> Option<Effort> {
    let thinking = config(request).find(&["thinkingConfig", "thinking_config"]);
    let level = thinking.and_then(|it| it.find(&["thinkingLevel", "thinking_level"]));
    let nested =
        ["reasoning", "output_config"].iter().find_map(|it| request.get(it).find(&["effort"]));
    let effort = request.find(&["reasoning_effort"]).or(nested).or(level)?;
    Effort::deserialize(json!(effort.value.as_str()?.to_lowercase())).ok()
}

pub fn parallel_tool_calls(request: &Node) -> Option<bool> {
    let disabled = request.get("tool_choice").get("disable_parallel_tool_use").value.as_bool();
    request.get("parallel_tool_calls").value.as_bool().or(disabled.map(|it| !it))
}
