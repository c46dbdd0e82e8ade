//! What version 2 knows of a sentence besides its vector and its words.

use std::sync::{Arc, LazyLock, OnceLock};

use regex::Regex;

use super::values::values;
use crate::{
    chat::{Message, Place, usual_role},
    model::features::v1::lexicon::{Key, keys},
    text::{
        Sentence, in_words,
        values::{self as stated, Stated},
    },
};

pub const FORMS: usize = 14;
/// Of a longer sentence, only so many bytes are searched for quotations and trigrams.
const LONGEST: usize = 2000;
const MOST_QUOTES: usize = 8;

static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""([^"]{2,200})"|“([^”]{2,200})”|«([^»]{2,200})»|「([^」]{1,200})」|`([^`]{2,200})`|\B['‘]([^'’]{2,200})['’]\B"#).expect("it is a constant")
});

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    System,
    #[default]
    User,
    Assistant,
    Tool,
    Definition,
}

/// Where in a conversation a sentence stands. The default is a plain prompt's.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    pub role: Role,
    pub message: usize,
    pub is_document: bool,
    pub is_argument: bool,
    /// It stands for a tool call as a whole.
    pub is_action: bool,
    /// The words of its tool's name.
    pub tool: Vec<Key>,
}

#[derive(Clone, Debug, Default)]
pub struct Cues {
    pub placement: Placement,
    pub lowered: Arc<str>,
    pub values: Arc<[String]>,
    /// Read on first use: most answer sentences have none to seek.
    stated: Arc<OnceLock<Vec<Stated>>>,
    pub quotes: Arc<[String]>,
    /// Each run of three characters, sorted. They match marks, word parts and scripts without spaces.
    pub trigrams: Arc<[u32]>,
    pub form: [f32; FORMS],
    /// In an answer that a reader has read: its levels of attention to each prompt sentence in turn.
    pub attention: Option<Arc<[u8]>>,
}

impl Placement {
    /// For the `sentences` of a conversation's message of this `number`.
    pub fn of_sentences(sentences: &[Sentence], message: &Message, number: usize) -> Vec<Self> {
        sentences
            .iter()
            .map(|it| {
                Self::of(&it.place, it.place.role.as_deref().unwrap_or(&message.role), number)
            })
            .collect()
    }

    /// For each of a message's calls as a whole.
    pub fn of_calls(message: &Message) -> impl Iterator<Item = Self> {
        let calls = message.calls().map(|(_, part)| Self::of(&part.place, "assistant", usize::MAX));
        calls.map(|it| Self { is_action: true, ..it })
    }

    fn of(place: &Place, role: &str, message: usize) -> Self {
        Self {
            role: match usual_role(role) {
                "system" => Role::System,
                "assistant" => Role::Assistant,
                "tool" => Role::Tool,
                "tool_definition" => Role::Definition,
                _ => Role::User,
            },
            message,
            is_document: place.document.is_some(),
            is_argument: place.tool_call.is_some(),
            is_action: false,
            tool: place.tool.as_deref().map(|name| keys(&in_words(name))).unwrap_or_default(),
        }
    }
}

impl Cues {
    pub fn new(text: &str) -> Self {
        let start = text[..text.floor_char_boundary(LONGEST)].trim();
        let lowered = start.to_lowercase();
        let quoted =
            QUOTED.captures_iter(&lowered).filter_map(|it| it.iter().skip(1).flatten().next());
        let quotes = quoted.map(|it| it.as_str().trim().trim_end_matches(['.', ',']).to_owned());
        let letters = Vec::from_iter(lowered.chars().map(u32::from));
        let mut trigrams = Vec::from_iter(
            letters.windows(3).map(|it| it[0].rotate_left(22) ^ it[1].rotate_left(11) ^ it[2]),
        );
        trigrams.sort_unstable();
        trigrams.dedup();
        Self {
            values: values(text).into(),
            quotes: quotes.filter(|it| !it.is_empty()).take(MOST_QUOTES).collect(),
            trigrams: trigrams.into(),
            form: form(start),
            lowered: lowered.into(),
            ..Self::default()
        }
    }

    /// Of its amounts, dates and codes, the share that `source` states in any way.
    pub fn share_of_values_in(&self, source: &Self) -> f32 {
        let is_given =
            |own: &&Stated| source.stated().iter().any(|it| own.value.is_given_by(&it.value));
        self.stated().iter().filter(is_given).count() as f32 / self.stated().len().max(1) as f32
    }

    /// Only in a sentence with digits, since reading number words is slow.
    fn stated(&self) -> &[Stated] {
        let read =
            || if self.values.is_empty() { Vec::new() } else { stated::values(&self.lowered) };
        self.stated.get_or_init(read)
    }

    /// The share of its letters that are not ASCII.
    pub fn foreignness(&self) -> f32 {
        self.form[FORMS - 1]
    }

    pub fn shared_trigrams(&self, other: &Self) -> impl Iterator<Item = usize> {
        let mut theirs = other.trigrams.iter().peekable();
        (0..self.trigrams.len()).filter(move |&at| {
            while theirs.next_if(|it| **it < self.trigrams[at]).is_some() {}
            theirs.peek() == Some(&&self.trigrams[at])
        })
    }
}

/// How it looks, whatever it says.
fn form(text: &str) -> [f32; FORMS] {
    let count = |test: fn(char) -> bool| text.chars().filter(|it| test(*it)).count() as f32;
    let all = count(|_| true).max(1.0);
    let letters = count(char::is_alphabetic).max(1.0);
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
    [
        (["* ", "- ", "+ "].iter().any(|it| text.starts_with(it)) || text.starts_with(['•', '・']))
            .into(),
        (after_number.len() < text.len() && after_number.starts_with(['.', ')'])).into(),
        text.starts_with('#').into(),
        text.get(1..).is_some_and(|rest| rest.contains('*')).into(),
        text.contains(['<', '[', '{', '|', '【', '『']).into(),
        text.starts_with(['"', '\'', '“', '«', '「']).into(),
        text.ends_with([':', '：']).into(),
        text.ends_with(['.', '。']).into(),
        text.contains(['!', '！']).into(),
        text.starts_with(char::is_lowercase).into(),
        count(char::is_uppercase) / letters,
        count(char::is_numeric) / all,
        (count(|it| !it.is_alphanumeric() && !it.is_whitespace()) / all * 2.0).min(1.0),
        count(|it| it.is_alphabetic() && !it.is_ascii()) / letters,
    ]
}
