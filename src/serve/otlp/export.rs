//! Cuts an export into its spans, and decodes each only when its turn comes.

use std::io::Read;

use axum::body::Bytes;
use opentelemetry_proto::tonic::{resource::v1::Resource, trace::v1::Span};
use prost::Message;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use super::{OtlpLimits, census, wire::Encoding};
use crate::{
    data::logs::spans::{self, TracedSpan},
    files,
    problem::{Code, Problem, abridge},
    size,
};

const GZIP: [u8; 2] = [0x1f, 0x8b];

pub struct Export {
    encoding: Encoding,
    /// Each resource with its spans, all still encoded. Empty bytes stand for no resource.
    groups: Vec<(Bytes, Vec<Bytes>)>,
}

/// Numbered from 0. One that cannot be decoded has [`Code::BadRequest`].
pub type Spans = Box<dyn Iterator<Item = (usize, Result<TracedSpan, Problem>)> + Send>;

/// `ExportTraceServiceRequest`, `ResourceSpans` and `ScopeSpans`, as far as their spans.
#[derive(Message)]
struct ProtobufExport {
    #[prost(message, repeated, tag = "1")]
    groups: Vec<ProtobufGroup>,
}

#[derive(Message)]
struct ProtobufGroup {
    #[prost(bytes = "bytes", tag = "1")]
    resource: Bytes,
    #[prost(message, repeated, tag = "2")]
    scopes: Vec<ProtobufScope>,
}

#[derive(Message)]
struct ProtobufScope {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    spans: Vec<Bytes>,
}

/// The same three in JSON, of which each has one of these lists.
#[derive(Deserialize)]
struct JsonLevel<'a> {
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    #[serde(borrow, rename = "resourceSpans", alias = "resource_spans")]
    groups: Option<Vec<&'a RawValue>>,
    #[serde(borrow, rename = "scopeSpans", alias = "scope_spans")]
    scopes: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    spans: Option<Vec<&'a RawValue>>,
}

impl Export {
    pub fn open(mut body: Bytes, encoding: Encoding, limits: OtlpLimits) -> Result<Self, Problem> {
        if body.starts_with(&GZIP) {
            let mut unpacked = Vec::new();
            files::gunzipped(&body[..], limits.max_otlp_bytes, "--max-otlp-bytes")
                .read_to_end(&mut unpacked)
                .map_err(|error| error.downcast().unwrap_or_else(unreadable))?;
            body = unpacked.into();
        }
        let groups = match encoding {
            Encoding::Json => json_groups(&body, limits.max_otlp_spans)?,
            Encoding::Protobuf => {
                census::check_protobuf(&body, limits.max_otlp_spans)?;
                let group = |ProtobufGroup { resource, scopes }| {
                    (resource, scopes.into_iter().flat_map(|scope| scope.spans).collect())
                };
                ProtobufExport::decode(body)
                    .map_err(unreadable)?
                    .groups
                    .into_iter()
                    .map(group)
                    .collect()
            }
        };
        Ok(Self { encoding, groups })
    }

    /// A span, or a resource, may have `most_bytes`.
    pub fn spans(self, most_bytes: usize) -> Spans {
        let encoding = self.encoding;
        let group = move |(resource, spans): (Bytes, Vec<Bytes>)| {
            let resource =
                decode::<Resource>(resource, encoding, most_bytes, census::check_resource);
            let labels = resource.map(spans::resource_labels);
            spans.into_iter().map(move |span| {
                match decode::<Span>(span, encoding, most_bytes, census::check_span)? {
                    Value::Object(span) => {
                        Ok(spans::span(span, labels.as_ref().map_err(Problem::clone)?))
                    }
                    _ => Ok(TracedSpan::default()),
                }
            })
        };
        Box::new(self.groups.into_iter().flat_map(group).enumerate())
    }
}

fn json_groups(body: &Bytes, most_spans: usize) -> Result<Vec<(Bytes, Vec<Bytes>)>, Problem> {
    fn level(json: &[u8]) -> Result<JsonLevel<'_>, Problem> {
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(unreadable("expected a JSON object"));
        }
        serde_json::from_slice(json).map_err(unreadable)
    }
    census::check_json(body)?;
    let slice = |json: &RawValue| body.slice_ref(json.get().as_bytes());
    let export = level(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body))?;
    let mut groups = Vec::new();
    let mut count = 0;
    for group in export.groups.unwrap_or_default() {
        let group = level(group.get().as_bytes())?;
        let mut spans = Vec::new();
        for scope in group.scopes.unwrap_or_default() {
            let own = level(scope.get().as_bytes())?.spans.unwrap_or_default();
            count += own.len();
            census::check_spans(count, most_spans)?;
            spans.extend(own.into_iter().map(slice));
        }
        if !spans.is_empty() {
            groups.push((group.resource.map(slice).unwrap_or_default(), spans));
        }
    }
    Ok(groups)
}

/// As OTLP's JSON has it.
fn decode<M: Message + Default + Serialize>(
    bytes: Bytes,
    encoding: Encoding,
    most_bytes: usize,
    check_fields: fn(&[u8]) -> Result<(), Problem>,
) -> Result<Value, Problem> {
    if bytes.len() > most_bytes {
        let detail = format!(
            "It is over the limit of {most_bytes} bytes. Send less, or raise --max-body-bytes."
        );
        return Err(Problem::new(Code::LimitExceeded, detail));
    }
    match encoding {
        _ if bytes.is_empty() => Ok(Value::Null),
        Encoding::Json => {
            size::check_values(&mut serde_json::Deserializer::from_slice(&bytes))?;
            serde_json::from_slice(&bytes).map_err(unreadable)
        }
        Encoding::Protobuf => {
            check_fields(&bytes)?;
            let json = serde_json::to_value(M::decode(bytes).map_err(unreadable)?)?;
            size::check_values(&json).map(|()| json)
        }
    }
}

fn unreadable(error: impl std::fmt::Display) -> Problem {
    let cause = abridge(&error.to_string());
    Problem::new(Code::BadRequest, format!("The body is no OTLP export of traces: {cause}."))
}
