//! The message parts of OpenTelemetry's conventions for generative AI.

use crate::{
    chat::{conversation::Call, messages, node::Node, reader::Reader},
    problem::Problem,
};

pub fn part(reader: &mut Reader, part: &Node) -> Result<bool, Problem> {
    match (part.kind(), part.find(&["content"])) {
        ("reasoning", _) => {}
        ("text", Some(text)) if text.value.is_string() => reader.text(&text)?,
        ("tool_call", _) if part.string("name").is_some() => {
            let call = Call {
                id: part.get("id").token(),
                tool: part.get("name").label()?,
                ..Call::default()
            };
            // LangChain's part of the same type has `args`.
            reader.call(call, &part.find(&["args"]).unwrap_or_else(|| part.get("arguments")));
        }
        ("server_tool_call", _) if part.has("server_tool_call") => {
            let call = Call {
                id: part.get("id").token(),
                tool: part.get("name").label()?,
                ..Call::default()
            };
            reader.details.provider_tools = true;
            reader.call(call, &part.get("server_tool_call"));
        }
        ("tool_call_response" | "server_tool_call_response", _) => {
            let own = part.find(&["server_tool_call_response"]).map(Node::text_alone);
            let response = part.find(&["result"]).or(own);
            let response = response.unwrap_or_else(|| part.get("response"));
            let read = |reader: &mut Reader| messages::content(reader, &response);
            reader.result(part.get("id").token(), part.get("name").label()?, read)?;
        }
        ("compaction", None) => reader.lacks(part),
        ("blob", Some(data)) => {
            let encoded = data.value.as_str().unwrap_or_default();
            reader.file(part, None, part.string("mime_type").unwrap_or_default(), encoded);
        }
        _ => return Ok(false),
    }
    Ok(true)
}
