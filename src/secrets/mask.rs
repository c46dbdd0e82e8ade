//! Overwrites secrets letter for letter, so that offsets hold in any unit and JSON stays JSON.

use std::{collections::BTreeSet, ops::Range};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::scanner;
use crate::{files::decode, memo};

/// So many of an exchange's secrets, up to this long, are also looked for where they are repeated.
const MOST_KNOWN: usize = 1000;
const LONGEST_KNOWN: usize = 256;
/// The fields in which providers take a file in Base64.
const FILE_FIELDS: [&str; 3] = ["data", "bytes", "file_data"];

/// Those of one exchange. A password is known by its label, which an answer that repeats it may lack.
#[derive(Clone, Default)]
pub struct Secrets {
    known: Option<AhoCorasick>,
}

/// For a text that stands alone.
pub fn masked(text: &str) -> String {
    Secrets::default().mask(text)
}

impl Secrets {
    /// Masks all that `json` holds, and returns them. `None` if it holds none.
    pub fn take_from(json: &mut Value) -> Option<Self> {
        let mut has_any = false;
        let mut known = BTreeSet::new();
        each_text(json, None, &mut |name, text| {
            for secret in find(name, text) {
                has_any = true;
                let words = text[secret].split(|c: char| c.is_whitespace() || "\\\"".contains(c));
                let words = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
                let room = MOST_KNOWN - known.len();
                known.extend(words.filter(|it| is_distinctive(it)).take(room).map(String::from));
            }
            None
        });
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest);
        let secrets = has_any.then(|| Self { known: builder.build(known).ok() })?;
        secrets.mask_json(json);
        Some(secrets)
    }

    pub fn mask(&self, text: &str) -> String {
        self.mask_named(None, text).unwrap_or_else(|| text.into())
    }

    pub fn mask_json(&self, json: &mut Value) {
        each_text(json, None, &mut |name, text| self.mask_named(name, text));
    }

    /// For the pieces of one text, since a private key runs over many.
    pub fn mask_together(&self, pieces: Vec<&mut String>) {
        let whole = self.mask(&Vec::from_iter(pieces.iter().map(|it| it.as_str())).join("\n"));
        let mut start = 0;
        for piece in pieces {
            *piece = whole[start..start + piece.len()].into();
            start += piece.len() + 1;
        }
    }

    /// `None` if it holds no secret.
    fn mask_named(&self, name: Option<&str>, text: &str) -> Option<String> {
        let mut ranges = find(name, text);
        ranges.extend(self.known.iter().flat_map(|it| it.find_iter(text)).map(|it| it.range()));
        (!ranges.is_empty()).then(|| overwritten(text, ranges))
    }
}

/// A common word that serves as a password is masked only where it does so.
fn is_distinctive(word: &str) -> bool {
    let is_mixed = word.contains(char::is_numeric) && word.contains(char::is_alphabetic);
    (if is_mixed { 7 } else { 16 }..=LONGEST_KNOWN).contains(&word.len())
}

/// A field's name may be what makes its value a secret.
pub(super) fn find(name: Option<&str>, text: &str) -> Vec<Range<usize>> {
    let Some(name) = name.filter(|name| name.len() + text.len() <= LONGEST_KNOWN) else {
        return on_boundaries(text, memo::ranges("secrets", text, scanner::find), 0);
    };
    let label = format!("\"{name}\": \"");
    on_boundaries(text, scanner::find(&format!("{label}{text}\"")), label.len())
}

fn on_boundaries(text: &str, ranges: Vec<Range<usize>>, shift: usize) -> Vec<Range<usize>> {
    let within = |range: Range<usize>| {
        text.floor_char_boundary(range.start.saturating_sub(shift))
            ..text.floor_char_boundary(range.end.saturating_sub(shift))
    };
    ranges.into_iter().map(within).filter(|range| !range.is_empty()).collect()
}

type Change<'a> = &'a mut dyn FnMut(Option<&str>, &str) -> Option<String>;

/// Gives `change` each string, field's name and attached file, and puts in what it returns.
fn each_text(json: &mut Value, name: Option<&str>, change: Change) {
    match json {
        Value::String(text) => {
            let changed = match name.filter(|it| FILE_FIELDS.contains(it)).and_then(|_| file(text))
            {
                Some((head, content)) => change(None, &content)
                    .map(|changed| format!("{head}{}", BASE64_STANDARD.encode(changed))),
                None => None,
            };
            if let Some(changed) = changed.or_else(|| change(name, text)) {
                *text = changed;
            }
        }
        Value::Number(number) if name.is_some() => {
            if let Some(Ok(changed)) = change(name, &number.to_string()).map(|it| it.parse()) {
                *number = changed;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, None, change)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, value)| each_text(value, Some(name), change));
            if fields.keys().any(|name| change(None, name).is_some()) {
                let renamed =
                    |(name, value): (String, _)| (change(None, &name).unwrap_or(name), value);
                *fields = std::mem::take(fields).into_iter().map(renamed).collect();
            }
        }
        _ => {}
    }
}

/// What comes before its Base64, as in a `data:` URL, and its text.
fn file(text: &str) -> Option<(&str, String)> {
    let (head, encoded) = text.split_at(text.find(',').map_or(0, |comma| comma + 1));
    Some((head, decode(&BASE64_STANDARD.decode(encoded).ok()?)))
}

/// Punctuation, escapes and the case that each word starts with stay, so it splits as it did.
fn overwritten(text: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_by_key(|range| range.start);
    let mut result = String::with_capacity(text.len());
    for range in ranges {
        result += &text[result.len()..range.start.max(result.len())];
        while result.len() < range.end {
            let rest = &text[result.len()..range.end];
            let word = &rest[..rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len())];
            match word.as_bytes() {
                [] => result.extend(rest.chars().next()),
                [b'u', _, _, _, _, ..] if result.ends_with('\\') && word.is_ascii() => {
                    result += "u0078"
                }
                [escape @ (b'n' | b'r' | b't' | b'b' | b'f'), ..] if result.ends_with('\\') => {
                    result.push(char::from(*escape))
                }
                _ => overwrite_word(word, &mut result),
            }
        }
    }
    result += &text[result.len()..];
    result
}

fn overwrite_word(word: &str, result: &mut String) {
    let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
    result.extend(word.chars().enumerate().map(|(at, letter)| match letter.len_utf8() {
        1 if is_number || (at == 0 && letter.is_ascii_digit()) => '9',
        1 if at == 0 && letter.is_ascii_uppercase() => 'X',
        1 => 'x',
        2 => 'х',
        3 => 'ｘ',
        _ => '𝐱',
    }));
}
