//! The parts of Gemini's generateContent. Its JSON takes each name in either case.

use crate::{
    chat::{conversation::Call, node::Node, reader::Reader},
    problem::Problem,
};

pub fn part(reader: &mut Reader, part: &Node) -> Result<bool, Problem> {
    let signature = part.find(&["thoughtSignature", "thought_signature"]);
    if part.get("thought").value == true {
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
        reader.call(Call { tool: Some(CODE.into()), ..Call::default() }, &code.get("code"));
    } else if let Some(run) = part.find(&["codeExecutionResult", "code_execution_result"]) {
        reader.result(None, Some(CODE.into()), |reader| {
            reader.data(&run.get("output"));
            Ok(())
        })?;
    } else if let Some(blob) = part.find(&["inlineData", "inline_data"]) {
        let media_type =
            blob.find(&["mimeType", "mime_type"]).map(|it| it.text()).unwrap_or_default();
        let data = blob.string("data").unwrap_or_default();
        reader.file(part, blob.find(&["displayName", "display_name"]), &media_type, data);
    } else {
        return Ok(signature.is_some() && !part.has("text"));
    }
    Ok(true)
}

const CODE: &str = "code_execution";

/// Gemini takes only an object as a result, so callers wrap theirs in one of a single field.
fn unwrapped(response: Node) -> Node {
    let is_alone = response.value.as_object().is_some_and(|fields| fields.len() == 1);
    response.find(&["output", "result", "content"]).filter(|_| is_alone).unwrap_or(response)
}
