//! The rows of LiteLLM's spend logs.

use serde_json::{Value, json};

use super::{Notes, Records, known};
use crate::{
    data::logs::{completion::failed, embedded::parsed},
    problem::{Problem, abridge},
};

pub fn read(row: &Value, notes: &mut Notes) -> Option<Records> {
    let kind = row["call_type"].as_str().filter(|_| row.get("request_id").is_some())?;
    if ["embedding", "image", "speech", "transcription", "rerank", "moderation", "mcp"]
        .iter()
        .any(|it| kind.contains(it))
    {
        notes.push(format!("Calls of the type `{}` are no chats, and are skipped.", abridge(kind)));
        return Some(Box::new(std::iter::empty()));
    }
    let [sent, messages, metadata] =
        ["proxy_server_request", "messages", "metadata"].map(|it| parsed(row[it].clone()));
    let request = [&sent["body"], &sent, &messages].into_iter().find(|it| {
        it[0].is_object()
            || ["messages", "input", "contents", "prompt"].iter().any(|name| it.get(name).is_some())
    });
    let given = |name: &str| {
        Some(&row[name]).filter(|it| it.is_string() && *it != "" && *it != "default_user_id")
    };
    let record = match request {
        _ if row["status"] == "failure" => {
            Err(failed(&metadata["error_information"]["error_message"]))
        }
        None => Err(Problem::invalid(
            "The row holds no request. Set `store_prompts_in_spend_logs` in LiteLLM.",
        )),
        Some(request) => Ok(json!({
            "request": request, "response": row["response"], "llm": row["model"], "timestamp": row["startTime"],
            "user": given("end_user").or(given("user")), "session_id": given("session_id"),
            "team_id": given("team_id"), "request_id": row["request_id"],
        })),
    };
    Some(Box::new([record.map(known)].into_iter()))
}
