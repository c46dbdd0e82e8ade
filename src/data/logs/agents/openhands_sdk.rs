//! The events of OpenHands' SDK.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Lines, Notes, Records, calling, chat, items, result, say};
use crate::chat::Fields;

pub const LINES: Lines = Lines { owns, has_other_lines: false, chats };

fn owns(line: &Fields) -> bool {
    ["kind", "source", "id", "timestamp"].iter().all(|name| line.contains_key(*name))
}

/// A condensation ends one chat, and the next has a summary in place of the events that it forgot.
fn chats(events: Vec<Value>, notes: &mut Notes) -> Records {
    let mut chats = Vec::new();
    let mut seen = Vec::<&Value>::new();
    for event in &events {
        if event["kind"] != "Condensation" {
            seen.push(event);
            continue;
        }
        chats.extend(chat(messages(&seen), json!({"timestamp": event["timestamp"]}), notes));
        let forgotten: HashSet<_> =
            items(&event["forgotten_event_ids"]).filter_map(Value::as_str).collect();
        seen.retain(|it| it["id"].as_str().is_none_or(|id| !forgotten.contains(id)));
        let place = event["summary_offset"].as_u64().map_or(usize::MAX, |it| it as usize);
        seen.insert(place.min(seen.len()), event);
    }
    chats.extend(chat(
        messages(&seen),
        json!({"timestamp": seen.last().map(|it| &it["timestamp"])}),
        notes,
    ));
    Box::new(chats.into_iter())
}

fn messages(events: &[&Value]) -> Vec<Value> {
    let are_of_one_reply = |a: &&Value, b: &&Value| {
        [a, b].iter().all(|it| it["kind"] == "ActionEvent")
            && a["llm_response_id"] == b["llm_response_id"]
    };
    events.chunk_by(are_of_one_reply).filter_map(message).collect()
}

fn message(events: &[&Value]) -> Option<Value> {
    let event = events[0];
    let answer = |content: &Value| result(&event["tool_call_id"], &event["tool_name"], content);
    Some(match event["kind"].as_str()? {
        "SystemPromptEvent" => {
            let parts = [&event["system_prompt"], &event["dynamic_context"]].into_iter();
            say("system", &parts.filter(|it| it.is_object()).cloned().collect())
        }
        "MessageEvent" => {
            let parts =
                items(&event["llm_message"]["content"]).chain(items(&event["extended_content"]));
            say(event["llm_message"]["role"].as_str()?, &parts.cloned().collect())
        }
        "ActionEvent" => {
            let call = |it: &&Value| {
                let function = it["tool_call"].get("function").unwrap_or(&it["tool_call"]);
                calling(&it["tool_call_id"], &it["tool_name"], &function["arguments"])
            };
            say(
                "assistant",
                &items(&event["thought"]).cloned().chain(events.iter().map(call)).collect(),
            )
        }
        "ObservationEvent" => {
            answer(event["observation"].get("content").unwrap_or(&event["observation"]))
        }
        "UserRejectObservation" => answer(&event["rejection_reason"]),
        "AgentErrorEvent" => answer(&event["error"]),
        "Condensation" => say("user", &event["summary"]),
        _ => return None,
    })
}
