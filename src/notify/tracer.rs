//! A finding as a span under its call's, by OpenTelemetry's convention for evaluations.

use anyhow::{Context, Result};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value::Value},
    resource::v1::Resource,
    trace::v1::{
        ResourceSpans, ScopeSpans, Span,
        span::{Event, SpanKind},
    },
};
use prost::Message;
use reqwest::{
    Client, RequestBuilder, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};

use super::courier::headline;
use crate::store::findings::outbox::Notice;

const TRACE_ID_BYTES: usize = 16;

pub struct Tracer {
    url: Url,
    headers: HeaderMap,
}

impl Tracer {
    /// An address with no path is that of a collector. `headers` are as OpenTelemetry's variables have them.
    pub fn new(mut url: Url, headers: Option<String>) -> Result<Self> {
        if url.path() == "/" {
            url.set_path("/v1/traces");
        }
        let header = |entry: &str| {
            let (name, value) = entry.split_once('=')?;
            let value = Vec::from_iter(percent_encoding::percent_decode_str(value.trim()));
            HeaderName::try_from(name.trim()).ok().zip(HeaderValue::from_bytes(&value).ok())
        };
        let entries =
            headers.iter().flat_map(|it| it.split(',')).filter(|it| !it.trim().is_empty());
        let headers = entries.map(header).collect::<Option<_>>();
        Ok(Self {
            url,
            headers: headers.context("ESCI_EXPORT_TRACES_HEADERS must be NAME=VALUE,NAME=VALUE")?,
        })
    }

    pub fn request(&self, client: &Client, notice: &Notice, link: &Url) -> Option<RequestBuilder> {
        let (trace_id, call_id) = notice.span.as_ref()?.split_at_checked(TRACE_ID_BYTES)?;
        let time = notice.created_at.timestamp_nanos_opt()? as u64;
        let evaluation = vec![
            text("gen_ai.evaluation.name", notice.kind.name()),
            attribute("gen_ai.evaluation.score.value", Value::DoubleValue(notice.score.into())),
            text("gen_ai.evaluation.score.label", "fail"),
            text("gen_ai.evaluation.explanation", &format!("{}.", headline(notice))),
        ];
        let own = [
            text("esci.finding.id", &notice.finding.to_string()),
            text("esci.finding.link", link.as_str()),
        ];
        let span = Span {
            trace_id: trace_id.into(),
            // The same in each attempt, so that a tracer can tell a repeat.
            span_id: notice.id.as_bytes()[8..].into(),
            parent_span_id: call_id.into(),
            name: format!("esci {}", notice.kind.name()),
            kind: SpanKind::Internal.into(),
            start_time_unix_nano: time,
            end_time_unix_nano: time,
            // The convention has an event, and most tracers show only attributes.
            attributes: [&evaluation[..], &own].concat(),
            events: vec![Event {
                time_unix_nano: time,
                name: "gen_ai.evaluation.result".into(),
                attributes: evaluation,
                ..Event::default()
            }],
            ..Span::default()
        };
        let scope = InstrumentationScope { name: "esci".into(), ..InstrumentationScope::default() };
        let spans = ResourceSpans {
            resource: Some(Resource {
                attributes: vec![text("service.name", "esci")],
                ..Resource::default()
            }),
            scope_spans: vec![ScopeSpans {
                scope: Some(scope),
                spans: vec![span],
                ..ScopeSpans::default()
            }],
            ..ResourceSpans::default()
        };
        let export = ExportTraceServiceRequest { resource_spans: vec![spans] };
        let request = client.post(self.url.clone()).headers(self.headers.clone());
        Some(request.header(CONTENT_TYPE, "application/x-protobuf").body(export.encode_to_vec()))
    }
}

fn attribute(key: &str, value: Value) -> KeyValue {
    KeyValue {
        key: key.into(),
        value: Some(AnyValue { value: Some(value) }),
        ..KeyValue::default()
    }
}

fn text(key: &str, value: &str) -> KeyValue {
    attribute(key, Value::StringValue(value.into()))
}
