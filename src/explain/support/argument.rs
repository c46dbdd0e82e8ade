//! An argument of a tool call claims only its value. Its name is the tool's own word, and a command
//! or a query is the agent's own work.

use serde_json::Value;

use super::{
    super::reply::{Support, SupportVerdict},
    MOST_EVIDENCE,
    sources::{Source, Voice},
};
use crate::{
    model::{Role, keys},
    text::{
        in_words,
        values::{self, Stated, values},
    },
};

/// Each is sought in the whole prompt. A longer list is judged as any sentence is.
const MOST_VALUES: usize = 16;
/// A value of so many words says something, and is judged as any sentence is.
const WORDS_OF_PROSE: usize = 6;
/// A shorter one, such as `to`, is in sentences about anything.
const SHORTEST_NAME: usize = 3;
/// Fewer are in the names of many things, such as `sha256`.
const DIGITS_OF_AN_IDENTIFIER: usize = 4;
/// No labels judge arguments, so these scores are not fitted.
const WHEN_GIVEN: f32 = 0.9;
const WHEN_NOT_GIVEN: f32 = 0.1;

/// `None` if it must be judged as a sentence.
pub fn judge(argument: &str, sources: &[Source]) -> Option<Support> {
    let fields = fields(argument)?;
    let all = Some(leaves(&fields)).filter(|all| all.len() <= MOST_VALUES)?;
    if !all.is_empty() && all.iter().all(|it| it.is_boolean()) {
        return Some(Support::NOT_A_CLAIM);
    }
    let mut evidence = Vec::new();
    let mut has_composed = false;
    for leaf in all.into_iter().filter(|it| !it.is_boolean()) {
        let value = written(leaf);
        match sources.iter().find(|source| gives(source, &value)) {
            Some(source) if evidence.contains(&source.number) => {}
            Some(source) => evidence.push(source.number),
            None if value.split_whitespace().count() >= WORDS_OF_PROSE => return None,
            None if is_composed(&value) => has_composed = true,
            None => return Some(not_given(&fields, &value, sources)),
        }
    }
    if has_composed {
        return Some(Support::NOT_A_CLAIM);
    }
    evidence.truncate(MOST_EVIDENCE);
    Some(Support { verdict: SupportVerdict::Supported, score: WHEN_GIVEN, evidence })
}

/// Agents choose dates, limits and paths, and write mails and code, all the time. So a person need
/// only see an identifier that nothing gave, or a value for which the user or the operator gave another.
pub fn needs_attention(argument: &str, verdict: SupportVerdict) -> bool {
    let Some(fields) = fields(argument) else { return false };
    let names_an_id = names(&fields).map(|it| in_words(it)).any(|it| it.ends_with(" id"));
    leaves(&fields).into_iter().any(|leaf| {
        let value = written(leaf);
        match verdict {
            SupportVerdict::Contradicted => !is_composed(&value),
            _ => (leaf.is_string() || names_an_id) && is_an_identifier(&value),
        }
    })
}

fn fields(argument: &str) -> Option<Value> {
    format!("{{{}}}", argument.trim_end_matches(',')).parse().ok()
}

fn names(fields: &Value) -> impl Iterator<Item = &String> {
    fields.as_object().into_iter().flat_map(|it| it.keys())
}

fn written(leaf: &Value) -> String {
    leaf.as_str().map_or_else(|| leaf.to_string(), String::from)
}

/// Apart from its amounts, dates and codes, it has a word that is no name.
fn is_composed(value: &str) -> bool {
    without(&values(value), value)
        .split_whitespace()
        .filter_map(|word| word.chars().find(|it| it.is_alphabetic()))
        .any(|first| !first.is_uppercase())
}

/// An e-mail address, or an account's, an order's or a telephone's number.
fn is_an_identifier(value: &str) -> bool {
    if let Some((_, host)) = value.split_once('@') {
        return !value.contains([' ', '/'])
            && host.starts_with(char::is_alphabetic)
            && host.contains('.');
    }
    let is_of_the_calendar =
        |it: &Stated| matches!(it.value, values::Value::Date(_) | values::Value::Time(_));
    let is_a_year = value.parse().is_ok_and(|it: u16| (1900..2100).contains(&it));
    value.chars().filter(char::is_ascii_digit).count() >= DIGITS_OF_AN_IDENTIFIER
        && value.chars().all(|it| it.is_ascii_alphanumeric() || "-_+# ".contains(it))
        && !(value.contains(' ') && value.contains(char::is_lowercase))
        && !is_a_year
        && !values(value).iter().any(is_of_the_calendar)
}

fn without(stated: &[Stated], value: &str) -> String {
    let mut rest = value.to_owned();
    stated.iter().rev().for_each(|it| rest.replace_range(it.bytes.clone(), " "));
    rest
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
    let words = keys(&in_words(&without(&stated, value)));
    let is_known =
        |own: &Stated| source.facts.values.iter().any(|it| own.value.is_same_as(&it.value));
    holds(&source.text, value)
        || stated.len() + words.len() > 0
            && stated.iter().all(is_known)
            && words.iter().all(|key| source.has(*key))
}

/// A new payment's `date` does not contradict an old one's, in a tool's list of them, nor a value
/// the example in its definition.
fn not_given(fields: &Value, value: &str, sources: &[Source]) -> Support {
    let names = names(fields).filter(|it| it.chars().count() >= SHORTEST_NAME);
    let name = Vec::from_iter(names.flat_map(|it| keys(&in_words(it))));
    let stated = values(value);
    let has_another = |source: &&Source| {
        let known = &source.facts.values;
        !matches!(source.encoded.cues.placement.role, Role::Tool | Role::Definition)
            && source.voice != Voice::Call
            && !name.is_empty()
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

/// As a whole: 900 is not in 9000, 1,900 or 900.50. A file's name may end a path.
fn holds(text: &str, value: &str) -> bool {
    fn goes_on(mut beyond: impl Iterator<Item = char>) -> bool {
        match beyond.next() {
            Some('.' | ',' | '-' | '_' | '@' | '/') => beyond.next(),
            next => next,
        }
        .is_some_and(|it| it.is_ascii_alphanumeric())
    }
    text.match_indices(value).any(|(at, _)| {
        let ends_a_path = text[..at].ends_with('/') && value.starts_with(char::is_alphabetic);
        (ends_a_path || !goes_on(text[..at].chars().rev()))
            && !goes_on(text[at + value.len()..].chars())
    })
}
