//! From one span's attributes to a record of its call, as any other log would have it.

use serde_json::{Value, json};

use super::{events::Event, indexed, otlp::TracedSpan};
use crate::{
    chat::Fields,
    data::logs::embedded::{embedded, parsed},
    problem::Problem,
};

const INPUT: &str = "gen_ai.input.messages";
const OUTPUT: &str = "gen_ai.output.messages";

/// The first that is present wins.
const MODELS: [&str; 4] =
    ["gen_ai.request.model", "gen_ai.response.model", "llm.model_name", "ai.model.id"];
/// Where a span says what it is of.
const KINDS: [&str; 6] = [
    "gen_ai.operation.name",
    "llm.request.type",
    "openinference.span.kind",
    "traceloop.span.kind",
    "langsmith.span.kind",
    "langfuse.observation.type",
];
/// A kind that has one of these words is no call to an LLM, whatever messages it repeats.
const OTHER_STEPS: &str = "agent tool step cycle chain workflow task handoff guardrail evaluator embed retriev rerank fetch";

/// Whether a column or an attribute holds a traced call's prompt.
pub fn names_a_prompt(name: &str) -> bool {
    let name = name.trim_start_matches("attributes.");
    [INPUT, "llm.input_messages", "gen_ai.prompt.", "ai.prompt.messages"]
        .iter()
        .any(|start| name.starts_with(start))
}

/// Whether a record of a log is a span, or holds some.
pub fn is_traced(fields: &Fields) -> bool {
    let has = |names: &[&str]| names.iter().any(|name| fields.contains_key(*name));
    let attributes = fields.get("attributes").and_then(Value::as_object);
    has(&["resourceSpans", "resourceLogs"])
        || fields
            .keys()
            .chain(attributes.into_iter().flat_map(Fields::keys))
            .any(|name| names_a_prompt(name))
        || (has(&["attributes"])
            && has(&["traceId", "trace_id", "spanId", "span_id", "parent_id", "context"]))
        || fields.get("data").is_some_and(|data| data["spans"].is_array())
}

/// `None` for a span that is no call to an LLM.
pub fn call(mut span: TracedSpan) -> Option<Result<Fields, Problem>> {
    if is_another_step(&span) {
        return None;
    }
    // A span's details may be in an event of its own.
    for event in span
        .events
        .iter()
        .filter(|event| Event::of(event).is_none() && event.name.starts_with("gen_ai."))
    {
        span.attributes.extend(event.attributes.clone());
    }
    let readers = [genai, vercel, adk, openinference, openllmetry, by_events, mlflow];
    let found = readers.iter().find_map(|read| read(&span)).or_else(|| uncaptured(&span))?;
    let mut record = match found {
        Ok(Value::Object(record)) => record,
        other => return other.err().map(Err),
    };
    record.retain(|_, value| !value.is_null() && *value != json!([]));
    if !record.contains_key("response") {
        return Some(Err(Problem::invalid(
            "The call has no answer: it failed, or its output was not captured.",
        )));
    }
    let llm = MODELS.iter().find_map(|name| span.attributes.get(*name));
    record.extend(llm.map(|llm| ("llm".into(), llm.clone())));
    record.insert("metadata".into(), json!(span.labels));
    record.extend(span.trace_id.map(|id| ("trace_id".into(), id.into())));
    record.extend(Some(("timestamp".into(), span.time)).filter(|(_, time)| !time.is_null()));
    Some(Ok(record))
}

fn is_another_step(span: &TracedSpan) -> bool {
    let text = |name: &str| span.attributes.get(name).and_then(Value::as_str);
    let kind = KINDS.iter().find_map(|name| text(name)).unwrap_or_default().to_lowercase();
    let of_vercel = text("ai.operationId")
        .is_some_and(|it| !it.ends_with(".doGenerate") && !it.ends_with(".doStream"));
    of_vercel || OTHER_STEPS.split(' ').any(|word| kind.contains(word))
}

type Read = Option<Result<Value, Problem>>;

/// An attribute that holds JSON, as such or in a string.
fn structured(span: &TracedSpan, name: &str) -> Result<Value, Problem> {
    match span.attributes.get(name) {
        Some(text @ Value::String(_)) => embedded(text).ok_or_else(|| {
            Problem::invalid(format!("`{name}` is not JSON. The sender's OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT may have cut it."))
        }),
        other => Ok(other.cloned().unwrap_or_default()),
    }
}

fn genai(span: &TracedSpan) -> Read {
    span.attributes.get(INPUT)?;
    // `json!` would copy each.
    let read = || {
        let system = span.attributes.get("gen_ai.system_instructions").cloned().map(parsed);
        let mut tools = structured(span, "gen_ai.tool.definitions")?;
        if tools.is_null() {
            tools = numbered(span, "llm.request.functions", indexed::openllmetry_tool)
                .unwrap_or_default();
        }
        Ok(Value::from_iter([
            ("messages", structured(span, INPUT)?),
            ("response", structured(span, OUTPUT)?),
            ("tools", tools),
            ("system", system.unwrap_or_default()),
        ]))
    };
    Some(read())
}

/// The Vercel AI SDK's own attributes.
fn vercel(span: &TracedSpan) -> Read {
    span.attributes.get("ai.prompt.messages")?;
    let read = || {
        let said = |names: [&str; 2]| names.iter().find_map(|name| span.attributes.get(*name));
        let text = said(["ai.response.text", "ai.response.object"]);
        let calls = structured(span, "ai.response.toolCalls")?;
        let answer = json!({"role": "assistant", "content": text, "tool_calls": calls});
        let tools = structured(span, "ai.prompt.tools")?;
        Ok(json!({
            "messages": structured(span, "ai.prompt.messages")?,
            "response": (text.is_some() || !calls.is_null()).then_some(answer),
            "tools": Value::from_iter(tools.as_array().into_iter().flatten().cloned().map(parsed)),
            "tool_choice": structured(span, "ai.prompt.toolChoice")?,
        }))
    };
    Some(read())
}

/// Google's ADK writes `{}` where it keeps no content.
fn adk(span: &TracedSpan) -> Read {
    let [request, response] =
        ["request", "response"].map(|it| format!("gcp.vertex.agent.llm_{it}"));
    span.attributes.get(&request).filter(|it| *it != "{}")?;
    let read = || {
        Ok(
            json!({"request": structured(span, &request)?, "response": structured(span, &response)?}),
        )
    };
    Some(read())
}

/// The messages of a numbered list, unless the sender has dropped some.
fn numbered(
    span: &TracedSpan,
    name: &str,
    message: impl Fn(&Fields) -> Value,
) -> Result<Value, Problem> {
    let items = indexed::list(&span.attributes, name);
    if span.lost_attributes || items.keys().zip(items.keys().skip(1)).any(|(a, b)| a + 1 != *b) {
        return Err(Problem::invalid(
            "The sender dropped some of the span's attributes. Raise its OTEL_ATTRIBUTE_COUNT_LIMIT.",
        ));
    }
    Ok(items.values().map(message).collect())
}

fn openinference(span: &TracedSpan) -> Read {
    let attributes = &span.attributes;
    let has_messages = !indexed::list(attributes, "llm.input_messages").is_empty();
    let by_messages = || {
        let settings = structured(span, "llm.invocation_parameters").unwrap_or_default();
        Ok(json!({
            "messages": numbered(span, "llm.input_messages", indexed::openinference_message)?,
            "response": one_turn(numbered(span, "llm.output_messages", indexed::openinference_message)?),
            "tools": numbered(span, "llm.tools", indexed::openinference_tool)?,
            "response_format": settings["response_format"],
            "tool_choice": settings["tool_choice"],
        }))
    };
    // It also keeps the call's own input and output, which serve where the messages do not.
    let whole = || {
        let is_call = attributes.get("openinference.span.kind").is_some_and(|kind| kind == "LLM");
        let input =
            attributes.get("input.value").filter(|input| is_call && *input != "__REDACTED__")?;
        Some(Ok(json!({"input": input, "response": attributes.get("output.value")})))
    };
    match has_messages.then(by_messages) {
        Some(Ok(record)) => Some(Ok(record)),
        refused => whole().or(refused),
    }
}

/// These conventions list the items of one reply, such as its text and its calls, as messages.
fn one_turn(messages: Value) -> Value {
    if messages == json!([]) { messages } else { json!({"role": "assistant", "output": messages}) }
}

fn openllmetry(span: &TracedSpan) -> Read {
    if let Some(Value::String(whole)) = span.attributes.get("gen_ai.prompt") {
        return Some(Ok(
            json!({"input": whole, "response": span.attributes.get("gen_ai.completion")}),
        ));
    }
    let read = || {
        let messages =
            |name, role| numbered(span, name, |item| indexed::openllmetry_message(item, role));
        let mut answers = messages("gen_ai.completion", "assistant")?;
        if let Some(answers) = answers.as_array_mut() {
            answers.retain(|answer| {
                !matches!(answer["role"].as_str(), Some("thinking" | "reasoning"))
            });
        }
        Ok(json!({
            "messages": messages("gen_ai.prompt", "user")?,
            "response": answers,
            "tools": numbered(span, "llm.request.functions", indexed::openllmetry_tool)?,
        }))
    };
    (!indexed::list(&span.attributes, "gen_ai.prompt").is_empty()).then(read)
}

fn by_events(span: &TracedSpan) -> Read {
    let mut chat = Vec::new();
    let mut answers = Vec::new();
    for event in span.events.iter().filter_map(Event::of) {
        match event {
            Event::Message(message) => chat.push(message),
            Event::Answer(answer) => answers.push(answer),
        }
    }
    (!chat.is_empty()).then(|| Ok(json!({"messages": chat, "response": answers})))
}

/// MLflow writes each attribute as JSON.
fn mlflow(span: &TracedSpan) -> Read {
    let value = |name: &str| {
        span.attributes
            .get(name)
            .map(|it| it.as_str().and_then(|json| json.parse().ok()).unwrap_or(it.clone()))
    };
    let is_call = matches!(value("mlflow.spanType")?.as_str(), Some("CHAT_MODEL" | "LLM"));
    is_call.then(|| {
        Ok(json!({"input": value("mlflow.spanInputs"), "response": value("mlflow.spanOutputs")}))
    })
}

/// A call whose text was not recorded, as is the default in OpenTelemetry's own instrumentations.
fn uncaptured(span: &TracedSpan) -> Read {
    let kinds = ["gen_ai.operation.name", "llm.request.type", "openinference.span.kind"];
    let mut kinds = kinds.iter().filter_map(|name| span.attributes.get(*name)?.as_str());
    let detail = "The call's messages are not in its span. Have the instrumentation capture them there, as \
        OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY does.";
    let is_call =
        kinds.any(|kind| ["chat", "text_completion", "generate_content", "LLM"].contains(&kind));
    let names_a_model = MODELS.iter().any(|name| span.attributes.contains_key(*name));
    let unknown = "It names an LLM, but has its messages in no attribute that esci reads, if it has them at all.";
    (is_call || names_a_model)
        .then(|| Err(Problem::invalid(if is_call { detail } else { unknown })))
}
