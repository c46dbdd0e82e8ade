//! Collects messages as a provider's reader finds their parts.

use std::collections::{HashMap, HashSet, VecDeque};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};

use super::{
    binary,
    conversation::{Block, Call, Kind, Message, Part, Place, usual_role},
    details::CallDetails,
    node::{Node, text_of},
    plain::LONGEST_LABEL,
    tools,
};
use crate::{
    files,
    problem::{Code, Problem},
};

/// What the parts and messages of one body may take besides their text. Each part repeats its labels.
const MOST_OVERHEAD: usize = 16 << 20;

#[derive(Default)]
pub struct Reader {
    pub messages: Vec<Message>,
    /// The paths of what was not read.
    pub skipped: Vec<String>,
    pub details: CallDetails,
    /// The messages before this one were replaced by a summary.
    pub compacted_at: usize,
    /// Where the next part is.
    pub place: Place,
    /// Whether `developer` and `function` are reported as `system` and `tool`.
    pub renames_roles: bool,
    /// A message that a tool's result has interrupted, and that goes on if it has another part.
    interrupted: Option<Message>,
    /// Tools' names by the id of their call.
    tools: HashMap<String, Option<String>>,
    /// By tool, the ids given to calls that came without one, until their results come.
    unanswered: HashMap<Option<String>, VecDeque<String>>,
    called: HashSet<String>,
    calls_in_message: usize,
    documents: usize,
    /// The last part is text with citations, which the next text goes on from.
    after_citation: bool,
    /// Past [`MOST_OVERHEAD`], no more is kept.
    overhead: usize,
}

impl Reader {
    /// Starts a message, which is at `position` in the caller's list of them.
    pub fn begin(&mut self, mut message: Message, position: Option<usize>) {
        let role = if self.renames_roles { usual_role(&message.role) } else { &message.role };
        self.place = Place { message: position, role: Some(role.into()), ..Place::default() };
        if message.role == "tool" && message.call_id.is_none() {
            let last = self.messages.last().and_then(|it| it.calls().next());
            let tool = message.name.clone().or_else(|| last?.0.tool.clone());
            message.call_id = self.unanswered.get_mut(&tool).and_then(VecDeque::pop_front);
        }
        if message.is_tool_result() || message.definition.is_some() {
            let called = message.call_id.as_ref().and_then(|id| self.tools.get(id)?.clone());
            self.place.tool = called.or_else(|| message.name.clone());
        }
        self.interrupted = None;
        self.calls_in_message = 0;
        if self.has_room(size_of::<Message>()) {
            self.messages.push(message);
        }
    }

    /// Fails if anything had to be left out.
    pub fn check_size(&self) -> Result<(), Problem> {
        if self.overhead <= MOST_OVERHEAD {
            return Ok(());
        }
        let detail = format!(
            "The messages and parts are over the limit of {MOST_OVERHEAD} bytes besides their text. Send fewer."
        );
        Err(Problem::new(Code::LimitExceeded, detail))
    }

    fn has_room(&mut self, bytes: usize) -> bool {
        self.overhead += bytes;
        self.overhead <= MOST_OVERHEAD
    }

    /// For a provider that lists the parts of one turn as items of their own.
    pub fn continue_turn(&mut self, position: Option<usize>) {
        if self.interrupted.is_some() || !self.messages.last().is_some_and(Message::is_assistants) {
            self.begin(Message::new("assistant"), position);
        }
        self.place.message = position;
        self.place.part = None;
    }

    /// A tool's result that a provider puts within another message becomes a message of its own.
    pub fn result(
        &mut self,
        call_id: Option<String>,
        name: Option<String>,
        read: impl FnOnce(&mut Self) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        self.interrupt(Message { call_id, name, ..Message::new("tool") }, read)
    }

    /// It takes the place of all that was said before, and speaks for the user.
    pub fn summary(&mut self, text: &Node) -> Result<(), Problem> {
        self.interrupt(Message::new("user"), |reader| {
            reader.compacted_at = reader.messages.len().saturating_sub(1);
            reader.text(text)
        })
    }

    /// Reads tools' definitions that stand within another message.
    pub fn definitions(&mut self, listed: &[Node]) -> Result<(), Problem> {
        self.details.provider_tools = true;
        let none = Message { definition: Some(serde_json::Value::Null), ..Message::default() };
        self.interrupt(none, |reader| {
            reader.messages.pop();
            listed.iter().try_for_each(|it| tools::definition(reader, it))
        })
    }

    pub fn knows_call(&self, id: &str) -> bool {
        self.tools.contains_key(id)
    }

    /// Whether a tool of this name has been called.
    pub fn has_called(&self, tool: &str) -> bool {
        self.called.contains(tool)
    }

    fn interrupt(
        &mut self,
        message: Message,
        read: impl FnOnce(&mut Self) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let place = self.place.clone();
        let interrupted = self.interrupted.take().or_else(|| {
            let outer = self.messages.last().map(|last| Message::new(&last.role));
            self.messages.pop_if(|last| last.parts.is_empty()).or(outer)
        });
        self.begin(message, place.message);
        self.place.part = place.part;
        read(self)?;
        self.place = place;
        self.interrupted = interrupted;
        Ok(())
    }

    pub fn text(&mut self, node: &Node) -> Result<(), Problem> {
        self.cited_text(node, false)
    }

    /// A provider cuts an answer into blocks where a citation starts and ends, even within a
    /// sentence. Such blocks are joined again.
    pub fn cited_text(&mut self, node: &Node, is_cited: bool) -> Result<(), Problem> {
        let text = node.value.as_str().ok_or_else(|| node.invalid("must be a string"))?;
        let place = self.place_of(node);
        let joins = (is_cited || self.after_citation)
            && self.interrupted.is_none()
            && self.has_room(overhead(&place));
        let message = self.messages.last_mut().filter(|message| joins && message.is_assistants());
        match message.and_then(|message| message.parts.last_mut()) {
            Some(last @ Part { kind: Kind::Prose, .. }) => last.join(text, place),
            _ => self.add(Part::new(Kind::Prose, text.into(), place)),
        }
        self.after_citation = is_cited;
        Ok(())
    }

    /// A string, or any JSON value.
    pub fn data(&mut self, node: &Node) {
        let text = match binary::is_within(node.value) {
            true => text_of(&binary::without(self, node)),
            false => node.text(),
        };
        self.add(Part::new(Kind::Prose, text, self.place_of(node)));
    }

    /// A document goes by its name, or else by its number from 1.
    pub fn document_id(&mut self, name: Option<Node>) -> String {
        self.documents += 1;
        let name = name.and_then(|name| name.value.as_str()).filter(|name| !name.is_empty());
        name.map_or_else(
            || self.documents.to_string(),
            |name| name.chars().take(LONGEST_LABEL).collect(),
        )
    }

    pub fn document(&mut self, id: &str, node: &Node) {
        self.add_document(id, node, node.text());
    }

    /// A file in Base64 is read if it is text. Its path is that of `holder`.
    pub fn file(&mut self, holder: &Node, name: Option<Node>, media_type: &str, encoded: &str) {
        let is_text = media_type.starts_with("text/") || media_type == "application/json";
        // Google's SDKs write the alphabet for URLs.
        let standard = || encoded.trim_end_matches('=').replace('-', "+").replace('_', "/");
        match is_text.then(|| BASE64_STANDARD_NO_PAD.decode(standard())) {
            Some(Ok(bytes)) => {
                let id = self.document_id(name);
                self.add_document(&id, holder, files::decode(&bytes));
            }
            _ => self.skip(holder),
        }
    }

    fn add_document(&mut self, id: &str, node: &Node, text: String) {
        let place = Place { document: Some(id.into()), ..self.place_of(node) };
        self.add(Part::new(Kind::Document, text, place));
    }

    pub fn call(&mut self, call: Call, arguments: &Node) {
        self.call_with_text(call, arguments, arguments.text());
    }

    pub fn call_with_text(&mut self, mut call: Call, arguments: &Node, text: String) {
        self.called.extend(call.tool.clone());
        if !call.is_legacy {
            let id = call.id.get_or_insert_with(|| {
                let id = format!("call_{:04}", self.tools.len());
                self.unanswered.entry(call.tool.clone()).or_default().push_back(id.clone());
                id
            });
            self.tools.insert(id.clone(), call.tool.clone());
        }
        let place = Place {
            part: None,
            tool_call: Some(self.calls_in_message),
            tool: call.tool.clone(),
            ..self.place_of(arguments)
        };
        self.calls_in_message += 1;
        self.add(Part::new(Kind::Call(call), text, place));
    }

    /// It stands for text that the provider keeps.
    pub fn lacks(&mut self, node: &Node) {
        self.details.context_missing = true;
        node.note_skipped();
    }

    pub fn skip(&mut self, node: &Node) {
        node.note_skipped();
        if self.has_room(node.path.len()) {
            self.skipped.push(node.path.clone());
        }
    }

    fn place_of(&self, node: &Node) -> Place {
        Place { path: Some(node.path.clone()), ..self.place.clone() }
    }

    fn add(&mut self, part: Part) {
        if !self.has_room(overhead(&part.place)) {
            return;
        }
        self.after_citation = false;
        self.messages.extend(self.interrupted.take());
        if let Some(message) = self.messages.last_mut() {
            // Calls come after the text, wherever the provider puts them.
            let calls = if part.call().is_some() {
                0
            } else {
                message.parts.iter().rev().take_while(|it| it.call().is_some()).count()
            };
            message.parts.insert(message.parts.len() - calls, part);
        }
    }
}

fn overhead(place: &Place) -> usize {
    let labels = [&place.role, &place.tool, &place.document, &place.path];
    size_of::<Part>() + labels.into_iter().flatten().map(String::len).sum::<usize>()
}

impl Part {
    /// The joined text is in none of the caller's strings, so its path is that of their list.
    fn join(&mut self, text: &str, place: Place) {
        if self.blocks.is_empty() {
            self.blocks.push(Block { bytes: 0..self.text.len(), place: self.place.clone() });
            let list = self.place.path.as_deref().and_then(|path| {
                let common = path.split('/').zip(place.path.as_deref()?.split('/'));
                Some(
                    Vec::from_iter(common.take_while(|(a, b)| a == b).map(|(step, _)| step))
                        .join("/"),
                )
            });
            self.place.path = list;
        }
        self.blocks.push(Block { bytes: self.text.len()..self.text.len() + text.len(), place });
        self.text += text;
    }
}
