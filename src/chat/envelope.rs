//! Finds the messages in a provider's request and reply, which are told apart by their fields.

use super::{
    conversation::Message,
    messages,
    node::Node,
    providers::{gemini, responses},
    reader::Reader,
};
use crate::problem::{Problem, abridge};

/// Why a reply ended, where a filter ended it.
const FILTERS: [&str; 7] = [
    "content_filter",
    "SAFETY",
    "RECITATION",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "IMAGE_SAFETY",
];

pub fn read_request(reader: &mut Reader, request: &Node) -> Result<(), Problem> {
    reader.renames_roles = true;
    let systems = ["system", "instructions", "systemInstruction", "system_instruction"];
    if let Some(system) = request.find(&systems).or_else(|| request.get("config").find(&systems)) {
        reader.begin(Message::new("system"), None);
        messages::content(reader, &system.find(&["parts"]).unwrap_or(system))?;
    }
    // These name text that the provider keeps, and that esci cannot see.
    let kept = [
        "previous_response_id",
        "conversation",
        "cachedContent",
        "cached_content",
        "previous_interaction_id",
    ];
    let threaded = request.get("thread").find(&["previous_message_id", "id"]);
    let kept = request.find(&kept).or(request.get("config").find(&kept)).or(threaded);
    kept.iter().for_each(|node| reader.lacks(node));
    reader.details.context_missing |= request.has("promptVariables");
    reader.details.provider_tools |= request.find(&["mcp_servers", "web_search_options"]).is_some();
    let template = request.find(&["prompt"]).filter(|it| it.value.is_object());
    template.iter().try_for_each(|it| responses::stored_prompt(reader, it))?;
    if let Some(list) = request.find(&["messages"]) {
        messages::chat(reader, &list)
    } else if let Some(list) = request.find(&["contents"]) {
        messages::contents(reader, &list)
    } else if let Some(list) = request.find(&["input"]) {
        request
            .find(&["prompt"])
            .iter()
            .filter(|_| template.is_none())
            .for_each(|it| reader.skip(it));
        messages::items(reader, &list, true)
    } else if let Some(text) = request.find(&["prompt"]).filter(|it| it.value.is_string()) {
        messages::message(reader, &text, None, Some("user"))
    } else if let Some(variables) = request.find(&["promptVariables"]) {
        responses::variables(reader, &variables)
    } else if reader.details.context_missing {
        Ok(())
    } else {
        Err(request.invalid(
            "has no `messages`, `input` or `contents`. Send the body of a call to OpenAI, Anthropic, Gemini or Bedrock's Converse",
        ))
    }
}

pub fn read_reply(reader: &mut Reader, reply: &Node) -> Result<(), Problem> {
    reader.renames_roles = true;
    reader.details.filtered |= reply.string("stopReason") == Some("guardrail_intervened");
    let edits = reply.get("context_management").get("applied_edits").items().unwrap_or_default();
    let clears_results = edits.iter().any(|it| it.kind().starts_with("clear_tool_uses"));
    reader.details.context_missing |= clears_results || reply.has("previous_response_id");
    gemini::automatic_calls(reader, reply)?;
    let feedback = reply.find(&["promptFeedback", "prompt_feedback"]);
    if let Some(reason) = feedback.and_then(|it| it.find(&["blockReason", "block_reason"])) {
        return Err(stopped_by_a_filter(reply, &reason));
    }
    let message = if let Some(list) = reply.find(&["choices", "candidates"]) {
        let mut answers = list.items()?.into_iter();
        let first = answers.next().ok_or_else(|| list.invalid("is empty"))?;
        answers.for_each(|other| reader.skip(&other));
        gemini::grounding(reader, &first)?;
        let whole = first.find(&["message", "content", "text"]);
        let reason = first.find(&["finishReason", "finish_reason"]);
        let says_anything = |it: &Node| {
            it.value.is_string()
                || it
                    .find(&["content", "parts", "tool_calls", "refusal"])
                    .is_some_and(|it| it.value != "")
        };
        if let Some(reason) = reason.filter(|it| FILTERS.iter().any(|filter| it.value == filter))
            && !whole.as_ref().is_some_and(says_anything)
        {
            return Err(stopped_by_a_filter(reply, &reason));
        }
        whole.ok_or_else(|| {
            first.invalid("has no message. If it is a chunk of a stream, send the finished body")
        })?
    } else if let Some(items) =
        reply.find(&["output", "steps", "outputs"]).filter(|it| it.value.is_array())
    {
        // Or its first item would go on from an assistant's message at the end of the request.
        let asked = std::mem::take(&mut reader.messages);
        messages::items(reader, &items, false)?;
        reader.messages.splice(0..0, asked);
        return Ok(());
    } else if let Some(message) = reply
        .get("output")
        .find(&["message"])
        .or(reply.find(&["message"]).filter(|it| it.value.is_object()))
    {
        message
    } else if reply.find(&["content", "parts", "tool_calls", "refusal", "function_call"]).is_some()
    {
        // Google's ADK has a candidate's content on the reply itself.
        gemini::grounding(reader, reply)?;
        reply.find(&["content"]).filter(|it| it.has("parts")).unwrap_or_else(|| reply.clone())
    } else if let Some(error) = reply.find(&["error", "promptFeedback"]) {
        let cause = error.find(&["message"]).unwrap_or(error).text();
        return Err(
            reply.invalid(&format!("has no answer, since the call failed: {}", abridge(&cause)))
        );
    } else {
        return Err(reply.invalid(
            "is an object with no answer in it. Send text, or the body that the provider sent back",
        ));
    };
    messages::message(reader, &message, None, Some("assistant"))
}

fn stopped_by_a_filter(reply: &Node, reason: &Node) -> Problem {
    reply.invalid(&format!("has no answer, since a filter stopped it: {}", abridge(&reason.text())))
}

/// Whether this is server-sent events, as a provider streams its reply in.
pub fn is_event_stream(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let data = lines.find(|line| {
        !line.starts_with("event:") && !line.starts_with("id:") && !line.starts_with(':')
    });
    data.and_then(|line| line.strip_prefix("data:"))
        .is_some_and(|json| json.trim_start().starts_with("{\""))
}
