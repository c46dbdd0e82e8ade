//! Tracing tools and data sets that wrap a call in fields of their own.

use serde_json::{Value, json};

use super::{completion, embedded::parsed, names::PROMPT};
use crate::{
    chat::{Fields, sender::label},
    problem::Problem,
};

/// LangSmith's run types and Langfuse's observation types that are no call to an LLM.
const NO_CALLS: [&str; 8] =
    ["tool", "retriever", "embedding", "prompt", "parser", "event", "guardrail", "evaluator"];

/// Where a trace of LangSmith's or Langfuse's has its steps.
pub const STEPS: [&str; 2] = ["child_runs", "observations"];

/// The records within this one, which stand for it. `None` if it wraps none.
pub fn nested(fields: &mut Fields) -> Option<impl Iterator<Item = Fields> + use<>> {
    let is_list = |value: &Value| value[0].is_object();
    let steps = STEPS.into_iter().find(|name| fields.get(*name).is_some_and(is_list));
    let list = match steps {
        Some(name) => fields.remove(name)?,
        None if PROMPT.is_in(fields) => return None,
        // An export such as `{"data": [...]}`.
        None => {
            let is_records =
                |list: &&mut Value| list[0].as_object().is_some_and(|first| PROMPT.is_in(first));
            let mut lists = fields.values_mut().filter(is_records);
            let (Some(list), None) = (lists.next(), lists.next()) else { return None };
            list.take()
        }
    };
    let Value::Array(items) = list else { return None };
    let owners = ["userId", "user_id", "sessionId", "session_id"];
    let owners = owners.map(|name| Some((name, label(fields.get(name)?)?)));
    let record = move |item: Value| {
        let mut record = if let Value::Object(record) = item { record } else { Fields::new() };
        for (name, value) in owners.iter().flatten() {
            record.entry(*name).or_insert(value.clone().into());
        }
        record
    };
    Some(items.into_iter().map(record))
}

/// The kind of step that this record is of, if that is no call to an LLM.
pub fn other_step(fields: &Fields) -> Option<String> {
    let is_traced = ["trace_id", "traceId"].iter().any(|name| fields.contains_key(*name));
    let kind = fields
        .get("run_type")
        .or(fields.get("type").filter(|_| is_traced))?
        .as_str()?
        .to_lowercase();
    NO_CALLS.contains(&kind.as_str()).then_some(kind)
}

/// Moves what a format keeps in odd places to where other logs have it.
pub fn flatten(fields: &mut Fields) -> Result<(), Problem> {
    if fields.contains_key("run_type") {
        langsmith(fields)?;
    }
    if ["traceId", "trace_id", "projectId", "project_id"].iter().any(|it| fields.contains_key(*it))
    {
        langfuse(fields);
    }
    alpaca(fields);
    Ok(())
}

fn langsmith(run: &mut Fields) -> Result<(), Problem> {
    if let Some(error) = run.get("error").filter(|error| *error != "") {
        return Err(completion::failed(error));
    }
    let extra = run.remove("extra").map(parsed).unwrap_or_default();
    let called = &extra["invocation_params"];
    for (name, value) in [
        ("metadata", &extra["metadata"]),
        ("model", &extra["metadata"]["ls_model_name"]),
        ("model", &called["model"]),
        ("tools", &called["tools"]),
    ] {
        if !value.is_null() {
            run.entry(name).or_insert(value.clone());
        }
    }
    Ok(())
}

/// Its exports write even plain text as JSON.
fn langfuse(row: &mut Fields) {
    for (_, cell) in row.iter_mut().filter(|(name, _)| ["input", "output"].contains(&name.as_str()))
    {
        if let Some(Ok(text)) = cell.as_str().map(serde_json::from_str::<String>) {
            *cell = text.into();
        }
    }
}

/// The user's turn is the instruction, a line break, and the input.
fn alpaca(fields: &mut Fields) {
    if let (Some(Value::String(instruction)), Some(Value::String(input))) =
        (fields.get("instruction"), fields.get("input"))
    {
        let turn = json!(format!("{instruction}\n{input}").trim());
        fields.remove("instruction");
        fields.insert("input".into(), turn);
    }
}
