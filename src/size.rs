//! Limits on the shape of a caller's JSON. Its bytes are bounded elsewhere.

use std::{collections::BTreeMap, fmt};

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::problem::{Code, Problem};

/// A value takes two bytes to send and over seventy to hold. An object takes hundreds.
const MOST_VALUES: usize = 250_000;
const MOST_OBJECTS: usize = 50_000;
const MOST_PARTS: usize = 50_000;
const MOST_METADATA_KEYS: usize = 256;
const MOST_METADATA_BYTES: usize = 64 << 10;

/// Counts as it reads, and keeps nothing. What is not JSON is left for its parser to refuse.
pub fn check_values<'de>(json: impl Deserializer<'de>) -> Result<(), Problem> {
    let mut count = Count::default();
    let _ = Counter(&mut count).deserialize(json);
    count.check()
}

/// As [`check_values`], for one string.
pub fn check_text(text: &str) -> Result<(), Problem> {
    let mut count = Count::default();
    count.add_text(text);
    count.check()
}

/// About how much memory a value takes.
pub fn bytes_held(value: &Value) -> usize {
    let field = |(name, value): (&String, _)| name.len() + bytes_held(value);
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(bytes_held).sum(),
            Value::Object(fields) => {
                4 * size_of::<Value>() + fields.iter().map(field).sum::<usize>()
            }
            _ => 0,
        }
}

#[derive(Default)]
struct Count {
    values: usize,
    objects: usize,
}

impl Count {
    /// A string may be parsed in turn, or split into sentences. So each mark in it that could start
    /// a value, a line or a sentence counts as a value.
    fn add_text(&mut self, text: &str) {
        for letter in text.chars() {
            let is_mark = match letter {
                ',' | '[' | '{' | '.' | '!' | '?' | ')' | '<' | '\n' | '\r' | '\x0b' | '\x0c' => {
                    true
                }
                _ => !letter.is_ascii() && !letter.is_alphanumeric(),
            };
            self.values += usize::from(is_mark);
            self.objects += usize::from(letter == '{');
        }
    }

    fn check(&self) -> Result<(), Problem> {
        let limit = match self {
            Self { objects, .. } if *objects > MOST_OBJECTS => format!("{MOST_OBJECTS} objects"),
            Self { values, .. } if *values > MOST_VALUES => format!("{MOST_VALUES} values"),
            _ => return Ok(()),
        };
        let detail = format!(
            "The JSON is over the limit of {limit}, counting the punctuation and line ends in its strings. Send less."
        );
        Err(Problem::new(Code::LimitExceeded, detail))
    }
}

/// Of a list whose items each become a part of a conversation, which takes far more than a value.
pub fn check_parts(count: usize) -> Result<(), Problem> {
    if count <= MOST_PARTS {
        return Ok(());
    }
    let detail = format!("A list is over the limit of {MOST_PARTS} parts. Send fewer.");
    Err(Problem::new(Code::LimitExceeded, detail))
}

pub fn check_metadata(metadata: &BTreeMap<String, String>) -> Result<(), Problem> {
    let bytes: usize = metadata.iter().map(|(key, value)| key.len() + value.len()).sum();
    if metadata.len() <= MOST_METADATA_KEYS && bytes <= MOST_METADATA_BYTES {
        return Ok(());
    }
    let detail = format!(
        "`metadata` is over the limit of {MOST_METADATA_KEYS} keys and {MOST_METADATA_BYTES} bytes. Send less."
    );
    Err(Problem::new(Code::LimitExceeded, detail))
}

struct Counter<'a>(&'a mut Count);

impl<'de> DeserializeSeed<'de> for Counter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.0.values += 1;
        self.0.check().map_err(de::Error::custom)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $kind)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for Counter<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.0.add_text(text);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Counter(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut is_empty = true;
        while fields.next_key::<IgnoredAny>()?.is_some() {
            self.0.objects += usize::from(std::mem::take(&mut is_empty));
            fields.next_value_seed(Counter(self.0))?;
        }
        Ok(())
    }
}
