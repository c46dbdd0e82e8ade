//! Turns one logged record into pairs, whatever it calls their parts.

use std::iter;

use serde_json::{Value, json};

use super::{
    completion::{self, Asked},
    describe::describe,
    embedded::{embedded, is_blank, list, parsed},
    frameworks,
    names::{HISTORY, PROMPT, RESPONSE, SYSTEM, simplified},
    retrieved,
};
use crate::{
    chat::Fields,
    problem::{Code, Problem},
    size,
};

/// Each answer gets a copy of the prompt. OpenAI's `n` has the same bound.
const MOST_ANSWERS: usize = 128;
/// What the further copies may come to.
const MOST_COPIED_BYTES: usize = 32 << 20;

pub type Pairs = Box<dyn Iterator<Item = Fields>>;

/// One pair for each answer, made when it is wanted. Fields that are neither a part of it nor a
/// label stay as they were.
pub fn pairs(mut fields: Fields, notes: &mut Vec<String>) -> Result<Pairs, Problem> {
    let (name, prompt) = PROMPT.take(&mut fields)?.ok_or_else(|| missing(&fields))?;
    if name != "prompt" {
        fields.remove("top_k"); // Here it is the LLM's setting, not ours.
    }
    let asked = completion::asked(&name, as_list_if_named_so(&name, prompt), &mut fields)?;
    let answers = match RESPONSE.take(&mut fields)? {
        Some((name, answers)) if simplified(&name) == "chatgptanswers" => list(&name, answers)?,
        Some((name, answer)) => {
            completion::answers(&name, as_list_if_named_so(&name, answer), &mut fields)?
        }
        None => Vec::new(),
    };
    if answers.len() > MOST_ANSWERS {
        return Err(Problem::invalid(format!("It has over {MOST_ANSWERS} answers. Split it up.")));
    }
    let prompt = whole_prompt(asked, &mut fields)?;
    describe(&mut fields, notes)?;
    fields.extend(prompt);
    let copies = answers.len().saturating_sub(1);
    let bytes = fields.iter().map(|(name, value)| name.len() + size::bytes_held(value));
    if copies * bytes.sum::<usize>() > MOST_COPIED_BYTES {
        let detail = format!(
            "A copy of its prompt for each answer would be over the limit of {MOST_COPIED_BYTES} bytes. Send fewer answers."
        );
        return Err(Problem::new(Code::LimitExceeded, detail));
    }
    if answers.is_empty() {
        return Ok(Box::new(iter::once(fields)));
    }
    let pair = |(mut pair, answer): (Fields, Value)| {
        // A blank response stays beside a chat, or an earlier turn would be taken for it.
        if !is_blank(&answer) || pair.contains_key("request") {
            pair.insert("response".into(), answer);
        }
        pair
    };
    Ok(Box::new(iter::repeat_n(fields, answers.len()).zip(answers).map(pair)))
}

fn missing(fields: &Fields) -> Problem {
    Problem::invalid(match fields {
        _ if completion::is_reply(&fields.clone().into()) => {
            "This is a completion with no request just before it."
        }
        _ => "`prompt` is missing. Send it, or `messages`.",
    })
}

fn as_list_if_named_so(name: &str, value: Value) -> Value {
    embedded(&value).filter(|_| simplified(name).ends_with("sentences")).unwrap_or(value)
}

/// The fields of a request to /explain for the prompt, with the system prompt, the earlier turns
/// and the documents, where the log holds those apart.
fn whole_prompt(asked: Asked, fields: &mut Fields) -> Result<Fields, Problem> {
    let system = SYSTEM.take(fields)?.map(|(_, text)| text).filter(|text| !is_blank(text));
    let mut earlier = history(fields)?;
    let is_plain = system.is_none() && earlier.is_empty() && !fields.contains_key("tools");
    let asked = match asked {
        Asked::Text(text) if is_blank(&text) && earlier.is_empty() => {
            Asked::Text(system.clone().unwrap_or(text))
        }
        Asked::Text(text) if !is_plain => completion::request(
            "messages",
            json!([{"role": "user", "content": parts(text)}]),
            fields,
        ),
        asked => asked,
    };
    let mut request = match asked {
        Asked::Request(request) => request,
        Asked::Text(text) => {
            let documents = retrieved::documents(&text, fields)?;
            let prompt = match text {
                text if documents.is_empty() => text,
                Value::Array(units) => [documents, units].concat().into(),
                text => [documents, units(&text)].concat().into(),
            };
            return Ok(Fields::from_iter([("prompt".into(), prompt)]));
        }
    };
    if let Some(Value::Array(chat)) = request.get_mut("messages") {
        earlier.append(chat);
        *chat = earlier;
    }
    let first = request.get("messages").map_or(&Value::Null, |chat| &chat[0]["content"]);
    let has_its_own =
        ["instructions", "systemInstruction"].iter().any(|it| request.contains_key(*it));
    if let Some(system) = system.filter(|system| system != first && !has_its_own) {
        request.entry("system").or_insert(system);
    }
    let request = Value::from(request);
    let documents = retrieved::documents(&request, fields)?;
    let documents =
        Some(("documents".into(), documents.clone().into())).filter(|_| !documents.is_empty());
    Ok([("request".into(), request)].into_iter().chain(documents).collect())
}

fn units(text: &Value) -> Vec<Value> {
    let text = text.as_str().unwrap_or_default();
    crate::text::split::sentences(text).into_iter().map(|range| json!(text[range])).collect()
}

/// In a message, units and documents are parts.
fn parts(text: Value) -> Value {
    let Value::Array(elements) = text else { return text };
    let part = |element: Value| match element.get("text") {
        Some(text) => {
            json!({"type": "document", "title": element["id"], "source": {"type": "text", "data": text}})
        }
        None => element,
    };
    elements.into_iter().map(part).collect()
}

/// Messages, or Alpaca's list of what the user and the assistant said in turn.
fn history(fields: &mut Fields) -> Result<Vec<Value>, Problem> {
    let Some((name, value)) = HISTORY.take(fields)? else { return Ok(Vec::new()) };
    let value = parsed(value);
    if let Some(chat) = frameworks::chat(&value) {
        return Ok(chat);
    }
    match serde_json::from_value::<Vec<[String; 2]>>(value.clone()) {
        Ok(exchanges) => {
            let turns =
                exchanges.into_iter().flatten().zip(["user", "assistant"].into_iter().cycle());
            Ok(turns.map(|(content, role)| json!({"role": role, "content": content})).collect())
        }
        Err(_) => {
            fields.insert(name, value);
            Ok(Vec::new())
        }
    }
}
