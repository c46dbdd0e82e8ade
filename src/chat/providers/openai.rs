//! OpenAI's Chat Completions, and the content parts that its Responses API shares.

use crate::json;
use crate::{
    chat::{conversation::Call, node::Node, reader::Reader},
    problem::Problem,
};

const NAMES: [&str; 3] = ["name", "function", "toolName"];

pub fn part(reader: &mut Reader, part: &Node) -> Result<bool, Problem> {
    if matches!(part.kind(), "file" | "input_file") {
        let file = part.find(&["file"]).unwrap_or_else(|| part.clone());
        let url = file.string("file_data").and_then(|url| url.strip_prefix("data:"));
        let Some((media_type, data)) = url.and_then(|url| url.split_once(";base64,")) else {
            return Ok(false);
        };
        reader.file(part, file.find(&["filename"]), media_type, data);
        return Ok(true);
    }
    // MCP's embedded resource.
    if let Some(text) = part.get("resource").find(&["text"]) {
        return reader.text(&text).map(|()| true);
    }
    if !["", "text", "input_text", "output_text", "refusal"].contains(&part.kind()) {
        return Ok(false);
    }
    reader.details.context_missing |= cites_what_is_not_here(part);
    let Some(text) = part.find(&["text", "refusal"]) else { return Ok(false) };
    reader.text(&text).map(|()| true)
}

/// Those that stand beside a message's content.
pub fn calls(reader: &mut Reader, message: &Node) -> Result<(), Problem> {
    for listed in message.get("tool_calls").items()? {
        // Gemini's OpenAI-compatible API adds this.
        let signature = listed.get("extra_content").get("google").get("thought_signature").token();
        let id = listed.find(&["id", "toolCallId"]).and_then(|it| it.token());
        let named = Call { id, signature, is_custom: listed.has("custom"), ..Call::default() };
        // Inspect and others have the name and the arguments on the call itself.
        let flat = listed.find(&NAMES).filter(|it| it.value.is_string()).map(|_| listed.clone());
        match listed.find(&["function", "custom"]).filter(|it| it.value.is_object()).or(flat) {
            Some(function) => call(reader, &function, named)?,
            None => reader.skip(&listed),
        }
    }
    reader.details.context_missing |= cites_what_is_not_here(message);
    if let Some(audio) = message.find(&["audio"]) {
        reader.skip(&audio);
    }
    match message.find(&["function_call"]) {
        Some(function) => call(reader, &function, Call { is_legacy: true, ..Call::default() }),
        None => Ok(()),
    }
}

fn call(reader: &mut Reader, function: &Node, call: Call) -> Result<(), Problem> {
    let arguments =
        function.find(&["arguments", "input", "args"]).unwrap_or_else(|| function.get("arguments"));
    let text = match arguments.whole() {
        // Top-level `messages` has always counted offsets within such arguments' compact JSON.
        value if value.is_object() && !reader.renames_roles => json::sorted(value).to_string(),
        _ => arguments.text(),
    };
    let tool = function.find(&NAMES).map(|it| it.label()).transpose()?.flatten();
    reader.call_with_text(Call { tool, ..call }, &arguments, text);
    Ok(())
}

/// The pages of a web search are cited, but not given.
fn cites_what_is_not_here(holder: &Node) -> bool {
    let cited = holder.get("annotations").items().unwrap_or_default();
    cited.iter().any(|it| it.kind() == "url_citation")
}
