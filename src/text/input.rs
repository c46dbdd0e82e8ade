//! The JSON forms of a prompt or response.

use serde::{Deserialize, Deserializer, Serialize};
use serde_untagged::UntaggedEnumVisitor;
use utoipa::ToSchema;

/// Text to be split into sentences, or an array of units and documents.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Text {
    Plain(String),
    Elements(Vec<Element>),
}

/// A string is one unit, kept whole. A document is split into sentences that carry its id.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Element {
    Unit(String),
    Document(Document),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Document {
    #[schema(max_length = 512)]
    pub id: String,
    pub text: String,
}

/// An OpenAI chat message. Unknown fields are ignored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Message {
    #[schema(max_length = 512)]
    pub role: String,
    pub content: Option<Content>,
    /// Read in place of a null `content`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_calls: Option<Vec<ToolCall>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// The older form of a single tool call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function_call: Option<Function>,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    Parts(Vec<Part>),
}

/// A part with no text, such as an image, is skipped with a warning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Part {
    pub r#type: Option<String>,
    #[serde(alias = "refusal")]
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolCall {
    pub id: Option<String>,
    pub r#type: Option<String>,
    #[serde(alias = "custom")]
    pub function: Option<Function>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Function {
    pub name: Option<String>,
    /// JSON in a string. An object is read as its compact JSON.
    #[serde(default, alias = "input", deserialize_with = "json_text")]
    pub arguments: String,
}

impl FromIterator<String> for Text {
    fn from_iter<I: IntoIterator<Item = String>>(units: I) -> Self {
        Self::Elements(units.into_iter().map(Element::Unit).collect())
    }
}

fn json_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => text,
        serde_json::Value::Null => String::new(),
        value => value.to_string(),
    })
}

// Derived untagged enums could only say that no variant matched; these name the field at fault.

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .string(|text| Ok(Self::Plain(text.to_owned())))
            .seq(|elements| elements.deserialize().map(Self::Elements))
            .deserialize(deserializer)
    }
}

impl<'de> Deserialize<'de> for Element {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("a string or an object with `id` and `text`")
            .string(|text| Ok(Self::Unit(text.to_owned())))
            .map(|document| document.deserialize().map(Self::Document))
            .deserialize(deserializer)
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .string(|text| Ok(Self::Text(text.to_owned())))
            .seq(|parts| parts.deserialize().map(Self::Parts))
            .deserialize(deserializer)
    }
}
