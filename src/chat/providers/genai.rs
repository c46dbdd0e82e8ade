//! The message parts of OpenTelemetry's conventions for generative AI.

use crate::{
    chat::{conversation::Call, node::Node, reader::Reader},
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
        ("tool_call_response", _) => reader.result(part.get("id").token(), None, |reader| {
            reader.data(&part.find(&["result"]).unwrap_or_else(|| part.get("response")));
            Ok(())
        })?,
        _ => return Ok(false),
    }
    Ok(true)
}
