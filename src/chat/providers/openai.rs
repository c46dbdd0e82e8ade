//! OpenAI's Chat Completions, and the content parts that its Responses API shares.

use crate::json;
use crate::{
    chat::{conversation::Call, node::Node, reader::Reader},
    problem::Problem,
};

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
    let Some(text) = part.find(&["text", "refusal"]) else { return Ok(false) };
    reader.text(&text).map(|()| true)
}

/// Those that stand beside a message's content.
pub fn calls(reader: &mut Reader, message: &Node) -> Result<(), Problem> {
    for listed in message.get("tool_calls").items()? {
        // Gemini's OpenAI-compatible API adds this.
        let signature = listed.get("extra_content").get("google").get("thought_signature").token();
        let named = Call { id: listed.get("id").token(), signature, ..Call::default() };
        match listed.find(&["function", "custom"]) {
            Some(function) => call(reader, &function, named)?,
            None => reader.skip(&listed),
        }
    }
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
        function.find(&["arguments", "input"]).unwrap_or_else(|| function.get("arguments"));
    let text = match arguments.whole() {
        // Top-level `messages` has always counted offsets within such arguments' compact JSON.
        value if value.is_object() && !reader.renames_roles => json::sorted(value).to_string(),
        _ => arguments.text(),
    };
    reader.call_with_text(Call { tool: function.get("name").label()?, ..call }, &arguments, text);
    Ok(())
}
