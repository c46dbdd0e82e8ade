//! POST /v1/traces. tests/telemetry drives it with OpenTelemetry's own SDK.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Reply, Server, Site, eventually, with};

pub const TRACE: &str = "5b8efff798038103d269b633813fc60c";

pub fn span(number: usize, attributes: &[(&str, &str)]) -> Value {
    let attributes =
        attributes.iter().map(|(key, text)| json!({"key": key, "value": {"stringValue": text}}));
    json!({"traceId": TRACE.to_uppercase(), "spanId": format!("{:016x}", number + 1), "name": "chat", "attributes": Value::from_iter(attributes)})
}

/// As OpenLLMetry writes it.
pub fn call(number: usize) -> Value {
    span(
        number,
        &[
            ("gen_ai.request.model", "gpt-4o"),
            ("user.id", "7"),
            ("gen_ai.prompt.0.role", "user"),
            (
                "gen_ai.prompt.0.content",
                &format!("Gate {number} opens at five. When does it open?"),
            ),
            ("gen_ai.completion.0.role", "assistant"),
            ("gen_ai.completion.0.content", "It opens at five."),
        ],
    )
}

fn send(server: &Server, kind: &str, body: Vec<u8>) -> Reply {
    server.request(Method::POST, "/v1/traces").header("content-type", kind).body(body).into()
}

pub fn export(server: &Server, spans: impl IntoIterator<Item = Value>) -> Reply {
    send(server, "application/json", of_resource(&[], spans).to_string().into())
}

pub fn of_resource(attributes: &[(&str, &str)], spans: impl IntoIterator<Item = Value>) -> Value {
    let resource = json!({"attributes": span(0, attributes)["attributes"]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": Value::from_iter(spans)}]}]})
}

pub fn export_as(server: &Server, key: &str, body: &Value) -> Reply {
    server.request(Method::POST, "/v1/traces").bearer_auth(key).json(body).into()
}

pub fn drained(site: &Site) {
    eventually("no span waits", || {
        (site.sql("SELECT count(*) FROM pending_spans") == 0).then_some(())
    });
}

/// Spans that arrive from now on stay waiting.
pub fn hold_back(site: &Site, server: &Server) {
    site.execute("ALTER TABLE pending_spans ALTER run_after SET DEFAULT 'infinity'");
    assert_eq!(export(server, (0..3).map(call)).json(200), json!({}));
}

#[test]
fn a_call_that_a_framework_and_its_client_both_trace_is_one_record() {
    let site = Site::new();
    let server = site.serve("");
    let within =
        |number, parent| with(call(number), json!({"parentSpanId": call(parent)["spanId"]}));
    export(&server, [within(0, 1), call(1), within(2, 3)]).json(200);
    export(&server, [call(3)]).json(200);
    drained(&site);
    assert_eq!(site.sql("SELECT count(*) FROM explanations"), 2);
    let file = of_resource(&[], [within(0, 1), call(1), call(2)]);
    assert_eq!(server.upload(&[file])["added"], 2);
}

#[test]
fn calls_are_explained_once_and_a_bad_one_is_rejected_by_name() {
    let site = Site::new();
    let server = site.serve("");
    let uncaptured =
        span(8, &[("gen_ai.operation.name", "chat"), ("gen_ai.request.model", "gpt-4o")]);
    for _ in 0..2 {
        let reply = export(
            &server,
            [call(0), call(1), call(1), uncaptured.clone(), span(9, &[("db.system", "redis")])],
        )
        .json(200);
        assert_eq!(reply["partialSuccess"]["rejectedSpans"], "1");
        assert!(
            reply["partialSuccess"]["errorMessage"].as_str().unwrap().contains("0000000000000009")
        );
        drained(&site);
    }
    let records = server.get(&format!("/explanations?trace_id={TRACE}&llm=gpt-4o")).json(200);
    assert_eq!(records["items"].as_array().unwrap().len(), 2);
    assert_eq!(server.metric(r#"esci_spans_total{outcome="repeated"}"#), 4.0);
}

#[test]
fn acknowledged_spans_outlive_a_kill() {
    let site = Site::new();
    let mut server = site.serve("");
    hold_back(&site, &server);
    server.process.end(Signal::KILL);
    let server = site.serve("");
    site.execute("UPDATE pending_spans SET run_after = now()");
    drained(&site);
    assert_eq!(
        server.get(&format!("/traces/{TRACE}")).json(200)["turns"].as_array().unwrap().len(),
        3
    );
}

#[test]
fn a_full_backlog_asks_for_a_retry_and_erasure_reaches_it() {
    let site = Site::new();
    let server = site.serve("--max-pending-spans 3");
    hold_back(&site, &server);
    let refusal = export(&server, [call(4)]);
    refusal.assert_problem(503, "overloaded", "--max-pending-spans");
    assert!(refusal.headers.contains_key("retry-after"));
    assert_eq!(server.delete(&format!("/traces/{TRACE}")).json(200)["spans"], 3);
    assert_eq!(site.tables_holding("opens at five"), json!([]));
}

#[test]
fn what_is_too_large_or_unreadable_is_refused_in_the_senders_encoding() {
    let site = Site::new();
    let server = site.serve("--max-otlp-bytes 20000 --max-otlp-spans 2");
    export(&server, (0..3).map(call)).assert_problem(413, "limit_exceeded", "--max-otlp-spans");
    send(&server, "application/json", vec![b' '; 20_001]).assert_problem(
        413,
        "body_too_large",
        "--max-otlp-bytes",
    );
    let mut bomb = GzEncoder::new(Vec::new(), Compression::best());
    bomb.write_all(&vec![b' '; 5 << 20]).unwrap();
    send(&server, "application/json", bomb.finish().unwrap()).assert_problem(
        413,
        "limit_exceeded",
        "unpacks",
    );
    send(&server, "text/plain", "{}".into()).assert_problem(400, "bad_request", "Content-Type");
    let refusal = send(&server, "application/x-protobuf", vec![0x0a, 0x7f]);
    assert_eq!(
        (refusal.status, refusal.headers["content-type"].as_bytes()),
        (400, &b"application/x-protobuf"[..])
    );
    assert!(refusal.text.starts_with('\u{12}') && refusal.text.contains("no OTLP export"));
}
