//! A session of Google's ADK. Agents that run side by side each have a branch, of which the last is read.

use serde_json::{Value, json};

use super::{Notes, Records, items, one_chat};

pub fn read(session: &Value, notes: &mut Notes) -> Option<Records> {
    let is_said = |it: &&Value| {
        it["author"].is_string() && it["content"]["parts"].is_array() && it["partial"] != true
    };
    let either =
        |holder: &Value, names: [&str; 2]| holder.get(names[0]).or(holder.get(names[1])).cloned();
    let mut kept = Vec::<&Value>::new();
    for event in items(&session["events"]) {
        let rewind =
            either(&event["actions"], ["rewindBeforeInvocationId", "rewind_before_invocation_id"]);
        let Some(id) = rewind.filter(Value::is_string) else {
            kept.push(event);
            continue;
        };
        let is_undone =
            |it: &&Value| either(it, ["invocationId", "invocation_id"]).as_ref() == Some(&id);
        kept.truncate(kept.iter().position(is_undone).unwrap_or(kept.len()));
        notes.push("Turns that were rewound are skipped.".into());
    }
    let events = kept.into_iter().filter(is_said);
    let last = events.clone().next_back()?;
    let branch =
        |event: &Value| event["branch"].as_str().map(|it| format!("{it}.")).unwrap_or_default();
    let (seen, others): (Vec<_>, Vec<_>) =
        events.partition(|it| branch(last).is_empty() || branch(last).starts_with(&branch(it)));
    if !others.is_empty() {
        notes.push("The branches of agents that ran beside the last one are skipped.".into());
    }
    let message = |event: &Value| {
        let role = if event["author"] == "user" { "user" } else { "model" };
        json!({"role": event["content"]["role"].as_str().unwrap_or(role), "parts": event["content"]["parts"]})
    };
    let about = json!({
        "session_id": session["id"], "user": either(session, ["userId", "user_id"]),
        "llm": either(last, ["modelVersion", "model_version"]), "timestamp": last["timestamp"],
    });
    Some(one_chat(seen.into_iter().map(message).collect(), about, notes))
}
