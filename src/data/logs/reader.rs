//! Takes each record of some logs to the reader for its format.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Cursor, Read},
    sync::Arc,
};

use anyhow::Result;
use serde_json::Value;

use super::{
    agents::{self, Records, Session},
    archive,
    batch::{self, Batch},
    completion::is_reply,
    describe::is_built_in,
    detect::{Layout, detect},
    exports,
    found::{Found, Limits, Location, Source},
    frameworks,
    names::{PROMPT, RESPONSE},
    pair, parquet,
    spans::{self, Ancestry, Events},
    table, workbook, workbook_size, wrapper,
};
use crate::{
    chat::{Fields, is_event_stream},
    data::Metadata,
    files,
    problem::{Code, Problem, abridge},
    size,
};

const MOST_NOTES: usize = 20;

/// Streams `sources`, which count as one log. Fails if a whole file cannot be read, or `emit` does.
pub fn read(
    sources: impl IntoIterator<Item = Result<Source>>,
    limits: Limits,
    emit: &mut dyn FnMut(Location, Found) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader {
        emit,
        limits,
        ancestry: Ancestry::default(),
        batch: Batch::default(),
        events: Events::default(),
        noted: HashSet::new(),
        request: None,
        session: None,
    };
    for source in sources {
        let read = source.and_then(|source| reader.source(source));
        if read.is_err() {
            reader.release_calls(true)?;
        }
        read?;
        reader.end_session()?;
        reader.give_up_waiting()?;
    }
    reader.release_calls(true)?;
    if reader.events.unanswered() > 0 {
        let note = format!(
            "{} call(s) have message events but no `gen_ai.choice`, and are skipped.",
            reader.events.unanswered()
        );
        (reader.emit)(Location { file: None, line: 1 }, Found::Note(note))?;
    }
    reader
        .batch
        .unmatched()
        .try_for_each(|(place, problem)| (reader.emit)(place, Found::Bad(problem)))
}

struct Reader<'a> {
    emit: &'a mut dyn FnMut(Location, Found) -> Result<()>,
    limits: Limits,
    ancestry: Ancestry,
    batch: Batch,
    events: Events,
    noted: HashSet<String>,
    /// A chat request whose completion may be the next record, and whether one more came before it.
    request: Option<(Location, Fields, bool)>,
    /// An agent's session, whose lines are still coming.
    session: Option<Session>,
}

impl Reader<'_> {
    fn source(&mut self, Source { name, reader }: Source) -> Result<()> {
        let within = |Problem { code, detail, .. }| match &name {
            Some(name) => Problem::new(code, format!("{name}: {detail}")),
            None => Problem::new(code, detail),
        };
        let unreadable = |error| within(unreadable(error));
        let (mut start, mut reader) = files::peek(reader).map_err(unreadable)?;
        if start.starts_with(b"\x1f\x8b") {
            (start, reader) = files::peek(files::gunzipped(
                reader,
                self.limits.unpacked_bytes,
                "--max-upload-bytes",
            ))
            .map_err(unreadable)?;
        }
        let read = match &start[..] {
            b"PK\x03\x04" => self.zip(name.clone(), reader),
            b"PAR1" => parquet::rows(reader, self.limits, &mut |line, fields| {
                self.record(Location { file: name.clone(), line }, measured(fields), false)
            }),
            _ => return self.text(name.clone(), reader, &within, &unreadable),
        };
        read.map_err(|error| match error.downcast() {
            Ok(problem) => within(problem).into(),
            Err(error) => {
                error.downcast().map_or_else(|other| other, |error| unreadable(error).into())
            }
        })
    }

    fn text(
        &mut self,
        file: Option<Arc<str>>,
        reader: impl Read,
        within: &dyn Fn(Problem) -> Problem,
        unreadable: &dyn Fn(io::Error) -> Problem,
    ) -> Result<()> {
        let place = |line| Location { file: file.clone(), line };
        let mut text = files::normalised(reader);
        let mut head = Vec::new();
        match detect(&mut text, &mut head).map_err(unreadable)?.map_err(within)? {
            Layout::Json => {
                for record in files::records(Cursor::new(head).chain(text)) {
                    let record = record.map_err(unreadable)?;
                    if record.opens_a_list {
                        self.end_session()?;
                    }
                    wrapper::records(&record.json, self.limits, &mut |fields| {
                        self.record(place(record.line), fields, true)
                    })?;
                }
            }
            Layout::Table(header) => {
                let ambiguous =
                    |cause| Problem::invalid(format!("{}: {cause}", place(header.line)));
                header.check().map_err(ambiguous)?;
                let text = Cursor::new(head.split_off(header.end)).chain(text);
                for row in table::rows(header, text, self.limits) {
                    let (line, fields) = row.map_err(unreadable)?;
                    self.record(place(line), measured(fields), false)?;
                }
            }
        }
        Ok(())
    }

    fn zip(&mut self, name: Option<Arc<str>>, upload: impl Read) -> Result<()> {
        let file = workbook_size::spooled(upload)?;
        let has_logs = archive::logs(&file, self.limits, &mut |entry, text| {
            let within = name.as_ref().map(|name| format!("{name}, {}", abridge(entry)).into());
            self.text(within, text, &|problem| problem, &unreadable)
        })?;
        if has_logs { Ok(()) } else { self.workbook(name.as_deref(), file) }
    }

    fn workbook(&mut self, name: Option<&str>, file: File) -> Result<()> {
        let place = |sheet: &str, line| Location {
            file: name.map(|name| format!("{name}, sheet {sheet}").into()),
            line,
        };
        let unread = workbook::rows(file, self.limits, &mut |sheet, row, fields| {
            self.record(place(sheet, row), measured(fields), false)
        })?;
        unread.iter().try_for_each(|sheet| {
            self.note(
                &place(sheet, 1),
                format!(
                    "The sheet {sheet:?} is skipped: no header row names a prompt and a response."
                ),
            )
        })
    }

    /// Takes a record to the reader for its format.
    fn record(
        &mut self,
        place: Location,
        fields: Result<Fields, Problem>,
        json: bool,
    ) -> Result<()> {
        let mut fields = match fields {
            Ok(fields) => fields,
            Err(problem) => {
                return self.give_up_waiting().and_then(|_| self.pairs(place, Err(problem), json));
            }
        };
        fields.retain(|_, value| !value.is_null());
        let is_completion =
            self.request.is_some() && !PROMPT.is_in(&fields) && is_reply(&fields.clone().into());
        if let Some((place, mut request, crowded)) = self.request.take_if(|_| is_completion) {
            request.insert("response".into(), fields.into());
            let unclear = "Several requests come before the next completion, so it could answer \
                any of them. Log each request with its completion, as `request` and `response`.";
            return self.pairs(
                place,
                if crowded { Err(Problem::invalid(unclear)) } else { Ok(request) },
                json,
            );
        }
        let crowded = self.give_up_waiting()?;
        if self.session.as_ref().is_some_and(|it| !it.goes_on_with(&fields)) {
            self.end_session()?;
        }
        self.session = self.session.take().or_else(|| Session::start(&fields, &place));
        if let Some(session) = &mut self.session {
            session.add(fields);
            return Ok(());
        }
        let mut notes = Vec::new();
        let mut fields = match agents::chats(fields, &mut notes) {
            Ok(chats) => return self.chats(&place, chats, notes),
            Err(other) => other,
        };
        if batch::is_half(&fields) {
            let joined = self.batch.join(&place, fields)?;
            joined.map_or(Ok(()), |record| self.pairs(place, record, json))
        } else if spans::is_traced(&fields) {
            self.spans(&place, fields)
        } else if let Some(mut records) = exports::nested(&mut fields) {
            records.try_for_each(|record| self.record(place.clone(), Ok(record), json))
        } else if let Some(kind) = exports::other_step(&fields) {
            self.note(
                &place,
                format!("Steps of the kind `{kind}` are no calls to an LLM, and are skipped."),
            )
        } else if awaits_an_answer(&fields) {
            self.request = Some((place, fields, crowded));
            Ok(())
        } else {
            agents::find_chat(&mut fields, &mut notes);
            notes.into_iter().try_for_each(|note| self.note(&place, note))?;
            self.pairs(place, Ok(fields), json)
        }
    }

    fn end_session(&mut self) -> Result<()> {
        let Some(session) = self.session.take() else { return Ok(()) };
        let (place, mut notes) = (session.place.clone(), Vec::new());
        let chats = session.chats(&mut notes);
        self.chats(&place, chats, notes)
    }

    fn chats(&mut self, place: &Location, mut chats: Records, notes: Vec<String>) -> Result<()> {
        notes.into_iter().try_for_each(|note| self.note(place, note))?;
        chats.try_for_each(|chat| self.pairs(place.clone(), chat, false))
    }

    fn spans(&mut self, place: &Location, fields: Fields) -> Result<()> {
        spans::within(fields, &Metadata::new(), &mut |span| {
            let Some(span) = self.events.gather(span)? else { return Ok(()) };
            let parent = self.ancestry.add_span(&span);
            let is_traced_twice = self.ancestry.holds_a_call(&span);
            match spans::call(span) {
                Some(_) if is_traced_twice => {
                    self.note(place, "A call that two nested spans record is read once.".into())?
                }
                Some(call) => self.ancestry.add_call((place.clone(), call), parent),
                None => self.note(place, "Spans that are no call to an LLM are skipped.".into())?,
            }
            self.release_calls(false)
        })
    }

    fn release_calls(&mut self, is_the_end: bool) -> Result<()> {
        while let Some((place, call)) = self.ancestry.next_call(is_the_end) {
            self.pairs(place, call, false)?;
        }
        Ok(())
    }

    /// Returns whether a request was waiting.
    fn give_up_waiting(&mut self) -> Result<bool> {
        let Some((place, request, _)) = self.request.take() else { return Ok(false) };
        self.pairs(place, Ok(request), true).map(|()| true)
    }

    fn pairs(
        &mut self,
        place: Location,
        record: Result<Fields, Problem>,
        json: bool,
    ) -> Result<()> {
        let mut notes = Vec::new();
        let pairs = record.and_then(|mut fields| match json && is_ours(&fields) {
            true => Ok(Box::new(std::iter::once(fields)) as pair::Pairs),
            false => exports::flatten(&mut fields).and_then(|()| pair::pairs(fields, &mut notes)),
        });
        notes.into_iter().try_for_each(|note| self.note(&place, note))?;
        match pairs {
            Ok(mut pairs) => {
                pairs.try_for_each(|pair| (self.emit)(place.clone(), Found::Pair(pair)))
            }
            Err(problem) => (self.emit)(place, Found::Bad(problem)),
        }
    }

    fn note(&mut self, place: &Location, note: String) -> Result<()> {
        if self.noted.len() < MOST_NOTES && self.noted.insert(note.clone()) {
            (self.emit)(place.clone(), Found::Note(note))?;
        }
        Ok(())
    }
}

fn unreadable(error: io::Error) -> Problem {
    let plain = |error| Problem::new(Code::BadRequest, format!("Cannot read it: {error}."));
    error.downcast().unwrap_or_else(plain)
}

/// A cell may hold JSON.
fn measured(row: Result<Fields, Problem>) -> Result<Fields, Problem> {
    row.and_then(|fields| size::check_values(&fields).map(|()| fields))
}

/// The fields of a request to /explain that other logs have too.
const SHARED_FIELDS: &str = "prompt messages request response tools documents response_format tool_choice call_details model metadata";
const OWN_FIELDS: &str =
    "target candidates top_k min_confidence compact repeat_prompt energy support offsets llm store";
/// Datasets use these; an explanation has no need of them.
const DATASET_FIELDS: [&str; 4] =
    ["answered_at", "human_responses", "other_responses", "sampled_responses"];

/// Whether to say that an explanation leaves it unread.
pub fn is_foreign_field(name: &str) -> bool {
    !is_request_field(name) && !DATASET_FIELDS.contains(&name)
}

pub fn is_request_field(name: &str) -> bool {
    SHARED_FIELDS.split(' ').chain(OWN_FIELDS.split(' ')).any(|field| field == name)
}

/// A request to /explain is taken as it is: its strings are only text, and its paths stay true.
fn is_ours(fields: &Fields) -> bool {
    let field = |name: &str| fields.get(name).unwrap_or(&Value::Null);
    let is_text = |value: &Value| match value {
        Value::String(text) => !is_event_stream(text),
        Value::Array(items) => items
            .iter()
            .all(|item| item.is_string() || item["id"].is_string() && item["text"].is_string()),
        other => other.is_null(),
    };
    let is_chat = |value: &Value| {
        value.is_null() || frameworks::chat(value).is_some_and(|chat| *value == Value::from(chat))
    };
    let has_own_field = OWN_FIELDS.split(' ').any(|name| fields.contains_key(name));
    fields.keys().all(|name| is_request_field(name))
        && (has_own_field || field("model").is_null() || is_built_in(field("model")))
        && (field("request").is_null() || has_own_field)
        && (field("prompt").is_null() || field("documents").is_null() && field("tools").is_null())
        && (has_own_field || field("metadata").is_null() || field("metadata").is_object())
        && is_chat(field("messages"))
        && ["prompt", "documents"].into_iter().all(|name| is_text(field(name)))
        && (is_text(field("response")) || has_own_field)
}

fn awaits_an_answer(fields: &Fields) -> bool {
    let list = ["messages", "contents", "input"].iter().find_map(|name| fields.get(*name));
    let is_open = match list.map(|list| frameworks::chat(list).ok_or(list)) {
        Some(Ok(chat)) => chat.last().is_some_and(|last| !is_reply(last)),
        Some(Err(text)) => text.is_string() && fields.contains_key("model"),
        None => false,
    };
    is_open && !RESPONSE.is_in(fields)
}
