//! Structure that a log holds within a string: as JSON, or as Python prints it.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::{
    problem::{Problem, abridge},
    size,
};

/// The list or object that a string spells, even through a second layer of quoting.
pub fn embedded(value: &Value) -> Option<Value> {
    let text = value.as_str()?.trim();
    if text.starts_with("\"[") || text.starts_with("\"{") {
        return embedded(&text.parse().ok()?);
    }
    // Its record was measured, but a second layer of quoting can hide its punctuation.
    if !text.starts_with(['[', '{']) || size::check_text(text).is_err() {
        return None;
    }
    text.parse().or_else(|_| python_as_json(text).parse()).ok()
}

fn python_as_json(text: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|True|False|None|nan"#;
        Regex::new(pattern).expect("the pattern is a constant")
    });
    let token = |found: &Captures| match &found[0] {
        "True" | "False" => found[0].to_lowercase(),
        "None" | "nan" => "null".into(),
        quoted => Value::from(unescaped(&quoted[1..quoted.len() - 1])).to_string(),
    };
    TOKEN.replace_all(text, token).into()
}

fn unescaped(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"\\(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|[nrt\\'"])"#;
        Regex::new(pattern).expect("the pattern is a constant")
    });
    let character = |escape: &Captures| match &escape[0][1..] {
        "n" => "\n".into(),
        "r" => "\r".into(),
        "t" => "\t".into(),
        itself if itself.len() == 1 => itself.to_owned(),
        coded => {
            let code = u32::from_str_radix(&coded[1..], 16).ok().and_then(char::from_u32);
            code.unwrap_or(char::REPLACEMENT_CHARACTER).into()
        }
    };
    ESCAPE.replace_all(text, character).into()
}

/// What a string spells, or else the value itself.
pub fn parsed(value: Value) -> Value {
    embedded(&value).unwrap_or(value)
}

pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// In a table, a list is written in one cell. Anything else is a list of one.
pub fn list(name: &str, value: Value) -> Result<Vec<Value>, Problem> {
    match parsed(value) {
        Value::Array(items) => Ok(items),
        Value::String(text) if text.starts_with("['") || text.starts_with("[\"") => {
            Err(Problem::invalid(format!(
                "`{}` looks like a list, but is neither JSON nor Python's. Write it as JSON.",
                abridge(name)
            )))
        }
        value => Ok(Vec::from_iter(Some(value).filter(|value| !is_blank(value)))),
    }
}
