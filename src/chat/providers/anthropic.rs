//! The content blocks of Anthropic's Messages.

use crate::{
    chat::{conversation::Call, node::Node, reader::Reader},
    problem::Problem,
};

pub fn part(reader: &mut Reader, block: &Node) -> Result<bool, Problem> {
    match block.kind() {
        "thinking" | "redacted_thinking" => {}
        "text" if block.has("text") => {
            let is_cited =
                block.get("citations").value.as_array().is_some_and(|all| !all.is_empty());
            reader.cited_text(&block.get("text"), is_cited)?;
        }
        "tool_use" | "server_tool_use" | "mcp_tool_use" if block.has("name") => {
            let call = Call {
                id: block.get("id").token(),
                tool: block.get("name").label()?,
                ..Call::default()
            };
            reader.details.provider_tools |= block.kind() != "tool_use";
            reader.call(call, &block.get("input"));
        }
        "compaction" if block.string("content").is_some() => {
            reader.summary(&block.get("content"))?
        }
        kind if kind.ends_with("tool_result") && block.has("tool_use_id") => {
            let read = |reader: &mut Reader| result(reader, &block.get("content"));
            reader.result(block.get("tool_use_id").token(), None, read)?;
        }
        "tool_addition" if block.get("tool").has("definition") => {
            reader.definitions(&[block.get("tool").get("definition")])?;
        }
        "mcp_tool_listing" if block.has("tools") => {
            reader.definitions(&block.get("tools").items()?)?
        }
        "document" => return document(reader, block),
        "search_result" => {
            let id = reader.document_id(block.find(&["source", "title"]));
            passages(reader, &id, &block.get("content"))?;
        }
        // Its page comes encrypted, so only the title can be read.
        "web_search_result" => {
            let id = reader.document_id(block.find(&["url"]));
            reader.document(&id, &block.get("title"));
            reader.details.context_missing = true;
            reader.skip(&block.get("encrypted_content"));
        }
        "web_fetch_result" => {
            if !document(reader, &block.get("content"))? {
                reader.skip(&block.get("content"));
            }
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn result(reader: &mut Reader, content: &Node) -> Result<(), Problem> {
    for item in content.one_or_more()? {
        match part(reader, &item)? {
            true => {}
            // A server's tool, such as code execution, gives one object of its own shape.
            false if !content.value.is_array() => reader.data(&item),
            false => reader.skip(&item),
        }
    }
    Ok(())
}

/// A PDF, or a document given by its address, is not read.
fn document(reader: &mut Reader, block: &Node) -> Result<bool, Problem> {
    let source = block.get("source");
    let text = match source.kind() {
        "text" => source.get("data"),
        "content" => source.get("content"),
        _ => return Ok(false),
    };
    let id = reader.document_id(block.find(&["title"]));
    if let Some(context) = block.find(&["context"]) {
        reader.document(&id, &context);
    }
    passages(reader, &id, &text)?;
    Ok(true)
}

fn passages(reader: &mut Reader, id: &str, content: &Node) -> Result<(), Problem> {
    for passage in content.one_or_more()? {
        match passage.find(&["text"]) {
            Some(text) => reader.document(id, &text),
            None if passage.value.is_string() => reader.document(id, &passage),
            None => reader.skip(&passage),
        }
    }
    Ok(())
}
