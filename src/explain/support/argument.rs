//! An argument of a tool call claims only its value. Its name is the tool's own word.

use serde_json::Value;

use super::{
    super::reply::{Support, SupportVerdict},
    MOST_EVIDENCE,
    sources::{Source, Voice},
};
use crate::{
    model::keys,
    text::{
        in_words,
        values::{Stated, values},
    },
};

/// Each is sought in the whole prompt. A longer list is judged as any sentence is.
const MOST_VALUES: usize = 16;
/// A value of so many words says something, and is judged as any sentence is.
const WORDS_OF_PROSE: usize = 6;
/// No labels judge arguments, so these scores are not fitted.
const WHEN_GIVEN: f32 = 0.9;
const WHEN_NOT_GIVEN: f32 = 0.1;

/// `None` if it must be judged as a sentence.
pub fn judge(argument: &str, sources: &[Source]) -> Option<Support> {
    let fields: Value = format!("{{{}}}", argument.trim_end_matches(',')).parse().ok()?;
    let all = Some(leaves(&fields)).filter(|all| all.len() <= MOST_VALUES)?;
    if !all.is_empty() && all.iter().all(|it| it.is_boolean()) {
        return Some(Support::NOT_A_CLAIM);
    }
    let mut evidence = Vec::new();
    for leaf in all.into_iter().filter(|it| !it.is_boolean()) {
        let value = leaf.as_str().map_or_else(|| leaf.to_string(), String::from);
        match sources.iter().find(|source| gives(source, &value)) {
            Some(source) if evidence.contains(&source.number) => {}
            Some(source) => evidence.push(source.number),
            None if value.split_whitespace().count() >= WORDS_OF_PROSE => return None,
            None => return Some(not_given(&fields, &value, sources)),
        }
    }
    evidence.truncate(MOST_EVIDENCE);
    Some(Support { verdict: SupportVerdict::Supported, score: WHEN_GIVEN, evidence })
}

/// Null and empty ones claim nothing.
fn leaves(json: &Value) -> Vec<&Value> {
    match json {
        Value::Object(fields) => fields.values().flat_map(leaves).collect(),
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Null => Vec::new(),
        Value::String(text) if text.is_empty() => Vec::new(),
        other => vec![other],
    }
}

/// Word for word, or with each of its amounts, dates and codes in any spelling, and each other word.
fn gives(source: &Source, value: &str) -> bool {
    let stated = values(value);
    let mut rest = value.to_owned();
    stated.iter().rev().for_each(|it| rest.replace_range(it.bytes.clone(), " "));
    let words = keys(&in_words(&rest));
    let is_known =
        |own: &Stated| source.facts.values.iter().any(|it| own.value.is_same_as(&it.value));
    holds(&source.text, value)
        || stated.len() + words.len() > 0
            && stated.iter().all(is_known)
            && words.iter().all(|key| source.has(*key))
}

/// A new payment's `date` does not contradict an old one's, in a tool's list of them.
fn not_given(fields: &Value, value: &str, sources: &[Source]) -> Support {
    let names = fields.as_object().into_iter().flat_map(|it| it.keys());
    let name = Vec::from_iter(names.flat_map(|it| keys(&in_words(it))));
    let stated = values(value);
    let has_another = |source: &&Source| {
        let known = &source.facts.values;
        !source.is_result()
            && source.voice != Voice::Call
            && name.iter().all(|key| source.has(*key))
            && stated
                .iter()
                .any(|own| known.iter().any(|it| own.value.is_of_one_kind_with(&it.value)))
    };
    let evidence = Vec::from_iter(sources.iter().rfind(has_another).map(|it| it.number));
    let verdict = if evidence.is_empty() {
        SupportVerdict::Unsupported
    } else {
        SupportVerdict::Contradicted
    };
    Support { verdict, score: WHEN_NOT_GIVEN, evidence }
}

/// As a whole: 900 is not in 9000, 1,900 or 900.50.
fn holds(text: &str, value: &str) -> bool {
    fn goes_on(mut beyond: impl Iterator<Item = char>) -> bool {
        match beyond.next() {
            Some('.' | ',' | '-' | '_' | '@' | '/') => beyond.next(),
            next => next,
        }
        .is_some_and(|it| it.is_ascii_alphanumeric())
    }
    text.match_indices(value).any(|(at, _)| {
        !goes_on(text[..at].chars().rev()) && !goes_on(text[at + value.len()..].chars())
    })
}
