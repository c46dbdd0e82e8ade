//! What an LLM was given and what it answered, whichever form that came in.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    details::CallDetails,
    written::{Passage, Stretch},
};

/// A JSON object.
pub type Fields = serde_json::Map<String, Value>;

/// The role of a message that stands for a tool on offer.
pub const TOOL_DEFINITION: &str = "tool_definition";

#[derive(Clone, Debug, Default)]
pub struct Conversation {
    /// A plain prompt is one message of the user's.
    pub prompt: Vec<Message>,
    /// `None` for a prompt that has yet to be answered.
    pub answer: Option<Message>,
    /// What else of the call shapes its answer, as OpenAI names it: `response_format`, `tool_choice`.
    pub settings: Fields,
    pub details: CallDetails,
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    /// As OpenAI's chat API names it.
    pub role: String,
    /// Which of several speakers of that role.
    pub name: Option<String>,
    /// For a tool's result, the call that it answers.
    pub call_id: Option<String>,
    pub parts: Vec<Part>,
    /// For a tool on offer, its entry in OpenAI's `tools`. The parts are its descriptions.
    /// Null where the parts describe the answer's format.
    pub definition: Option<Value>,
    /// The provider ran its calls, and the LLM went on within the same reply.
    pub provider_ran: bool,
    /// The thinking behind its calls. Some servers refuse a chat that lacks it.
    pub reasoning: Option<String>,
}

/// One of the caller's strings or JSON values.
#[derive(Clone, Debug)]
pub struct Part {
    pub kind: Kind,
    pub text: String,
    pub place: Place,
    /// Where a provider cut the text into blocks at its citations, those blocks. Otherwise empty.
    pub blocks: Vec<Block>,
    /// Where it has calls or results written as text, those. Otherwise empty.
    pub stretches: Vec<Stretch>,
}

#[derive(Clone, Debug)]
pub struct Block {
    /// Its bytes within the part.
    pub bytes: std::ops::Range<usize>,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Prose,
    /// The caller has already made a sentence of it.
    Unit,
    /// Its id is in its place.
    Document,
    /// Its text is the call's arguments.
    Call(Call),
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub id: Option<String>,
    pub tool: Option<String>,
    /// It came as OpenAI's older `function_call`, and must be sent back as one.
    pub is_legacy: bool,
    /// It is to one of OpenAI's custom tools, which take free text.
    pub is_custom: bool,
    /// Where its arguments start in the text that it is written in, if it is.
    pub written_at: Option<usize>,
    /// Gemini's thought signature, without which it refuses the call in a later request.
    pub signature: Option<String>,
}

/// Which of the request's strings a sentence's offsets are within.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Origin)]
pub struct Place {
    /// In a chat: a JSON Pointer to the string, or to the JSON value whose text this is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The tool of a call, a result or a definition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// With an array, the position in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element: Option<usize>,
    /// The id of the document.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<String>,
    /// The position in `messages`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The position in the message's content parts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<usize>,
    /// The position in the message's tool calls; offsets are within that call's arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call: Option<usize>,
}

impl Conversation {
    /// A lone message of the user's.
    pub fn asking(text: &str) -> Self {
        Self { prompt: vec![Message::saying("user", text)], ..Self::default() }
    }

    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        self.prompt.iter().chain(&self.answer)
    }

    /// As it stood when the assistant had taken this turn, counted from 0.
    pub fn at_turn(mut self, turn: usize) -> Self {
        let mut turns = (0..self.prompt.len()).filter(|&at| self.prompt[at].is_assistants());
        if let Some(at) = turns.nth(turn) {
            self.prompt.truncate(at + 1);
            self.answer = self.prompt.pop();
        }
        self
    }
}

impl Message {
    pub fn new(role: &str) -> Self {
        Self { role: role.into(), ..Self::default() }
    }

    pub fn saying(role: &str, text: &str) -> Self {
        let part = Part::new(Kind::Prose, text.into(), Place::default());
        Self { parts: vec![part], ..Self::new(role) }
    }

    pub fn is_assistants(&self) -> bool {
        self.role == "assistant"
    }

    pub fn is_tool_result(&self) -> bool {
        usual_role(&self.role) == "tool"
    }

    /// All but its tool calls.
    pub fn content(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| part.call().is_none())
    }

    /// Each tool call, with the part that holds its arguments. Those written as text come last.
    pub fn calls(&self) -> impl Iterator<Item = (&Call, &Part)> {
        let stretches = self.parts.iter().flat_map(|part| &part.stretches);
        let written = stretches.filter_map(|it| match &it.passage {
            Passage::Call(part) => Some(&**part),
            _ => None,
        });
        self.parts.iter().chain(written).filter_map(|part| Some((part.call()?, part)))
    }

    /// Its parts are what the schema of the answer's format says in words.
    pub fn describes_the_format(&self) -> bool {
        self.definition.as_ref().is_some_and(Value::is_null)
    }
}

impl Place {
    /// By the usual name, whichever the caller used. A plain prompt is the user's.
    pub fn usual_role(&self) -> &str {
        usual_role(self.role.as_deref().unwrap_or("user"))
    }
}

pub fn usual_role(role: &str) -> &str {
    match role {
        "developer" => "system",
        "function" => "tool",
        role => role,
    }
}

impl Part {
    pub fn new(kind: Kind, text: String, place: Place) -> Self {
        Self { kind, text, place, blocks: Vec::new(), stretches: Vec::new() }
    }

    pub fn call(&self) -> Option<&Call> {
        if let Kind::Call(call) = &self.kind { Some(call) } else { None }
    }
}
