//! What a record says about its pair: the LLM, the time, and labels to find it by.

use serde_json::{Value, json};

use super::{
    embedded::{embedded, is_blank, list},
    names::{HUMAN, LLM, METADATA, TIME},
    time,
};
use crate::{
    chat::Fields,
    data::metadata::{Metadata, name_the_user, names_someone, without_decimals},
    problem::{Problem, abridge},
    secrets::names_a_credential,
};

/// A longer string is content, and no label to find a record by.
const LONGEST_LABEL: usize = 128;
const LONGEST_ID: usize = 4096;
/// A pair's own fields, and the settings of a call.
const NOT_LABELS: &str = "offsets prompt response question_index top_k min_confidence max_tokens max_completion_tokens temperature top_p n seed";

/// Sets `human_responses`, `llm`, `answered_at` and `metadata`.
pub fn describe(fields: &mut Fields, notes: &mut Vec<String>) -> Result<(), Problem> {
    let mut known = Fields::new();
    fields.retain(|name, value| {
        let fits = match name.as_str() {
            "target" | "candidates" | "spans" | "call_details" => value.is_object(),
            "compact" | "energy" | "support" | "store" => value.is_boolean(),
            _ => true,
        };
        // A plain value becomes a label below.
        let stays = fits || value.is_string() || value.is_i64();
        notes.extend(
            (!stays)
                .then(|| format!("`{name}` is not in the form that esci uses, and is ignored.")),
        );
        stays
    });
    if let Some((name, answers)) = HUMAN.take(fields)? {
        known.insert("human_responses".into(), list(&name, answers)?.into());
    }
    if let Some((name, llm)) =
        LLM.take_any(fields).filter(|(_, llm)| llm.is_string() && !is_blank(llm))
    {
        let ours = name == "model" && is_built_in(&llm);
        known.insert(if ours { "model" } else { "llm" }.into(), llm);
    }
    if let Some((name, value)) = TIME.take_any(fields).filter(|(_, value)| !is_blank(value)) {
        if let Some(time) = time::parse(&value) {
            known.insert("answered_at".into(), json!(time));
        } else {
            notes.push(format!(
                "`{}` is not read as the answer's time. Write it like 2025-03-31T14:00:00Z.",
                abridge(&name)
            ));
            fields.insert(name, value);
        }
    }
    let mut metadata =
        match METADATA.take_any(fields).map(|(_, value)| embedded(&value).unwrap_or(value)) {
            Some(Value::Object(metadata)) => metadata,
            Some(other) if !is_blank(&other) => Fields::from_iter([("metadata".into(), other)]),
            _ => Fields::new(),
        };
    let nested = Vec::from_iter(metadata.iter().chain(&*fields).flat_map(ids_within));
    fields.retain(|name, value| {
        let is_own = NOT_LABELS.split(' ').any(|it| it == name);
        let longest = if names_someone(name) { LONGEST_ID } else { LONGEST_LABEL };
        let label = match &*value {
            Value::String(text) if !is_own && text.chars().count() > longest => {
                notes.push(format!("`{}` is ignored where it is over {longest} characters. To erase by it, put it in `metadata`.", abridge(name)));
                false
            }
            Value::String(_) => !is_own,
            Value::Number(number) => names_someone(name) || (!number.is_f64() && !is_own),
            _ => false,
        };
        if label && !is_blank(value) {
            metadata.entry(name.strip_prefix("metadata.").unwrap_or(name)).or_insert(value.clone());
        }
        (!label || name == "group") && name != "answered_at"
    });
    for (name, id) in nested {
        metadata.entry(name).or_insert(id);
    }
    let mut labels = Metadata::new();
    for (name, value) in metadata {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        if names_a_credential(&name) {
            notes.push(format!("`{}` names a credential, and is not stored.", abridge(&name)));
        } else {
            labels.insert(name.clone(), without_decimals(&name, &text).into());
        }
    }
    name_the_user(&mut labels);
    known.extend((!labels.is_empty()).then(|| ("metadata".into(), json!(labels))));
    fields.extend(known);
    Ok(())
}

/// `"user": {"id": 30}` can be found by `user.id`, and by `user`.
fn ids_within((name, value): (&String, &Value)) -> Vec<(String, Value)> {
    let is_a_body = ["request", "response", "metadata"].contains(&name.as_str());
    let inner = value.as_object().filter(|_| !is_a_body).into_iter().flatten();
    let ids = inner.filter(|(key, id)| {
        name.len() <= LONGEST_LABEL && names_someone(key) && (id.is_string() || id.is_number())
    });
    let names = |key: &str| [Some(format!("{name}.{key}")), (key == "id").then(|| name.clone())];
    ids.flat_map(|(key, id)| names(key).into_iter().flatten().map(|name| (name, id.clone())))
        .collect()
}

/// One of esci's own models, and so no LLM.
pub fn is_built_in(model: &Value) -> bool {
    matches!(
        model.as_str().and_then(|name| name.split('@').next()),
        Some("default" | "fast" | "deep")
    )
}
