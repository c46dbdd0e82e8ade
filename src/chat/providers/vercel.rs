//! The message parts of the Vercel AI SDK, for its models and for its user interfaces.

use crate::{
    chat::{conversation::Call, messages, node::Node, reader::Reader},
    problem::Problem,
};

pub fn part(reader: &mut Reader, part: &Node) -> Result<bool, Problem> {
    let held = part.find(&["toolInvocation"]).unwrap_or_else(|| part.clone());
    let Some(id) = held.string("toolCallId").map(String::from) else {
        let media_type = part.string("mediaType").or(part.string("mime_type"));
        if let Some((media_type, data)) = media_type.zip(part.string("data")) {
            reader.file(part, part.find(&["filename"]), media_type, data);
            return Ok(true);
        }
        return Ok(part.kind() == "step-start");
    };
    // For a user interface, one part holds a call and its result, and its type may name the tool.
    let in_type = || part.kind().strip_prefix("tool-").map(String::from);
    let tool = held.get("toolName").label()?.or_else(in_type);
    if part.kind().starts_with("tool-approval") {
        return Ok(false);
    }
    if !["tool-result", "tool-error"].contains(&part.kind()) {
        let arguments = held.find(&["input", "args"]).unwrap_or_else(|| held.get("input"));
        reader.details.provider_tools |= held.get("providerExecuted").value == true;
        reader
            .call(Call { id: Some(id.clone()), tool: tool.clone(), ..Call::default() }, &arguments);
    }
    if let Some(output) = held.find(&["output", "result", "error", "errorText"]) {
        let kinds = ["text", "json", "error-text", "error-json", "content", "execution-denied"];
        let value = output.find(&["value", "reason"]).filter(|_| kinds.contains(&output.kind()));
        let is_content = output.kind() == "content";
        let value = value.unwrap_or(output);
        reader.result(Some(id), tool, |reader| {
            if is_content {
                return messages::content(reader, &value);
            }
            reader.data(&value);
            Ok(())
        })?;
    }
    Ok(true)
}
