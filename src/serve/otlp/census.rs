//! Sizes up an export before it is decoded. Two bytes of protobuf can become hundreds in memory.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use crate::problem::{Code, Problem};

const MOST_FIELDS: usize = 2_000_000;
/// In one span or resource, which is decoded whole.
const MOST_FIELDS_AT_ONCE: usize = 50_000;
const MOST_GROUPS: usize = 100_000;
const DEEPEST: usize = 48;

/// The messages of OTLP's trace.proto and common.proto.
#[derive(Clone, Copy, PartialEq)]
enum Message {
    Export,
    ResourceSpans,
    Resource,
    ScopeSpans,
    Scope,
    Span,
    Event,
    Link,
    KeyValue,
    AnyValue,
    Array,
    KeyValues,
    Flat,
}

impl Message {
    fn field(self, number: u32) -> Option<Self> {
        Some(match (self, number) {
            (Self::Export, 1) => Self::ResourceSpans,
            (Self::ResourceSpans, 1) => Self::Resource,
            (Self::ResourceSpans, 2) => Self::ScopeSpans,
            (Self::Resource, 3) => Self::Flat,
            (Self::ScopeSpans, 1) => Self::Scope,
            (Self::ScopeSpans, 2) => Self::Span,
            (Self::Span, 11) => Self::Event,
            (Self::Span, 13) => Self::Link,
            (Self::Resource | Self::KeyValues, 1)
            | (Self::Scope | Self::Event, 3)
            | (Self::Span, 9)
            | (Self::Link, 4) => Self::KeyValue,
            (Self::KeyValue, 2) | (Self::Array, 1) => Self::AnyValue,
            (Self::AnyValue, 5) => Self::Array,
            (Self::AnyValue, 6) => Self::KeyValues,
            _ => return None,
        })
    }
}

#[derive(Default)]
struct Census {
    fields: usize,
    spans: usize,
    /// Resources and scopes.
    groups: usize,
    depth: usize,
}

pub fn check_protobuf(bytes: &[u8], most_spans: usize) -> Result<(), Problem> {
    let mut census = Census::default();
    // Where it is malformed, decoding stops at the same place, and says why.
    census.walk(bytes, Message::Export, 0);
    check(census.depth, DEEPEST, "levels of nesting. Flatten its attributes")?;
    check_spans(census.spans, most_spans)?;
    check(census.groups, MOST_GROUPS, "resources and scopes. Send smaller batches")?;
    check_fields(census.fields)
}

pub fn check_span(bytes: &[u8]) -> Result<(), Problem> {
    check_part(bytes, Message::Span)
}

pub fn check_resource(bytes: &[u8]) -> Result<(), Problem> {
    check_part(bytes, Message::Resource)
}

fn check_part(bytes: &[u8], message: Message) -> Result<(), Problem> {
    let mut census = Census::default();
    census.walk(bytes, message, 0);
    check(census.fields, MOST_FIELDS_AT_ONCE, "fields in one span or resource. Send less")
}

/// The parser has a limit of its own on nesting.
pub fn check_json(bytes: &[u8]) -> Result<(), Problem> {
    let mut fields = 0;
    let mut in_string = false;
    let mut bytes = bytes.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => fields += 1,
            _ => {}
        }
    }
    check_fields(fields)
}

pub fn check_spans(spans: usize, most: usize) -> Result<(), Problem> {
    check(spans, most, "spans. Send smaller batches, or raise --max-otlp-spans")
}

fn check_fields(fields: usize) -> Result<(), Problem> {
    check(fields, MOST_FIELDS, "fields. Send smaller batches")
}

fn check(count: usize, limit: usize, rest: &str) -> Result<(), Problem> {
    if count <= limit {
        return Ok(());
    }
    Err(Problem::new(
        Code::LimitExceeded,
        format!("The export is over the limit of {limit} {rest}."),
    ))
}

impl Census {
    fn walk(&mut self, mut bytes: &[u8], message: Message, depth: usize) -> Option<()> {
        self.spans += usize::from(message == Message::Span);
        self.groups += usize::from(matches!(message, Message::ResourceSpans | Message::ScopeSpans));
        self.depth = self.depth.max(depth);
        while !bytes.is_empty() && self.fields <= MOST_FIELDS && self.depth <= DEEPEST {
            self.fields += 1;
            let (number, wire_type) = decode_key(&mut bytes).ok()?;
            match message.field(number).filter(|_| wire_type == WireType::LengthDelimited) {
                Some(inner) => {
                    let length = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
                    self.walk(bytes.split_off(..length)?, inner, depth + 1)?;
                }
                None => skip_field(wire_type, number, &mut bytes, DecodeContext::default()).ok()?,
            }
        }
        Some(())
    }
}
