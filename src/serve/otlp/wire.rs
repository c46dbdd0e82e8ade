//! OTLP over HTTP, in protobuf and in JSON.

use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};
use prost::Message;
use serde_json::json;

use crate::problem::Problem;

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Protobuf,
    Json,
}

/// `google.rpc.Status`, less the fields that OTLP does not use.
#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
}

impl Encoding {
    pub fn named(content_type: &str) -> Option<Self> {
        match content_type.split(';').next()?.trim().to_lowercase().as_str() {
            "application/x-protobuf" | "application/protobuf" => Some(Self::Protobuf),
            "application/json" => Some(Self::Json),
            _ => None,
        }
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Self::Protobuf => "application/x-protobuf",
            Self::Json => "application/json",
        }
    }

    /// With no span rejected, a message is a warning.
    pub(super) fn success(self, rejected_spans: i64, message: Option<String>) -> Vec<u8> {
        let partial_success = message
            .map(|error_message| ExportTracePartialSuccess { rejected_spans, error_message });
        match (self, partial_success) {
            (Self::Protobuf, partial_success) => ExportTraceServiceResponse { partial_success }.encode_to_vec(),
            (Self::Json, None) => "{}".into(),
            // The protocol spells 64-bit integers.
            (Self::Json, Some(it)) => json!({"partialSuccess": {"rejectedSpans": it.rejected_spans.to_string(), "errorMessage": it.error_message}}).to_string().into(),
        }
    }

    pub fn protobuf_failure(problem: Problem) -> Vec<u8> {
        Status { message: problem.detail }.encode_to_vec()
    }
}
