//! The content blocks of Bedrock's Converse, each an object of one field.

use crate::{
    chat::{conversation::Call, node::Node, reader::Reader},
    problem::Problem,
};

pub fn part(reader: &mut Reader, block: &Node) -> Result<bool, Problem> {
    if let Some(used) = block.find(&["toolUse"]) {
        let call = Call {
            id: used.get("toolUseId").token(),
            tool: used.get("name").label()?,
            ..Call::default()
        };
        reader.call(call, &used.get("input"));
    } else if let Some(result) = block.find(&["toolResult"]) {
        let read = |reader: &mut Reader| result_content(reader, &result.get("content"));
        reader.result(result.get("toolUseId").token(), None, read)?;
    } else if let Some(attached) = block.find(&["document"]) {
        document(reader, block, &attached)?;
    } else if let Some(found) = block.find(&["searchResult"]) {
        let id = reader.document_id(found.find(&["source", "title"]));
        found.get("content").items()?.iter().for_each(|it| reader.document(&id, &it.get("text")));
    } else if let Some(cited) = block.find(&["citationsContent"]) {
        let citations = cited.get("citations").items()?;
        reader.details.context_missing |= citations.iter().any(|it| it.get("location").has("web"));
        for piece in cited.get("content").items()? {
            reader.cited_text(&piece.get("text"), true)?;
        }
    } else if let Some(text) = block.get("guardContent").get("text").find(&["text"]) {
        reader.text(&text)?;
    } else {
        return Ok(block.find(&["reasoningContent", "cachePoint"]).is_some());
    }
    Ok(true)
}

fn result_content(reader: &mut Reader, content: &Node) -> Result<(), Problem> {
    for item in content.items()? {
        match item.find(&["text", "json"]) {
            Some(data) => reader.data(&data),
            None if part(reader, &item)? => {}
            None => reader.skip(&item),
        }
    }
    Ok(())
}

fn document(reader: &mut Reader, block: &Node, attached: &Node) -> Result<(), Problem> {
    let source = attached.get("source");
    let name = attached.find(&["name"]);
    let Some(content) = source.find(&["text", "content"]) else {
        let is_text = matches!(attached.string("format"), Some("txt" | "md" | "csv" | "html"));
        match source.string("bytes").filter(|_| is_text) {
            Some(encoded) => reader.file(block, name, "text/plain", encoded),
            None => reader.skip(block),
        }
        return Ok(());
    };
    let id = reader.document_id(name);
    let passages = content.one_or_more()?.into_iter().map(|it| it.find(&["text"]).unwrap_or(it));
    for passage in attached.find(&["context"]).into_iter().chain(passages) {
        reader.document(&id, &passage);
    }
    Ok(())
}
