//! The parts of Gemini's generateContent. Its JSON takes each name in either case.

use crate::{
    chat::{
        conversation::{Call, Message},
        messages,
        node::Node,
        reader::Reader,
    },
    problem::Problem,
};

pub fn part(reader: &mut Reader, part: &Node) -> Result<bool, Problem> {
    let signature = part.find(&["thoughtSignature", "thought_signature"]);
    if part.get("thought").value == true && part.find(&["functionCall", "function_call"]).is_none()
    {
        // Thinking is neither answer nor source.
    } else if let Some(function) = part.find(&["functionCall", "function_call"]) {
        let call = Call {
            id: function.get("id").token(),
            tool: function.get("name").label()?,
            signature: signature.and_then(|signature| signature.token()),
            ..Call::default()
        };
        reader.call(call, &function.get("args"));
    } else if let Some(function) = part.find(&["functionResponse", "function_response"]) {
        reader.result(function.get("id").token(), function.get("name").label()?, |reader| {
            reader.data(&unwrapped(function.get("response")));
            function.get("parts").items().map(|media| media.iter().for_each(|it| reader.skip(it)))
        })?;
    } else if let Some(code) = part.find(&["executableCode", "executable_code"]) {
        reader.details.provider_tools = true;
        reader.call(Call { tool: Some(CODE.into()), ..Call::default() }, &code.get("code"));
    } else if let Some(run) = part.find(&["codeExecutionResult", "code_execution_result"]) {
        reader.result(None, Some(CODE.into()), |reader| {
            reader.data(&run.get("output"));
            Ok(())
        })?;
    } else if let Some(used) =
        part.find(&["toolCall", "tool_call"]).filter(|it| it.value.is_object())
    {
        let call = Call { id: used.get("id").token(), tool: own_tool(&used)?, ..Call::default() };
        reader.details.provider_tools = true;
        reader.call(call, &used.get("args"));
    } else if let Some(answer) = part.find(&["toolResponse", "tool_response"]) {
        reader.result(answer.get("id").token(), own_tool(&answer)?, |reader| {
            match answer.get("response").find(&["search_suggestions", "searchSuggestions"]) {
                Some(widget) => reader.lacks(&widget),
                None => reader.data(&answer.get("response").text_alone()),
            }
            Ok(())
        })?;
    } else if let Some(blob) = part.find(&["inlineData", "inline_data"]) {
        let media_type =
            blob.find(&["mimeType", "mime_type"]).map(|it| it.text()).unwrap_or_default();
        let data = blob.string("data").unwrap_or_default();
        reader.file(part, blob.find(&["displayName", "display_name"]), &media_type, data);
    } else {
        let fields = part.value.as_object().into_iter().flatten();
        return Ok(signature.is_some() && fields.filter(|(_, it)| !it.is_null()).count() == 1);
    }
    Ok(true)
}

const CODE: &str = "code_execution";

fn own_tool(holder: &Node) -> Result<Option<String>, Problem> {
    let kind = holder.find(&["toolType", "tool_type"]).map(|it| it.label()).transpose()?;
    Ok(kind.flatten().map(|it| it.to_lowercase()))
}

/// What was retrieved for a candidate. Of a web page only the address is given.
pub fn grounding(reader: &mut Reader, candidate: &Node) -> Result<(), Problem> {
    candidate
        .find(&["urlContextMetadata", "url_context_metadata"])
        .iter()
        .for_each(|it| reader.lacks(it));
    let Some(metadata) = candidate.find(&["groundingMetadata", "grounding_metadata"]) else {
        return Ok(());
    };
    let chunks = metadata.find(&["groundingChunks", "grounding_chunks"]);
    let mut is_open = false;
    for chunk in chunks.map(|it| it.items()).transpose()?.unwrap_or_default() {
        let context = chunk.find(&["retrievedContext", "retrieved_context", "maps"]);
        let Some((text, context)) = context.and_then(|it| Some((it.find(&["text"])?, it))) else {
            reader.lacks(&chunk);
            continue;
        };
        if !std::mem::replace(&mut is_open, true) {
            reader.begin(Message { name: Some("retrieval".into()), ..Message::new("tool") }, None);
        }
        let id = reader.document_id(context.find(&["title", "uri"]));
        reader.document(&id, &text);
        reader.details.provider_tools = true;
    }
    Ok(())
}

/// The calls that Google's SDK ran by itself. Its history starts with the request's own contents.
pub fn automatic_calls(reader: &mut Reader, reply: &Node) -> Result<(), Problem> {
    let names = ["automatic_function_calling_history", "automaticFunctionCallingHistory"];
    let history = reply.find(&names).map(|it| it.items()).transpose()?.unwrap_or_default();
    let is_said_by_the_user = |content: &Node| {
        let parts = content.get("parts").items().unwrap_or_default();
        let is_result = |it: &Node| it.find(&["functionResponse", "function_response"]).is_some();
        content.string("role") != Some("model") && !parts.iter().any(is_result)
    };
    let start = history.iter().rposition(is_said_by_the_user).map_or(0, |at| at + 1);
    history[start..].iter().try_for_each(|it| messages::message(reader, it, None, Some("user")))
}

/// Gemini takes only an object as a result, so callers wrap theirs in one of a single field.
fn unwrapped(response: Node) -> Node {
    let is_alone = response.value.as_object().is_some_and(|fields| fields.len() == 1);
    response.find(&["output", "result", "content"]).filter(|_| is_alone).unwrap_or(response)
}
