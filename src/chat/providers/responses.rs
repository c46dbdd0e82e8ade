//! The items of OpenAI's Responses API other than its messages, and the steps of Gemini's
//! Interactions API, which has the same shape.

use crate::{
    chat::{
        conversation::{Call, Message},
        messages,
        node::Node,
        reader::Reader,
        tools,
    },
    problem::Problem,
};

/// Where a provider's own tool has its arguments, and its result.
const ARGUMENTS: [&str; 7] =
    ["revised_prompt", "arguments", "action", "actions", "operation", "code", "queries"];
/// The provider runs these, whether or not it gives their results.
const HOSTED: [&str; 4] = ["web_search", "file_search", "code_interpreter", "retrieval"];
const RESULTS: [&str; 5] = ["error", "output", "outputs", "results", "result"];

pub fn item(reader: &mut Reader, item: &Node, position: Option<usize>) -> Result<(), Problem> {
    let kind = item.kind();
    let id = item.find(&["call_id", "id"]).and_then(|id| id.token());
    let call = |reader: &mut Reader, tool, arguments: Node| {
        reader.continue_turn(position);
        let is_custom = kind == "custom_tool_call";
        reader.call(Call { id: id.clone(), tool, is_custom, ..Call::default() }, &arguments);
    };
    let answer = |reader: &mut Reader, output: Node| {
        reader.begin(Message { call_id: id.clone(), ..Message::new("tool") }, position);
        result(reader, kind, &output)
    };
    let name = || item.get("name").label();
    let own_tool = kind.strip_suffix("_call").or((kind == "program").then_some(kind));
    let approved = item.string("approval_request_id").filter(|it| reader.knows_call(it));
    match (kind, own_tool.filter(|_| id.is_some() || item.find(&ARGUMENTS).is_some())) {
        ("reasoning" | "thought", _) => {}
        // Its request was the call.
        ("mcp_approval_response" | "mcp_call", _) if approved.is_some() => {
            if let Some(outcome) = item.find(&["error", "output", "reason"]) {
                reader.begin(
                    Message { call_id: approved.map(String::from), ..Message::new("tool") },
                    position,
                );
                reader.data(&outcome);
            }
        }
        ("configuration_update", _) if item.get("tools").has("add") => {
            reader.details.provider_tools = true;
            tools::definitions(reader, &item.get("tools").get("add"))?;
        }
        // These give the pages' addresses, and not their text.
        ("google_search_result" | "url_context_result", _) => {
            reader.details.context_missing = true;
            answer(reader, item.get("text"))?;
        }
        ("item_reference" | "compaction", _) => reader.lacks(item),
        ("function_call", _) => call(reader, name()?, item.get("arguments")),
        ("custom_tool_call", _) => call(reader, name()?, item.get("input")),
        ("function_call_output" | "custom_tool_call_output", _) => {
            answer(reader, item.get("output"))?
        }
        ("mcp_list_tools" | "tool_search_output" | "additional_tools", _) if item.has("tools") => {
            reader.details.provider_tools = true;
            tools::definitions(reader, &item.get("tools"))?;
        }
        ("mcp_approval_request", _) if item.has("arguments") => {
            reader.details.provider_tools = true;
            call(reader, name()?, item.get("arguments"));
        }
        // Where the provider runs the tool, one item holds the call and its result.
        (_, Some(tool)) => {
            reader.details.provider_tools = true;
            let arguments = item.find(&ARGUMENTS).unwrap_or_else(|| item.get("arguments"));
            call(reader, name()?.or(Some(tool.into())), arguments);
            match item.find(&RESULTS) {
                Some(picture) if tool == "image_generation" => reader.skip(&picture),
                Some(output) => answer(reader, output)?,
                None if HOSTED.contains(&tool) => {
                    reader.details.context_missing = true;
                    answer(reader, item.get("output"))?;
                }
                None => {}
            }
        }
        _ => match item.find(&RESULTS) {
            Some(output) if kind.ends_with("_output") || kind.ends_with("_result") => {
                answer(reader, output)?
            }
            _ => reader.skip(item),
        },
    }
    Ok(())
}

fn result(reader: &mut Reader, kind: &str, output: &Node) -> Result<(), Problem> {
    match kind {
        "file_search_call" => {
            for found in output.items()? {
                let id = reader.document_id(found.find(&["filename", "file_id"]));
                reader.document(&id, &found.get("text"));
            }
        }
        "shell_call_output" | "code_interpreter_call" if output.value.is_array() => {
            for run in output.items()? {
                let texts = Vec::from_iter(["stdout", "stderr", "logs"].map(|it| run.find(&[it])));
                texts.iter().flatten().for_each(|text| reader.data(text));
                if texts.iter().all(Option::is_none) {
                    reader.skip(&run);
                }
            }
        }
        "computer_call_output" => reader.skip(output),
        _ => messages::content(reader, output)?,
    }
    Ok(())
}

/// A prompt that OpenAI keeps. Only its variables are here.
pub fn stored_prompt(reader: &mut Reader, prompt: &Node) -> Result<(), Problem> {
    reader.details.context_missing = true;
    variables(reader, &prompt.get("variables"))
}

pub fn variables(reader: &mut Reader, variables: &Node) -> Result<(), Problem> {
    let Some(names) = variables.value.as_object().filter(|it| !it.is_empty()) else {
        return Ok(());
    };
    reader.begin(Message::new("user"), None);
    names.keys().try_for_each(|name| messages::content(reader, &variables.get(name)))
}
