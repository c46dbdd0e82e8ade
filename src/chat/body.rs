//! From the fields of a request or a log's line to their conversation.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use serde_untagged::UntaggedEnumVisitor;
use utoipa::ToSchema;

use super::{
    conversation::{Conversation, Fields, Message, usual_role},
    details::CallDetails,
    envelope::{is_event_stream, read_reply, read_request},
    messages,
    node::Node,
    plain::Text,
    reader::Reader,
    sender, settings, tools,
    usage::Usage,
    written,
};
use crate::{
    problem::{Problem, abridge, from_fields},
    size,
    warning::{Warning, WarningCode},
};

/// Text, or the body that the LLM's provider sent back.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Response {
    Text(Text),
    #[schema(value_type = Object)]
    Body(Value),
}

/// The fields that may hold a conversation.
#[derive(Clone, Copy, Default)]
pub struct Body<'a> {
    pub prompt: Option<&'a Text>,
    pub messages: Option<&'a Value>,
    pub request: Option<&'a Value>,
    pub tools: Option<&'a Value>,
    pub documents: Option<&'a Value>,
    pub response_format: Option<&'a Value>,
    pub tool_choice: Option<&'a Value>,
    pub call_details: Option<&'a CallDetails>,
    pub response: Option<&'a Response>,
}

#[derive(Clone, Default)]
pub struct Reading {
    pub conversation: Conversation,
    /// The LLM that a provider's body names.
    pub llm: Option<String>,
    pub warnings: Vec<Warning>,
    /// The user, the session and the sender's own labels, where a provider's body has them.
    pub labels: BTreeMap<String, String>,
}

/// For a line of a pair file or a log. Those carry fields of their own, so unknown ones are ignored.
pub fn read_fields(fields: &Fields) -> Result<Reading, Problem> {
    with_body(fields, |body| body.read())
}

/// Leaves only what is read of the caller's structures. They read as before, with the same paths.
pub fn drop_unread(fields: &mut Fields) -> Result<Reading, Problem> {
    let (reading, kept) = with_body(fields, |body| {
        let usage = Usage::default();
        let reading = body.read_noting(&usage)?;
        let structures = [
            ("messages", body.messages),
            ("request", body.request),
            ("tools", body.tools),
            ("documents", body.documents),
            ("response", body.reply()),
        ];
        let kept = structures
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), usage.kept(value?)?)));
        Ok((reading, Vec::from_iter(kept)))
    })?;
    fields.extend(kept);
    Ok(reading)
}

fn with_body<T>(
    fields: &Fields,
    work: impl FnOnce(Body) -> Result<T, Problem>,
) -> Result<T, Problem> {
    #[derive(Deserialize)]
    struct Typed {
        #[serde(alias = "prompt_sentences")]
        prompt: Option<Text>,
        #[serde(alias = "response_sentences")]
        response: Option<Response>,
        call_details: Option<CallDetails>,
    }
    let Typed { prompt, response, call_details } = from_fields(fields)?;
    let field = |name: &str| fields.get(name).filter(|value| !value.is_null());
    let beside_a_chat = |name: &str| field(name).filter(|_| prompt.is_none());
    let body = Body {
        prompt: prompt.as_ref(),
        messages: field("messages"),
        request: beside_a_chat("request").filter(|_| field("messages").is_none()),
        tools: beside_a_chat("tools"),
        documents: beside_a_chat("documents"),
        response_format: field("response_format"),
        tool_choice: field("tool_choice"),
        call_details: call_details.as_ref(),
        response: response.as_ref(),
    };
    work(body)
}

impl<'a> Body<'a> {
    /// With no `response`, the answer is the chat's last assistant message, if it has one.
    pub fn read(self) -> Result<Reading, Problem> {
        self.read_noting(&Usage::default())
    }

    fn read_noting(self, usage: &Usage) -> Result<Reading, Problem> {
        let answer = if let Some(Response::Text(text)) = self.response { Some(text) } else { None };
        for text in self.prompt.into_iter().chain(answer) {
            if let Text::Elements(elements) = text {
                size::check_parts(elements.len())?;
            }
        }
        let mut reader = Reader::default();
        reader.details = self.call_details.cloned().unwrap_or_default();
        self.read_prompt(&mut reader, usage)?;
        let asked = reader.messages.len();
        self.read_response(&mut reader, usage)?;
        reader.check_size()?;
        let mut prompt = std::mem::take(&mut reader.messages);
        let mut warnings = Vec::new();
        let mut answer = take_answer(&mut prompt, &mut warnings);
        if self.response.is_some() && (answer.is_none() || prompt.len() < asked) {
            return Err(Problem::invalid("`response` holds no message of the assistant's."));
        }
        for message in prompt.iter_mut().skip(asked).filter(|it| it.calls().next().is_some()) {
            message.provider_ran = true;
            reader.details.provider_tools = true;
        }
        let mut replaced = 0..reader.compacted_at;
        prompt.retain(|it| {
            replaced.next().is_none() || usual_role(&it.role) == "system" || it.definition.is_some()
        });
        self.add_tools_and_documents(&mut prompt, &mut reader, usage)?;
        written::mark(prompt.iter_mut().chain(&mut answer));
        let settings = self.settings(&mut prompt, &mut reader, usage)?;
        reader.check_size()?;
        let mut details = reader.details;
        warnings.splice(0..0, skipped_parts(&reader.skipped));
        let more = details.warnings().into_iter();
        warnings.extend(
            more.filter(|it| it.code != WarningCode::ContentSkipped || reader.skipped.is_empty()),
        );
        details.content_skipped |= !reader.skipped.is_empty();
        let conversation = Conversation { prompt, answer, settings, details };
        let labels = sender::labels(self.request.into_iter().chain(self.reply()));
        Ok(Reading { conversation, llm: self.llm(usage), warnings, labels })
    }

    fn reply(self) -> Option<&'a Value> {
        if let Some(Response::Body(body)) = self.response { Some(body) } else { None }
    }

    fn read_prompt(self, reader: &mut Reader, usage: &Usage) -> Result<(), Problem> {
        match (self.prompt, self.messages, self.request) {
            (Some(_), None, None) if self.tools.or(self.documents).is_some() => {
                Err(Problem::invalid(
                    "`tools` and `documents` go with `messages`. With `prompt`, put documents in its array.",
                ))
            }
            (Some(text), None, None) => {
                reader.messages.push(text.message("user"));
                text.check_ids("prompt")
            }
            (None, Some(list), None) => {
                messages::chat(reader, &Node::root("messages", list, usage))
            }
            (None, None, Some(body)) => read_request(reader, &Node::root("request", body, usage)),
            (None, None, None) => {
                Err(Problem::invalid("`prompt` is missing. Send it, `messages` or `request`."))
            }
            (_, _, None) => Err(Problem::invalid("Send `prompt` or `messages`, not both.")),
            _ => Err(Problem::invalid(
                "Send `request` in place of `prompt` and `messages`, not beside them.",
            )),
        }
    }

    fn read_response(self, reader: &mut Reader, usage: &Usage) -> Result<(), Problem> {
        match self.response {
            Some(Response::Text(Text::Plain(text)))
                if self.request.is_some() && is_event_stream(text) =>
            {
                Err(Problem::invalid(
                    "`response` is a captured stream. Send the finished body, or import it as a log.",
                ))
            }
            Some(Response::Text(text)) => {
                let mut answer = text.message("assistant");
                for part in answer.parts.iter_mut().filter(|_| self.prompt.is_none()) {
                    let element = part.place.element.map(|at| format!("/{at}")).unwrap_or_default();
                    let field = if part.place.document.is_some() { "/text" } else { "" };
                    part.place.path = Some(format!("/response{element}{field}"));
                }
                reader.messages.push(answer);
                text.check_ids("response")
            }
            Some(Response::Body(body)) => read_reply(reader, &Node::root("response", body, usage)),
            None => Ok(()),
        }
    }

    /// Tools come after the system prompt, and documents before the user's first words.
    fn add_tools_and_documents(
        self,
        prompt: &mut Vec<Message>,
        reader: &mut Reader,
        usage: &Usage,
    ) -> Result<(), Problem> {
        let request = Node::root("request", self.request.unwrap_or(&Value::Null), usage);
        let nested = ["toolConfig", "config"].map(|holder| request.get(holder).get("tools"));
        let beside = Node::root("tools", self.tools.unwrap_or(&Value::Null), usage);
        for list in [beside, request.get("tools"), request.get("functions")].iter().chain(&nested) {
            tools::definitions(reader, list)?;
        }
        let mut added = std::mem::take(&mut reader.messages);
        added.extend(prompt.extract_if(.., |it| it.definition.is_some()));

        reader.begin(Message::new("user"), None);
        let beside = Node::root("documents", self.documents.unwrap_or(&Value::Null), usage);
        for document in [beside.items()?, request.get("documents").items()?].concat() {
            let text = document.find(&["text"]).unwrap_or_else(|| document.clone());
            if !text.value.is_string() {
                return Err(document.invalid("must be an object with `id` and `text`"));
            }
            document.get("id").label()?;
            let id = reader.document_id(document.find(&["id", "title"]));
            reader.document(&id, &text);
        }
        let start = prompt
            .iter()
            .take_while(|it| matches!(it.role.as_str(), "system" | "developer"))
            .count();
        match (reader.messages.pop().filter(|it| !it.parts.is_empty()), prompt.get_mut(start)) {
            (Some(documents), Some(first)) if first.role == "user" => {
                drop(first.parts.splice(0..0, documents.parts))
            }
            (documents, _) => added.extend(documents),
        }
        prompt.splice(start..start, added);
        Ok(())
    }

    /// What the format's schema says in words ends the prompt, where it moves no other part's number.
    fn settings(
        self,
        prompt: &mut Vec<Message>,
        reader: &mut Reader,
        usage: &Usage,
    ) -> Result<Fields, Problem> {
        let beside =
            json!({"response_format": self.response_format, "tool_choice": self.tool_choice});
        let request = Node::root("request", self.request.unwrap_or(&Value::Null), usage);
        let unnoted = Usage::default();
        let holders = [Node::body(&beside, &unnoted), request];
        let details = &mut reader.details;
        details.reasoning_effort =
            settings::reasoning_effort(&holders[1]).or(details.reasoning_effort);
        details.parallel_tool_calls =
            settings::parallel_tool_calls(&holders[1]).or(details.parallel_tool_calls);
        if let Some(schema) = holders.iter().find_map(settings::format_schema) {
            let name = Some("response_format".into());
            reader.begin(
                Message { name, definition: Some(Value::Null), ..Message::new("system") },
                None,
            );
            tools::descriptions(reader, &schema)?;
            prompt.extend(reader.messages.pop().filter(|it| !it.parts.is_empty()));
        }
        let format = holders.iter().find_map(settings::response_format);
        let choice = holders.iter().find_map(settings::tool_choice);
        let given = [("response_format", format), ("tool_choice", choice)];
        Ok(given.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect())
    }

    fn llm(self, usage: &Usage) -> Option<String> {
        let named = |body: &Value| {
            let body = Node::root("", body, usage);
            let fields = ["model", "modelId", "modelVersion", "model_version"];
            let mut names = fields.iter().filter_map(|field| body.string(field));
            names.find(|name| !name.is_empty()).map(String::from)
        };
        self.request.into_iter().chain(self.reply()).find_map(named)
    }
}

fn take_answer(messages: &mut Vec<Message>, warnings: &mut Vec<Warning>) -> Option<Message> {
    let index = messages.iter().rposition(Message::is_assistants)?;
    if index + 1 < messages.len() {
        let position = messages[index].parts.first().and_then(|part| part.place.message);
        let message = format!(
            "The response is message {}; the messages after it were skipped.",
            position.unwrap_or(index)
        );
        warnings.push(Warning::new(WarningCode::MessagesSkipped, message));
    }
    messages.truncate(index + 1);
    messages.pop()
}

fn skipped_parts(paths: &[String]) -> Option<Warning> {
    let message = format!(
        "Skipped {} part(s) that esci does not read, such as images; the first is {}.",
        paths.len(),
        abridge(paths.first()?)
    );
    Some(Warning::new(WarningCode::ContentSkipped, message))
}

impl<'de> Deserialize<'de> for Response {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .string(|text| Ok(Self::Text(Text::Plain(text.to_owned()))))
            .seq(|elements| elements.deserialize().map(|all| Self::Text(Text::Elements(all))))
            .map(|body| body.deserialize().map(Self::Body))
            .deserialize(deserializer)
    }
}
