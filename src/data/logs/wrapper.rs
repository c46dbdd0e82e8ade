//! Measures a JSON record before it is parsed. One that is too large only because it wraps many, as
//! an API's page or an export of spans does, is read as that many records with one in each.

use std::fmt;

use anyhow::Result;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{exports::STEPS, found::Limits, names::PROMPT, spans::NESTS};
use crate::{
    chat::Fields,
    problem::{Problem, parse_object},
    size,
};

/// What a wrapper may hold besides its list, since each record repeats that.
const MOST_FIELDS: usize = 256;
const LONGEST_NAME: usize = 256;
const MOST_OTHER_BYTES: usize = 256 << 10;
const DEEPEST: usize = 4;

type Emit<'a> = &'a mut dyn FnMut(Result<Fields, Problem>) -> Result<()>;

pub fn records(json: &str, limits: Limits, emit: Emit) -> Result<()> {
    unwrap(json, ["", ""], 0, limits, emit)
}

/// `around` is the text of the wrappers that `json` is in.
fn unwrap(json: &str, around: [&str; 2], depth: usize, limits: Limits, emit: Emit) -> Result<()> {
    let measured = limits
        .check_record(json.len())
        .and_then(|()| size::check_values(&mut serde_json::Deserializer::from_str(json)));
    let Err(too_large) = measured else {
        return emit(parse_object([around[0], json, around[1]].concat().as_bytes()));
    };
    let Some(list) = list_in(json).filter(|_| depth < DEEPEST) else { return emit(Err(too_large)) };
    let start = list.as_ptr().addr() - json.as_ptr().addr();
    let (before, after) = (&json[..start], &json[start + list.len()..]);
    // MLflow's spans are a level further down.
    if list.starts_with('{') {
        let around = [format!("{}{before}", around[0]), format!("{after}{}", around[1])];
        return unwrap(list, [&around[0], &around[1]], depth + 1, limits, emit);
    }
    let around = [format!("{}{before}[", around[0]), format!("]{after}{}", around[1])];
    let mut result = Ok(());
    each_item(list, |item| {
        result = unwrap(item, [&around[0], &around[1]], depth + 1, limits, emit);
        result.is_ok()
    });
    result
}

/// The field that makes up nearly all of a wrapper.
fn list_in(json: &str) -> Option<&str> {
    let fields = outline(json)?;
    let (name, list) = fields.iter().max_by_key(|(_, value)| value.len())?;
    let has_prompt = |fields: &[(String, &str)]| {
        !matches!(PROMPT.find(&Vec::from_iter(fields.iter().map(|it| it.0.as_str()))), Ok(None))
    };
    let mut first = None;
    each_item(list, |item| first.replace(item).is_some());
    let is_nest = NESTS.iter().chain(&STEPS).any(|nest| nest == name);
    let holds_records = match first {
        Some(first) => {
            outline(first).is_some_and(|it| is_nest || has_prompt(&it) && !has_prompt(&fields))
        }
        None => is_nest && list.starts_with('{'),
    };
    (holds_records && json.len() - list.len() <= MOST_OTHER_BYTES).then_some(list)
}

/// An object's fields, with their values unparsed.
fn outline(json: &str) -> Option<Vec<(String, &str)>> {
    struct Outline;
    impl<'de> Visitor<'de> for Outline {
        type Value = Vec<(String, &'de str)>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut fields = Vec::new();
            while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                if fields.len() == MOST_FIELDS || name.get().len() > LONGEST_NAME {
                    return Err(de::Error::custom("it is no wrapper"));
                }
                fields.push((name.get().trim_matches('"').to_owned(), value.get()));
            }
            Ok(fields)
        }
    }
    let object = json.starts_with('{').then_some(json)?;
    serde_json::Deserializer::from_str(object).deserialize_map(Outline).ok()
}

/// Goes through an array, which is valid JSON, for as long as `goes_on` says. Any other value has no items.
fn each_item<'a>(json: &'a str, goes_on: impl FnMut(&'a str) -> bool) {
    struct Items<F>(F);
    impl<'de, F: FnMut(&'de str) -> bool> Visitor<'de> for Items<F> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
            while items.next_element::<&RawValue>()?.is_some_and(|item| self.0(item.get())) {}
            Ok(())
        }
    }
    if json.starts_with('[') {
        // Stopping early is its only error.
        let _ = serde_json::Deserializer::from_str(json).deserialize_seq(Items(goes_on));
    }
}
