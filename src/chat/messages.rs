//! Reads any provider's messages. Their parts are told apart by shape, so a chat may mix them.

use serde_json::Value;

use super::{
    conversation::Message,
    node::Node,
    providers::{anthropic, bedrock, gemini, genai, openai, responses, vercel},
    reader::Reader,
};
use crate::problem::Problem;

type PartReader = fn(&mut Reader, &Node) -> Result<bool, Problem>;

/// OpenAI's comes last, since it takes a part that has only a `text`.
const PART_READERS: [PartReader; 6] =
    [anthropic::part, gemini::part, bedrock::part, genai::part, vercel::part, openai::part];

/// The types of the parts besides text that a tool's result may be made of. Any other is the tool's own word.
const MEDIA: &str = "image image_url input_image audio input_audio video file input_file document \
    search_result resource media blob uri tool-approval-response tool_reference image-data image-url \
    image-file-id file-data file-url file-id";

/// A list of messages, each of which must have a role.
pub fn chat(reader: &mut Reader, list: &Node) -> Result<(), Problem> {
    let all = list.items()?;
    let last_of_user = all.iter().rposition(|it| it.string("role") == Some("user"));
    // Anthropic clears such a message once the user speaks again.
    let is_cleared = |at: usize, it: &Node| {
        it.string("clear_at") == Some("next_user_message") && Some(at) < last_of_user
    };
    let mut shown = all.iter().enumerate().filter(|(at, it)| !is_cleared(*at, it));
    shown.try_for_each(|(position, node)| message(reader, node, Some(position), None))
}

/// Gemini's `contents`. Its SDKs also take bare text.
pub fn contents(reader: &mut Reader, list: &Node) -> Result<(), Problem> {
    let mut numbered = list.one_or_more()?.into_iter().enumerate();
    numbered.try_for_each(|(position, node)| message(reader, &node, Some(position), Some("user")))
}

/// The `input` or `output` of OpenAI's Responses. The assistant's items in a row are one turn.
pub fn items(reader: &mut Reader, list: &Node, is_input: bool) -> Result<(), Problem> {
    for (position, item) in list.one_or_more()?.iter().enumerate() {
        let position = is_input.then_some(position);
        if item.string("role") == Some("assistant") || item.kind() == "model_output" {
            reader.continue_turn(position);
            content(reader, &item.get("content"))?;
            openai::calls(reader, item)?;
        } else if item.kind().is_empty()
            && item.has("id")
            && item.find(&["role", "content"]).is_none()
        {
            reader.lacks(&item.get("id"));
        } else if item.kind() == "user_input" || item.kind() == "text" && is_input {
            message(reader, item, position, Some("user"))?;
        } else if item.kind() == "text" {
            reader.continue_turn(position);
            content(reader, item)?;
        } else if item.kind().is_empty() || item.string("role").is_some() && !item.has("tools") {
            message(reader, item, position, item.value.is_string().then_some("user"))?;
        } else {
            responses::item(reader, item, position)?;
        }
    }
    Ok(())
}

/// With a `default_role`, the message may lack one, or be bare content.
pub fn message(
    reader: &mut Reader,
    node: &Node,
    position: Option<usize>,
    default_role: Option<&str>,
) -> Result<(), Problem> {
    let mut role = match (node.get("role").label()?, default_role) {
        (Some(role), _) if role == "model" && reader.renames_roles => "assistant".into(),
        (Some(role), _) => role,
        (None, Some(role)) => role.into(),
        (None, None) => return Err(node.invalid("has no `role`")),
    };
    let mut name = node.get("name").label()?;
    // LangGraph gives a result its tool's name for a role.
    if reader.has_called(&role)
        && !["system", "developer", "user", "assistant", "tool", "function"]
            .contains(&role.as_str())
    {
        name = Some(std::mem::replace(&mut role, "tool".into()));
    }
    let mut call_id = node.get("tool_call_id").token();
    if role == "tool" {
        let named =
            node.find(&["tool_name", "toolName", "function"]).filter(|it| it.value.is_string());
        name = name.or(named.map(|it| it.label()).transpose()?.flatten());
        let listed = node.get("tool_call_ids").items().unwrap_or_default();
        call_id =
            call_id.or_else(|| node.get("toolCallId").token()).or_else(|| listed.first()?.token());
    }
    let provider_ran = node.get("provider_ran").value == true;
    let has_calls = position.is_some() && node.has("tool_calls");
    let reasoning = has_calls.then(|| node.get("reasoning_content").token()).flatten();
    reader.begin(
        Message { role, name, call_id, provider_ran, reasoning, ..Message::default() },
        position,
    );
    let instead = node.find(&["refusal"]).or(node.get("audio").find(&["transcript"]));
    let said = node.find(&["content", "parts"]).filter(|it| it.value != "" || instead.is_none());
    // Inspect keeps a tool's error beside its empty result.
    let error =
        node.get("error").find(&["message"]).filter(|_| reader.place.usual_role() == "tool");
    error.iter().for_each(|it| reader.data(it));
    match said.or(instead) {
        Some(found) => content(reader, &found)?,
        None if node.find(&["role", "tool_calls", "function_call"]).is_none() => {
            content(reader, node)?
        }
        None => {}
    }
    openai::calls(reader, node)
}

/// Text, a part, or a list of parts.
pub fn content(reader: &mut Reader, node: &Node) -> Result<(), Problem> {
    match node.value {
        Value::Null => Ok(()),
        value if reader.place.usual_role() == "tool" && !is_parts(value) => {
            reader.data(node);
            Ok(())
        }
        Value::Array(_) => node.items()?.iter().enumerate().try_for_each(|(position, item)| {
            reader.place.part = Some(position);
            part(reader, item)
        }),
        _ => part(reader, node),
    }
}

/// A tool's result may also be JSON of the tool's own.
fn is_parts(value: &Value) -> bool {
    let Some(items) = value.as_array() else { return false };
    let is_surely_one = |item: &Value| match item["type"].as_str() {
        Some("text" | "input_text" | "output_text") => {
            item["text"].is_string() || item["content"].is_string()
        }
        Some(kind) => kind.contains("tool") && kind.contains("res"),
        None => false,
    };
    let may_be_one = |item: &Value| {
        let fields = item.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null());
        match item["type"].as_str() {
            // One field is all that a record keeps of a part which was skipped.
            _ if item.get("type").is_some() && fields.clone().count() <= 1 => true,
            Some(kind) => MEDIA.split_whitespace().any(|it| it == kind) && item["name"].is_null(),
            None if item["text"].is_string() => fields.count() == 1,
            None => ["functionResponse", "function_response", "toolResult"]
                .iter()
                .any(|it| item[it].is_object()),
        }
    };
    items.iter().all(may_be_one)
        || items.iter().all(|it| it.get("type").is_some()) && items.iter().any(is_surely_one)
}

fn part(reader: &mut Reader, node: &Node) -> Result<(), Problem> {
    if !node.value.is_object() {
        return reader.text(node);
    }
    for read in PART_READERS {
        if read(reader, node)? {
            return Ok(());
        }
    }
    reader.skip(node);
    Ok(())
}
