//! Finds a chat by its shape, under whatever name a record has it.

use serde_json::Value;

use super::{BY_LINES, Lines, Notes};
use crate::{
    chat::Fields,
    data::logs::{
        embedded::embedded,
        frameworks,
        names::{HISTORY, PROMPT, RESPONSE},
    },
    problem::abridge,
};

const DEEPEST: usize = 3;

/// Puts it in `messages`, if the record has no prompt and answer by their usual names.
pub fn find_chat(fields: &mut Fields, notes: &mut Notes) {
    let names = Vec::from_iter(fields.keys().map(String::as_str));
    let prompt = PROMPT.find(&names).ok().flatten().map(|at| names[at].to_owned());
    let is_text = |name: &String| fields[name].is_string() && embedded(&fields[name]).is_none();
    let is_a_history = |name: &String| format_of(&fields[name]).is_some();
    let lacks_an_answer = !RESPONSE.is_in(fields) && !HISTORY.is_in(fields);
    if prompt.as_ref().is_some_and(|it| !(is_a_history(it) || is_text(it) && lacks_an_answer)) {
        return;
    }
    let found = Vec::from_iter(
        fields.iter().filter_map(|(name, it)| Some((name, within(it, DEEPEST, notes)?))),
    );
    let is_one_of_several = found.len() > 1;
    let Some((name, chat)) =
        found.into_iter().max_by_key(|(_, chat)| chat["messages"].as_array().map(Vec::len))
    else {
        return;
    };
    let name = name.clone();
    if is_one_of_several {
        notes.push(format!(
            "Of several chats in a record, the longest is read: `{}`.",
            abridge(&name)
        ));
    }
    fields.remove(&name);
    let is_answered = chat["messages"]
        .as_array()
        .and_then(|it| it.last())
        .is_some_and(|it| it["role"] != "user" && it["role"] != "tool");
    // Beside a whole chat, these are its task and its outcome.
    fields.retain(|name, _| {
        let is_the_outcome = is_answered && !matches!(RESPONSE.find(&[name]), Ok(None));
        Some(name) != prompt.as_ref() && !is_the_outcome
    });
    fields.extend(chat);
}

/// One of an agent's own, other than bare messages.
fn format_of(list: &Value) -> Option<&'static Lines> {
    let first = list[0].as_object()?;
    BY_LINES.split_last()?.1.iter().copied().find(|it| (it.owns)(first))
}

fn within(value: &Value, depth: usize, notes: &mut Notes) -> Option<Fields> {
    let spelled = embedded(value);
    let value = spelled.as_ref().unwrap_or(value);
    if let Some(format) = format_of(value) {
        return (format.chats)(value.as_array()?.clone(), notes).last()?.ok();
    }
    let is_a_chat =
        |chat: &Vec<Value>| chat.iter().any(|it| it["role"] == "user" || it["role"] == "system");
    if let Some(chat) = frameworks::chat(value).filter(is_a_chat) {
        return Some(Fields::from_iter([("messages".into(), chat.into())]));
    }
    let inner = value.as_object().filter(|_| depth > 1)?;
    inner.values().find_map(|it| within(it, depth - 1, notes))
}
