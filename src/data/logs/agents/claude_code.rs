//! Claude Code's sessions. Each content block has a line, and `parentUuid` makes them a tree: a
//! rewind starts a branch, and a subagent or a compaction starts another root.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{Lines, Notes, Records, branch, chat, items, say};
use crate::{chat::Fields, data::logs::names::PROMPT};

pub const LINES: Lines = Lines { owns, has_other_lines: true, chats };

/// Each repeats what they have in common.
const MOST_BRANCHES: usize = 200;

fn owns(line: &Fields) -> bool {
    let has = |name: &str| line.contains_key(name);
    let kind = line.get("type").and_then(Value::as_str).unwrap_or_default();
    // Each release adds kinds of these, such as `queue-operation`.
    let is_bookkeeping = kind == "summary" || kind.contains('-') && !PROMPT.is_in(line);
    has("uuid")
        && has("type")
        && ["sessionId", "session_id", "parentUuid", "isSidechain"].into_iter().any(has)
        && !has("input")
        || is_bookkeeping && (has("leafUuid") || has("messageId") || has("sessionId"))
}

struct Tree {
    lines: Vec<Value>,
    by_uuid: HashMap<String, usize>,
    /// The lines of each of the assistant's replies, by its id.
    replies: HashMap<String, Vec<usize>>,
    /// The line with each call's result. Those of calls made side by side hang from different lines.
    results: HashMap<String, usize>,
}

/// Claude Code writes some messages itself, such as those about an error.
fn reply_id(line: &Value) -> Option<&str> {
    let is_the_llms = line["type"] == "assistant" && line["message"]["model"] != "<synthetic>";
    line["message"]["id"].as_str().or(line["uuid"].as_str()).filter(|_| is_the_llms)
}

fn blocks(line: &Value) -> impl Iterator<Item = &Value> {
    items(&line["message"]["content"])
}

/// What the user types during a turn is kept as an attachment.
fn take_queued_commands(lines: &mut [Value]) {
    for line in lines.iter_mut().filter(|it| it["attachment"]["type"] == "queued_command") {
        line["message"] = say("user", &line["attachment"]["prompt"]);
        line["type"] = "user".into();
    }
}

/// What the LLM had seen when it made a call that has yet to run.
pub struct BeforeCall {
    pub messages: Vec<Value>,
    /// The transcript holds the call already.
    pub is_written: bool,
    /// It does not, and it ends in calls whose results it does not hold either.
    pub lacks_results: bool,
}

/// `call` is a block of the type `tool_use`, made by the session's own agent or by this `subagent`.
pub fn before_call(mut lines: Vec<Value>, call: &Value, subagent: Option<&str>) -> BeforeCall {
    take_queued_commands(&mut lines);
    let tree = Tree::new(lines);
    let is_own = |line: &Value| match subagent {
        Some(id) => line["agentId"] == id,
        None => line["isSidechain"] != true,
    };
    let is_the_call = |block: &Value| block["id"] == call["id"];
    let written = tree.lines.iter().rposition(|it| blocks(it).any(is_the_call));
    let last = || tree.lines.iter().rposition(|it| it["message"].is_object() && is_own(it));
    let mut messages = written.or_else(last).map(|leaf| tree.messages(leaf)).unwrap_or_default();
    let own = messages.iter().position(|it| items(&it["content"]).any(is_the_call));
    messages.truncate(own.unwrap_or(messages.len()));
    let last_blocks = || messages.last().into_iter().flat_map(|it| items(&it["content"]));
    let lacks_results = written.is_none() && last_blocks().any(|it| it["type"] == "tool_use");
    BeforeCall { messages, is_written: written.is_some(), lacks_results }
}

fn chats(mut lines: Vec<Value>, notes: &mut Notes) -> Records {
    take_queued_commands(&mut lines);
    // The SDK's stream has no `parentUuid`. Its lines are in order, for the agent and for each subagent.
    let mut last = HashMap::new();
    for line in
        lines.iter_mut().filter(|it| it["session_id"].is_string() && it["message"].is_object())
    {
        let parent = last.insert(line["parent_tool_use_id"].to_string(), line["uuid"].clone());
        (line["parentUuid"], line["sessionId"]) = (parent.into(), line["session_id"].clone());
    }
    if lines.iter().any(|it| it["type"] == "attachment") {
        notes.push("Claude Code's `attachment` lines, such as its reminders, are skipped.".into());
    }
    let tree = Tree::new(lines);
    if tree
        .lines
        .iter()
        .any(|it| it["parentUuid"].as_str().is_some_and(|id| !tree.by_uuid.contains_key(id)))
    {
        notes.push(
            "Some lines follow one that is not in the file, so what came before them is missing."
                .into(),
        );
    }
    let mut covered = HashSet::new();
    let mut leaves = Vec::new();
    for (at, line) in tree.lines.iter().enumerate().rev() {
        if reply_id(line).is_some_and(|id| !covered.contains(id)) {
            if leaves.len() == MOST_BRANCHES {
                notes
                    .push(format!("Only the last {MOST_BRANCHES} branches of a session are read."));
                break;
            }
            covered.extend(tree.path(at).into_iter().filter_map(reply_id));
            leaves.push(at);
        }
    }
    if leaves.is_empty() {
        chat(Vec::new(), Value::Null, notes);
    }
    Box::new(leaves.into_iter().rev().filter_map(move |leaf| {
        let line = &tree.lines[leaf];
        let about = json!({
            "llm": line["message"]["model"], "timestamp": line["timestamp"],
            "session_id": line["sessionId"], "agent_id": line["agentId"],
        });
        chat(tree.messages(leaf), about, &mut Notes::new())
    }))
}

impl Tree {
    fn new(mut lines: Vec<Value>) -> Self {
        // Bookkeeping has none, and may hold copies of messages.
        lines.retain(|it| it["uuid"].is_string());
        let (mut by_uuid, mut results) = (HashMap::new(), HashMap::new());
        let mut replies = HashMap::<String, Vec<usize>>::new();
        for (at, line) in lines.iter().enumerate() {
            // A resumed session may repeat a line.
            if line["uuid"].as_str().is_none_or(|id| by_uuid.insert(id.to_owned(), at).is_some()) {
                continue;
            }
            if let Some(id) = reply_id(line) {
                replies.entry(id.into()).or_default().push(at);
            }
            let answered = blocks(line).filter_map(|it| it["tool_use_id"].as_str());
            results
                .extend(answered.filter(|_| line["type"] == "user").map(|id| (id.to_owned(), at)));
        }
        Self { lines, by_uuid, replies, results }
    }

    fn path(&self, leaf: usize) -> Vec<&Value> {
        let parent =
            |line: &Value| Some(&self.lines[*self.by_uuid.get(line["parentUuid"].as_str()?)?]);
        branch(&self.lines[leaf], self.lines.len(), parent)
    }

    fn messages(&self, leaf: usize) -> Vec<Value> {
        let mut messages = Vec::new();
        let mut written = HashSet::new();
        for line in self.path(leaf) {
            let own = match reply_id(line) {
                Some(id) => self.replies.get(id).cloned().unwrap_or_default(),
                None if line["type"] == "user" => {
                    Vec::from_iter(line["uuid"].as_str().map(|id| self.by_uuid[id]))
                }
                None => continue,
            };
            if !own.first().is_some_and(|first| written.insert(*first)) {
                continue;
            }
            if line["type"] == "user" {
                messages.push(say("user", &line["message"]["content"]));
                continue;
            }
            let content = Vec::from_iter(own.iter().flat_map(|&at| blocks(&self.lines[at])));
            let text = Some(&line["message"]["content"]).filter(|it| it.is_string());
            messages.push(say("assistant", text.unwrap_or(&json!(content))));
            let answers = content.iter().filter_map(|it| self.results.get(it["id"].as_str()?));
            for &at in answers.filter(|at| written.insert(**at)) {
                messages.push(say("user", &self.lines[at]["message"]["content"]));
            }
        }
        messages
    }
}
