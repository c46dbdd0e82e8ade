//! Gathers the lines of one session, which may only be read once they have all come.

use serde_json::Value;

use super::{BY_LINES, Lines, Notes, Records};
use crate::{
    chat::Fields,
    data::logs::{Location, names::PROMPT},
    problem::{Code, Problem},
    size,
};

const MOST_BYTES: usize = 128 << 20;

pub struct Session {
    /// That of its first line.
    pub place: Location,
    format: &'static Lines,
    lines: Vec<Value>,
    bytes: usize,
}

impl Session {
    /// If a session can start with this line.
    pub fn start(line: &Fields, place: &Location) -> Option<Self> {
        let format = BY_LINES.into_iter().find(|it| (it.owns)(line))?;
        Some(Self { place: place.clone(), format, lines: Vec::new(), bytes: 0 })
    }

    pub fn goes_on_with(&self, line: &Fields) -> bool {
        let is_anothers = || PROMPT.is_in(line) || BY_LINES.iter().any(|it| (it.owns)(line));
        (self.format.owns)(line)
            || self.format.has_other_lines && (!is_anothers() || self.is_named_by(line))
    }

    /// Some of Claude Code's bookkeeping has fields that other logs use for a prompt.
    fn is_named_by(&self, line: &Fields) -> bool {
        let latest = self.lines.iter().rfind(|it| it["uuid"].is_string());
        let id = latest.and_then(|it| it.get("sessionId"));
        line.contains_key("type") && id.is_some() && id == line.get("sessionId")
    }

    pub fn add(&mut self, mut line: Fields) {
        // Claude Code keeps each result a second time, for its own display.
        line.remove("toolUseResult");
        let line = Value::from(line);
        self.bytes += size::bytes_held(&line);
        if self.bytes <= MOST_BYTES {
            self.lines.push(line);
        }
    }

    pub fn chats(self, notes: &mut Notes) -> Records {
        if self.bytes > MOST_BYTES {
            let detail =
                format!("The session is over the limit of {MOST_BYTES} bytes. Split the file.");
            return Box::new([Err(Problem::new(Code::LimitExceeded, detail))].into_iter());
        }
        (self.format.chats)(self.lines, notes)
    }
}
