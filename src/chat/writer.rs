//! Writes a conversation in OpenAI's chat form: to store it, or to ask an LLM again.

use serde_json::{Value, json};

use super::{
    conversation::{Conversation, Fields, Message, Part},
    details::CallDetails,
    plain::Text,
};
use crate::files::sha256;

/// Stands in for a message that has no text. Dropping the message could break the turn order or
/// orphan a tool call, and some servers refuse empty content.
const ELIDED: &str = "...";

impl Conversation {
    /// Fields of a request to /explain, which read back as the same parts in the same order.
    pub fn to_fields(&self) -> Fields {
        let mut fields = self.tools_and_settings();
        let response = self.answer.as_ref().map(|answer| Text::of(answer).ok_or(answer));
        let plain = match self.prompt.as_slice() {
            [only] if only.role == "user" && fields.is_empty() => Text::of(only),
            _ => None,
        };
        let whole = |message: &Message| {
            let mut written = write(message, parts(message), |id| id.into());
            if message.provider_ran {
                written["provider_ran"] = true.into();
            }
            written
        };
        if self.details != CallDetails::default() {
            fields.insert("call_details".into(), json!(self.details));
        }
        let (name, prompt, response) = match (plain, response) {
            // Units have no form as a message.
            (Some(units @ Text::Elements(_)), Some(Err(answer))) => {
                ("prompt", json!(units), whole(answer))
            }
            (_, Some(Err(answer))) => {
                ("messages", self.said().chain([answer]).map(whole).collect(), Value::Null)
            }
            (Some(text), response) => ("prompt", json!(text), json!(response.and_then(Result::ok))),
            (None, response) => {
                ("messages", self.said().map(whole).collect(), json!(response.and_then(Result::ok)))
            }
        };
        fields.extend([(name.into(), prompt), ("response".into(), response)]);
        fields
    }

    /// Fields of a chat completion request for the prompt. Any server takes text in one string.
    pub fn to_llm_request(&self) -> Fields {
        let mut fields = self.tools_and_settings();
        let messages = self.said().map(|message| write(message, joined(message), short_id));
        let mut messages = Vec::from_iter(messages);
        let calls = messages.iter_mut().filter_map(|it| it.get_mut("tool_calls")?.as_array_mut());
        for arguments in calls.flatten().filter_map(|it| it.pointer_mut("/function/arguments")) {
            if *arguments == "" {
                *arguments = "{}".into();
            }
        }
        fields.insert("messages".into(), messages.into());
        let parallel = self.details.parallel_tool_calls.filter(|_| fields.contains_key("tools"));
        fields.extend(parallel.map(|it| ("parallel_tool_calls".into(), it.into())));
        fields
            .extend(self.details.reasoning_effort.map(|it| ("reasoning_effort".into(), json!(it))));
        fields
    }

    fn said(&self) -> impl Iterator<Item = &Message> {
        self.prompt.iter().filter(|message| message.definition.is_none())
    }

    fn tools_and_settings(&self) -> Fields {
        let mut fields = self.settings.clone();
        let tools = Vec::from_iter(
            self.prompt.iter().filter_map(|it| it.definition.clone()).filter(Value::is_object),
        );
        match tools.is_empty() {
            true => fields.remove("tool_choice"),
            false => fields.insert("tools".into(), tools.into()),
        };
        fields
    }
}

/// OpenAI has no part for a document's text, so that is written as Anthropic's.
fn parts(message: &Message) -> Value {
    let part = |part: &&Part| match &part.place.document {
        Some(id) => {
            json!({"type": "document", "title": id, "source": {"type": "text", "data": part.text}})
        }
        None => json!({"type": "text", "text": part.text}),
    };
    match Vec::from_iter(message.content()).as_slice() {
        [] => Value::Null,
        [only] if only.place.document.is_none() => json!(only.text),
        several => several.iter().map(part).collect(),
    }
}

fn joined(message: &Message) -> Value {
    let texts = message.content().map(|part| part.text.as_str());
    let text = Vec::from_iter(texts.filter(|text| !text.trim().is_empty())).join("\n");
    match (text.is_empty(), message.parts.iter().find_map(Part::call)) {
        (false, _) => text.into(),
        (true, None) => ELIDED.into(),
        (true, Some(_)) => Value::Null,
    }
}

/// OpenAI's chat API refuses a longer id than this, though its Responses API makes them.
fn short_id(id: &str) -> String {
    if id.len() <= 40 { id.into() } else { format!("call_{}", &sha256(id.as_bytes())[..32]) }
}

fn write(message: &Message, content: Value, id: fn(&str) -> String) -> Value {
    let mut written = json!({"role": message.role, "content": content});
    let call_id = message.call_id.as_deref().map(id);
    for (field, value) in [
        ("name", &message.name),
        ("tool_call_id", &call_id),
        ("reasoning_content", &message.reasoning),
    ] {
        if let Some(value) = value {
            written[field] = json!(value);
        }
    }
    let mut listed = Vec::new();
    for (call, arguments) in message.calls().filter(|(call, _)| call.written_at.is_none()) {
        let function = json!({"name": call.tool, "arguments": arguments.text});
        if call.is_legacy {
            written["function_call"] = function;
        } else {
            let id = call.id.as_deref().map(id);
            let mut entry = match call.is_custom {
                true => {
                    json!({"id": id, "type": "custom", "custom": {"name": call.tool, "input": arguments.text}})
                }
                false => json!({"id": id, "type": "function", "function": function}),
            };
            if let Some(signature) = &call.signature {
                entry["extra_content"] = json!({"google": {"thought_signature": signature}});
            }
            listed.push(entry);
        }
    }
    if !listed.is_empty() {
        written["tool_calls"] = listed.into();
    }
    written
}
