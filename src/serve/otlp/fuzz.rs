//! Damaged exports are refused or read, and never panic.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use prost::Message;
use serde_json::json;

use super::{Encoding, OtlpLimits, intake::Intake};
use crate::{
    explain::Limits,
    problem::{Code, Problem},
};

/// How many calls it holds.
fn read(body: &[u8], encoding: Encoding) -> Result<usize, Problem> {
    let limits = OtlpLimits { max_otlp_bytes: 1 << 20, max_otlp_spans: 100, max_pending_spans: 1 };
    let mut intake = Intake::new(body.to_vec().into(), encoding, None, Limits::NONE, limits)?;
    Ok(intake.next()?.map_or(0, |arrivals| arrivals.calls.len()))
}

fn export(encoding: Encoding) -> Vec<u8> {
    let attributes = [
        ("gen_ai.prompt.0.role", "user"),
        ("gen_ai.prompt.0.content", "Pay Bo."),
        ("gen_ai.completion.0.role", "assistant"),
        ("gen_ai.completion.0.content", "Paid."),
    ];
    let attributes =
        attributes.map(|(key, text)| json!({"key": key, "value": {"stringValue": text}}));
    let span = json!({"traceId": "ab".repeat(16), "spanId": "cd".repeat(8), "name": "chat", "attributes": attributes});
    let json = json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).to_string();
    match encoding {
        Encoding::Json => json.into(),
        Encoding::Protobuf => {
            serde_json::from_str::<ExportTraceServiceRequest>(&json).unwrap().encode_to_vec()
        }
    }
}

/// As the protobuf field with this number.
fn field(number: u32, content: Vec<u8>) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::bytes::encode(number, &content, &mut bytes);
    bytes
}

#[test]
fn too_many_spans_fields_or_levels_are_refused_before_decoding() {
    let of_spans = |spans| field(1, field(2, spans));
    let nested = (0..30).fold(Vec::new(), |inner, _| field(5, field(1, inner)));
    for (body, encoding, cause) in [
        (of_spans(field(2, Vec::new()).repeat(101)), Encoding::Protobuf, "100 spans"),
        (of_spans(field(2, field(9, Vec::new()).repeat(2_000_001))), Encoding::Protobuf, "fields"),
        (of_spans(field(2, field(9, field(2, nested)))), Encoding::Protobuf, "nesting"),
        (
            format!("{{\"resourceSpans\": [{}{{}}]}}", "{},".repeat(1_000_001)).into(),
            Encoding::Json,
            "fields",
        ),
    ] {
        let problem = read(&body, encoding).err().unwrap();
        assert!(problem.code == Code::LimitExceeded && problem.detail.contains(cause), "{problem}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_export_is_never_the_servers_fault(is_json: bool, changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..4)) {
        let encoding = if is_json { Encoding::Json } else { Encoding::Protobuf };
        let mut body = export(encoding);
        for (at, byte) in &changes {
            *at.get_mut(&mut body) = *byte;
        }
        match read(&body, encoding) {
            Ok(calls) => prop_assert!(calls == 1 || !changes.is_empty()),
            Err(problem) => prop_assert!(problem.status < 500 && !changes.is_empty(), "{}", problem),
        }
    }
}
