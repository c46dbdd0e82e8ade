//! A value in a caller's JSON that knows where it is, and notes what is read of it.

use serde_json::Value;

use super::{
    conversation::Fields,
    plain::LONGEST_LABEL,
    usage::{Usage, Use},
};
use crate::{
    problem::{Problem, abridge},
    size,
};

/// Every sentence repeats its path. A deeper value has that of what holds it.
const LONGEST_PATH: usize = 512;

#[derive(Clone)]
pub struct Node<'a> {
    /// Reach what is inside it by the methods. Anything else is not stored.
    pub value: &'a Value,
    /// A JSON Pointer into the body.
    pub path: String,
    usage: &'a Usage,
}

impl<'a> Node<'a> {
    /// The value of one of the body's own fields.
    pub fn root(field: &str, value: &'a Value, usage: &'a Usage) -> Self {
        usage.note(value, Use::Looked);
        Self { value, path: format!("/{field}"), usage }
    }

    /// The body itself.
    pub fn body(value: &'a Value, usage: &'a Usage) -> Self {
        Self { value, path: String::new(), usage }
    }

    fn child(&self, step: impl std::fmt::Display, value: &'a Value) -> Self {
        self.usage.note(value, Use::Looked);
        let mut path = format!("{}/{step}", self.path);
        if path.len() > LONGEST_PATH {
            path = self.path.clone();
        }
        Self { value, path, usage: self.usage }
    }

    /// Null if there is no such field.
    pub fn get(&self, field: &str) -> Self {
        self.child(field.replace('~', "~0").replace('/', "~1"), &self.value[field])
    }

    pub fn has(&self, field: &str) -> bool {
        self.find(&[field]).is_some()
    }

    /// The field, if it is a string.
    pub fn string(&self, field: &str) -> Option<&'a str> {
        self.find(&[field])?.value.as_str()
    }

    /// The value with all that is inside it.
    pub fn whole(&self) -> &'a Value {
        self.usage.note(self.value, Use::Whole);
        self.value
    }

    pub fn note_skipped(&self) {
        self.usage.note(self.value, Use::Skipped);
    }

    pub fn note_binary(&self) {
        self.usage.note(self.value, Use::Binary);
    }

    /// Null if there is no such item.
    pub fn item(&self, at: usize) -> Self {
        self.child(at, &self.value[at])
    }

    /// The first of these fields that is there.
    pub fn find(&self, fields: &[&str]) -> Option<Self> {
        fields.iter().find(|field| !self.value[**field].is_null()).map(|field| self.get(field))
    }

    /// An array's items. Null has none.
    pub fn items(&self) -> Result<Vec<Self>, Problem> {
        let item = |(at, value)| self.child(at, value);
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => {
                size::check_parts(items.len())?;
                Ok(items.iter().enumerate().map(item).collect())
            }
            _ => Err(self.invalid("must be an array")),
        }
    }

    /// Its `type`, or nothing.
    pub fn kind(&self) -> &'a str {
        self.string("type").unwrap_or_default()
    }

    /// Its `text`, if it has no more than that and a `type`. Otherwise itself.
    pub fn text_alone(self) -> Self {
        let is_bare = |fields: &Fields| fields.keys().all(|it| it == "text" || it == "type");
        self.find(&["text"]).filter(|_| self.value.as_object().is_some_and(is_bare)).unwrap_or(self)
    }

    /// An array's items, or else the value as the only one.
    pub fn one_or_more(&self) -> Result<Vec<Self>, Problem> {
        if self.value.is_array() || self.value.is_null() {
            self.items()
        } else {
            Ok(vec![self.clone()])
        }
    }

    /// A string itself. Any other value is written as JSON, with a space after each comma and colon.
    pub fn text(&self) -> String {
        text_of(self.whole())
    }

    /// A role or a tool's name.
    pub fn label(&self) -> Result<Option<String>, Problem> {
        match self.value {
            Value::Null => Ok(None),
            Value::String(text) if text.chars().count() > LONGEST_LABEL => {
                Err(self.invalid(&format!("is longer than {LONGEST_LABEL} characters. Shorten it")))
            }
            Value::String(text) => Ok(Some(text.clone())),
            _ => Err(self.invalid("must be a string")),
        }
    }

    /// What only names something for the provider, such as a call's id, and may be long.
    pub fn token(&self) -> Option<String> {
        self.value.as_str().map(String::from)
    }

    /// Names the value as other errors do, like `messages[0].role`.
    pub fn invalid(&self, fault: &str) -> Problem {
        let step = |step: &str| match step.parse::<usize>() {
            Ok(position) => format!("[{position}]"),
            Err(_) => format!(".{step}"),
        };
        let name = String::from_iter(self.path.split('/').skip(1).map(step));
        Problem::invalid(format!("`{}` {fault}.", abridge(name.trim_start_matches('.'))))
    }
}

/// As [`Node::text`].
pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => spaced(value),
    }
}

fn spaced(value: &Value) -> String {
    let member = |(name, value): (&String, &Value)| {
        format!("{}: {}", Value::from(name.as_str()), spaced(value))
    };
    match value {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(spaced)).join(", ")),
        Value::Object(fields) => {
            format!("{{{}}}", Vec::from_iter(fields.iter().map(member)).join(", "))
        }
        plain => plain.to_string(),
    }
}
