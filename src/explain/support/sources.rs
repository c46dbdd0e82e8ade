//! The candidates, as what they can be evidence for.

use std::borrow::Cow;

use super::{Said, facts::Facts};
use crate::{
    model::{EncodedSentence, Key, Lexicon, Role},
    text::in_words,
};

/// A longer sentence is read in pieces, so that a premise holds only the part that matters.
const PIECE_BYTES: usize = 320;
/// A user's message of this many bytes holds material to work on, such as an article.
const PASTED_BYTES: usize = 600;

#[derive(Clone, Copy, PartialEq)]
pub enum Voice {
    /// The system prompt, a document, a tool, or a prompt that has no roles.
    Evidence,
    /// What a tool was called with. It says what a terse result is about.
    Call,
    /// It bears out only what they want, or say of themselves.
    User,
    /// It bears out no claim, though it may give an argument.
    Question,
}

pub struct Source<'a> {
    pub number: usize,
    pub voice: Voice,
    /// What stands before it in a premise, to say who speaks.
    pub speaker: String,
    /// A table's row has its columns' names.
    pub text: String,
    pub encoded: Cow<'a, EncodedSentence>,
    pub facts: Facts,
}

impl Source<'_> {
    pub fn has(&self, key: Key) -> bool {
        self.encoded.words.terms.binary_search_by_key(&key, |it| it.key).is_ok()
    }
}

/// What the assistant said earlier is none.
pub fn sources<'a>(candidates: &[Said<'a>], lexicon: &Lexicon) -> Vec<Source<'a>> {
    let message = |it: &Said| it.encoded.cues.placement.message;
    let last_result = candidates.iter().rfind(|it| it.encoded.cues.placement.role == Role::Tool);
    let mut sources = Vec::new();
    for message in candidates.chunk_by(|a, b| message(a) == message(b)) {
        let mut is_pasted = message.iter().map(|it| it.text().len()).sum::<usize>() >= PASTED_BYTES;
        let mut table = Table::default();
        for said in message {
            let is_answered = last_result.is_some_and(|it| it.number > said.number);
            if let Some(voice) = voice(said, is_pasted, is_answered) {
                let text = table.read(said);
                sources.extend(pieces(&text).map(|it| source(said, voice, it, lexicon)));
            }
            is_pasted |= said.text().ends_with([':', '：']);
        }
    }
    sources
}

fn voice(said: &Said, is_pasted: bool, is_answered: bool) -> Option<Voice> {
    let placement = &said.encoded.cues.placement;
    let asks = said.text().trim_end_matches(['"', ')', '*']).ends_with(['?', '？', '؟']);
    match placement.role {
        Role::Assistant => (placement.is_argument && is_answered).then_some(Voice::Call),
        _ if asks && placement.role != Role::Tool => Some(Voice::Question),
        Role::User
            if said.sentence.place.role.is_some() && !placement.is_document && !is_pasted =>
        {
            Some(Voice::User)
        }
        _ => Some(Voice::Evidence),
    }
}

fn source<'a>(said: &Said<'a>, voice: Voice, text: &str, lexicon: &Lexicon) -> Source<'a> {
    let tool = said.sentence.place.tool.as_deref().map(in_words);
    let mut encoded = Cow::Borrowed(said.encoded);
    if text != said.text() {
        let mut own = EncodedSentence::new(text, said.encoded.vector.to_vec(), lexicon);
        own.cues.placement = said.encoded.cues.placement.clone();
        encoded = Cow::Owned(own);
    }
    Source {
        number: said.number,
        voice,
        speaker: match (voice, tool) {
            (Voice::User | Voice::Question, _) => "The user says:".into(),
            (Voice::Call, tool) => format!("I called {} with:", tool.unwrap_or("a tool".into())),
            (_, Some(tool)) if said.encoded.cues.placement.role == Role::Tool => {
                format!("Result of {tool}:")
            }
            (_, Some(tool)) => format!("About the tool {tool}:"),
            (_, None) => String::new(),
        },
        text: text.into(),
        encoded,
        facts: Facts::stated_by(text),
    }
}

fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut end = text.len();
        if end > PIECE_BYTES {
            end = text.floor_char_boundary(text.len() / text.len().div_ceil(PIECE_BYTES));
            end = text[..end].rfind(' ').filter(|at| *at > end / 2).unwrap_or(end);
        }
        let piece;
        (piece, text) = text.split_at(end);
        (!piece.is_empty()).then(|| piece.trim())
    })
}

/// The header of the Markdown or CSV table that a message is in the middle of.
#[derive(Default)]
struct Table(Option<(char, Vec<String>)>);

impl Table {
    /// The sentence's text, with each cell after its column's name if it is a row.
    fn read(&mut self, said: &Said) -> String {
        let line = said.text().lines().next().unwrap_or_default();
        let cells = |mark: char| {
            Vec::from_iter(line.trim().trim_matches('|').split(mark).map(|it| it.trim().to_owned()))
        };
        if let Some((mark, names)) = &self.0
            && cells(*mark).len() == names.len()
            && !said.text().contains('\n')
        {
            let named =
                names.iter().zip(cells(*mark)).map(|(name, cell)| format!("{name}: {cell}"));
            return Vec::from_iter(named).join(", ") + ".";
        }
        let is_csv = !line.contains(", ") && !line.contains([':', '"', '.']);
        let mark =
            ['|', '\t', ','].into_iter().find(|it| line.contains(*it) && (*it != ',' || is_csv));
        let are_names = |names: &[String]| names.iter().all(|it| !it.starts_with(char::is_numeric));
        self.0 = mark
            .map(|it| (it, cells(it)))
            .filter(|(_, names)| are_names(names) && !line.contains(':'));
        said.text().into()
    }
}
