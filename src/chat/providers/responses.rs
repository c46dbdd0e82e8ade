//! The items of OpenAI's Responses API, other than its messages.

use super::openai;
use crate::{
    chat::{
        conversation::{Call, Message},
        node::Node,
        reader::Reader,
    },
    problem::Problem,
};

pub fn item(reader: &mut Reader, item: &Node, position: Option<usize>) -> Result<(), Problem> {
    let call_id = item.find(&["call_id", "id"]).and_then(|id| id.token());
    let call = |reader: &mut Reader, tool, arguments: Node| {
        reader.continue_turn(position);
        reader.call(Call { id: call_id.clone(), tool, ..Call::default() }, &arguments);
    };
    let result = Message { call_id: call_id.clone(), ..Message::new("tool") };
    match item.kind() {
        "reasoning" => {}
        "function_call" => call(reader, item.get("name").label()?, item.get("arguments")),
        "custom_tool_call" => call(reader, item.get("name").label()?, item.get("input")),
        "function_call_output" | "custom_tool_call_output" => {
            reader.begin(result, position);
            output(reader, &item.get("output"))?;
        }
        // OpenAI runs these two itself, so one item holds the call and its result.
        "mcp_call" => {
            call(reader, item.get("name").label()?, item.get("arguments"));
            reader.begin(result, position);
            reader.data(&item.find(&["error"]).unwrap_or_else(|| item.get("output")));
        }
        "file_search_call" if item.has("results") => {
            call(reader, Some("file_search".into()), item.get("queries"));
            reader.begin(result, position);
            for found in item.get("results").items()? {
                let id = reader.document_id(found.find(&["filename", "file_id"]));
                reader.document(&id, &found.get("text"));
            }
        }
        _ => reader.skip(item),
    }
    Ok(())
}

fn output(reader: &mut Reader, output: &Node) -> Result<(), Problem> {
    if !output.value.is_array() {
        reader.data(output);
        return Ok(());
    }
    for part in output.items()? {
        if !openai::part(reader, &part)? {
            reader.skip(&part);
        }
    }
    Ok(())
}
