//! Finds the media and the ciphertext within a tool's own JSON, which are no text to explain.

use serde_json::Value;

use super::{conversation::Fields, node::Node, reader::Reader};

/// What a record keeps of such a value. It is taken for one again.
pub const STUB: &str = "data:;base64,";
/// With nothing beside it to say what it is, a shorter string may be an id or a hash.
const SHORTEST_UNLABELLED: usize = 512;
const HOLDERS: [&str; 7] = ["data", "blob", "bytes", "b64_json", "base64", "content", "image"];
const LABELS: [&str; 6] =
    ["mimeType", "mime_type", "mediaType", "media_type", "file_type", "format"];

fn is_a_data_url(text: &str) -> bool {
    text.starts_with("data:") && text[..text.floor_char_boundary(128)].contains(";base64,")
}

fn is_binary(name: &str, value: &Value, holder: &Fields) -> bool {
    let Some(text) = value.as_str() else { return false };
    let is_labelled = LABELS.iter().any(|it| holder.get(*it).is_some_and(|kind| kind != "text"));
    let is_base64 = || text.bytes().all(|it| it.is_ascii_alphanumeric() || b"+/=-_".contains(&it));
    let shortest = if is_labelled { 24 } else { SHORTEST_UNLABELLED };
    name.starts_with("encrypted_")
        || HOLDERS.contains(&name) && text.len() >= shortest && is_base64()
}

pub fn is_within(value: &Value) -> bool {
    match value {
        Value::String(text) => is_a_data_url(text),
        Value::Array(items) => items.iter().any(is_within),
        Value::Object(fields) => {
            fields.iter().any(|(name, it)| is_binary(name, it, fields) || is_within(it))
        }
        _ => false,
    }
}

/// The value with each of them left empty, and noted as skipped.
pub fn without(reader: &mut Reader, node: &Node) -> Value {
    match node.value {
        value if !is_within(value) => node.whole().clone(),
        Value::Array(items) => (0..items.len()).map(|at| without(reader, &node.item(at))).collect(),
        Value::Object(fields) => {
            let field = |(name, value): (&String, &Value)| {
                reader.details.context_missing |= name.starts_with("encrypted_");
                let read = if is_binary(name, value, fields) { emptied } else { without };
                (name.clone(), read(reader, &node.get(name)))
            };
            fields.iter().map(field).collect()
        }
        _ => emptied(reader, node),
    }
}

fn emptied(reader: &mut Reader, node: &Node) -> Value {
    reader.skip(node);
    node.note_binary();
    "".into()
}
