//! Finds the spans in OTLP's JSON, in what an SDK prints, or in a trace of MLflow's.

use serde_json::Value;

use super::labels;
use crate::{chat::Fields, data::Metadata};

/// The fields under which spans and log records nest.
pub const NESTS: [&str; 7] =
    ["resourceSpans", "scopeSpans", "spans", "resourceLogs", "scopeLogs", "logRecords", "data"];

/// A span, an event of one, or a log record.
#[derive(Default)]
pub struct TracedSpan {
    /// In lower-case hexadecimal, where the sender follows OpenTelemetry.
    pub trace_id: Option<String>,
    pub span_id: Option<String>,
    pub parent_id: Option<String>,
    pub name: String,
    pub time: Value,
    pub attributes: Fields,
    /// Its own, and its resource's.
    pub labels: Metadata,
    /// Whether the sender left some attributes out, to keep to a limit on their number.
    pub lost_attributes: bool,
    pub body: Value,
    pub events: Vec<TracedSpan>,
}

/// Calls `emit` with each, at any depth.
pub fn within<E>(
    mut fields: Fields,
    inherited: &Metadata,
    emit: &mut dyn FnMut(TracedSpan) -> Result<(), E>,
) -> Result<(), E> {
    let own = fields.remove("resource").map(resource_labels);
    let labels = own.as_ref().unwrap_or(inherited);
    match NESTS.iter().find_map(|nest| fields.remove(*nest)) {
        Some(nest) => objects(nest).into_iter().try_for_each(|child| within(child, labels, emit)),
        None if fields.is_empty() => Ok(()),
        None => emit(span(fields, labels)),
    }
}

pub fn resource_labels(mut resource: Value) -> Metadata {
    let listed = resource.get_mut("attributes").map(Value::take).unwrap_or_default();
    labels::of(&attributes(listed), &Metadata::new())
}

fn objects(value: Value) -> Vec<Fields> {
    match value {
        Value::Array(items) => items.into_iter().flat_map(objects).collect(),
        Value::Object(fields) => vec![fields],
        _ => Vec::new(),
    }
}

pub fn span(mut fields: Fields, resource: &Metadata) -> TracedSpan {
    fields.extend(fields.get("context").and_then(Value::as_object).cloned().unwrap_or_default());
    let mut take = |names: &[&str]| {
        names
            .iter()
            .filter_map(|name| fields.remove(*name))
            .find(|it| *it != "")
            .unwrap_or_default()
    };
    let id = |value: Value| value.as_str().map(|id| id.trim_start_matches("0x").to_lowercase());
    let mut span = TracedSpan {
        trace_id: id(take(&["traceId", "trace_id", "context.trace_id"])),
        span_id: id(take(&["spanId", "span_id", "context.span_id"])),
        parent_id: id(take(&["parentSpanId", "parent_span_id", "parent_id"]))
            .filter(|id| id.contains(|digit| digit != '0')),
        name: take(&["eventName", "event_name", "name"]).as_str().unwrap_or_default().into(),
        time: take(&[
            "startTimeUnixNano",
            "timeUnixNano",
            "start_time_unix_nano",
            "start_time",
            "startTime",
            "timestamp",
        ]),
        lost_attributes: take(&["droppedAttributesCount"]).as_u64().is_some_and(|count| count > 0),
        body: plain(take(&["body"])),
        events: objects(take(&["events"]))
            .into_iter()
            .map(|event| span(event, &Metadata::new()))
            .collect(),
        attributes: attributes(take(&["attributes"])),
        labels: Metadata::new(),
    };
    // In a table, each attribute is a column.
    let columns = fields
        .into_iter()
        .map(|(name, value)| (name.trim_start_matches("attributes.").into(), value));
    span.attributes.extend(columns);
    span.attributes.retain(|_, value| !value.is_null() && *value != "");
    span.labels = labels::of(&span.attributes, resource);
    span
}

/// From a plain map, or OTLP's list of keys and values.
fn attributes(value: Value) -> Fields {
    let entry = |mut entry: Fields| {
        Some((entry.remove("key")?.as_str()?.to_owned(), plain(entry.remove("value")?)))
    };
    match value {
        Value::Object(fields) => fields,
        listed => objects(listed).into_iter().filter_map(entry).collect(),
    }
}

/// OTLP wraps each value in an object that names its type.
fn plain(value: Value) -> Value {
    let Value::Object(mut wrapper) = value else { return value };
    let values = |mut list: Value| list.get_mut("values").map(Value::take).unwrap_or_default();
    if let Some(list) = wrapper.remove("kvlistValue") {
        return attributes(values(list)).into();
    }
    if let Some(list) = wrapper.remove("arrayValue") {
        return objects(values(list)).into_iter().map(|item| plain(item.into())).collect();
    }
    // JSON has no 64-bit integers, so OTLP spells them.
    if let Some(number) = wrapper.get("intValue").and_then(|it| it.as_str()?.parse::<i64>().ok()) {
        return number.into();
    }
    let scalar = ["stringValue", "intValue", "doubleValue", "boolValue", "bytesValue"]
        .iter()
        .find_map(|kind| wrapper.remove(*kind));
    scalar.unwrap_or_else(|| if wrapper.is_empty() { Value::Null } else { wrapper.into() })
}
