//! An argument of a tool call claims only its value. Its name is the tool's own word.

use serde_json::Value;

use super::Claim;

/// A shorter value turns up in most prompts by chance.
const SHORTEST: usize = 3;
/// Each is sought in the whole prompt. A longer list is judged as any sentence is.
const MOST_VALUES: usize = 16;

/// The sources that hold the argument's values word for word, if they hold them all. An argument
/// that is null or empty needs none.
pub fn quoted_from<'a>(
    argument: &str,
    sources: impl Iterator<Item = &'a Claim<'a>> + Clone,
) -> Option<Vec<usize>> {
    let fields: Value = format!("{{{}}}", argument.trim_end_matches(',')).parse().ok()?;
    let mut holders = Vec::new();
    for value in Some(values(&fields)).filter(|all| all.len() <= MOST_VALUES)? {
        if value.chars().count() < SHORTEST {
            return None;
        }
        let holder = sources.clone().find(|source| holds(source.text, &value))?.number;
        if !holders.contains(&holder) {
            holders.push(holder);
        }
    }
    Some(holders)
}

fn values(json: &Value) -> Vec<String> {
    match json {
        Value::Object(fields) => fields.values().flat_map(values).collect(),
        Value::Array(items) => items.iter().flat_map(values).collect(),
        Value::Null => Vec::new(),
        Value::String(text) if text.is_empty() => Vec::new(),
        Value::String(text) => vec![text.clone()],
        other => vec![other.to_string()],
    }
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
