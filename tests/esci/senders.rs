//! One sender of spans cannot harm another.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    otlp::{self, TRACE, call, export_as, of_resource},
    support::{Reply, Server, Site, column, with},
};

const KEYS: [&str; 2] = ["first-key-0123456789", "second-key-0123456789"];

fn serve(site: &Site, flags: &str) -> Server {
    site.serve(&format!("--api-keys {}:admin,{}:explain {flags}", KEYS[0], KEYS[1]))
}

fn get(server: &Server, path: &str) -> Value {
    Reply::from(server.request(Method::GET, path).bearer_auth(KEYS[0])).json(200)
}

#[test]
fn reusing_anothers_ids_neither_suppresses_their_span_nor_joins_their_trace() {
    let site = Site::new();
    let server = serve(&site, "");
    assert_eq!(export_as(&server, KEYS[0], &of_resource(&[], [call(0)])).json(200), json!({}));
    let reply = export_as(&server, KEYS[1], &of_resource(&[], [call(0), call(1)])).json(200);
    export_as(&server, KEYS[0], &of_resource(&[], [call(1)])).json(200);
    otlp::drained(&site);

    let note = reply["partialSuccess"]["errorMessage"].as_str().unwrap();
    let moved = note.trim_end_matches('.').rsplit(' ').next().unwrap();
    for trace in [TRACE, moved] {
        assert_eq!(get(&server, &format!("/traces/{trace}"))["turns"].as_array().unwrap().len(), 2);
    }
    let all = get(&server, &format!("/explanations?metadata[trace_id]={TRACE}"));
    assert_eq!(all["items"].as_array().unwrap().len(), 4);
}

#[test]
fn what_cannot_be_stored_is_rejected_while_the_sender_can_be_told() {
    let site = Site::new();
    let server = site.serve("--max-tokens 30");
    let long = [
        ("gen_ai.prompt.0.content", &"rope ".repeat(40)[..]),
        ("gen_ai.completion.0.content", "Rope."),
    ];
    for (span, cause) in [
        (with(call(0), json!({"spanId": "0".repeat(16)})), "all zeros"),
        (with(call(0), json!({"traceId": "0".repeat(32)})), "all zeros"),
        (otlp::span(0, &long), "--max-tokens"),
    ] {
        let reply = otlp::export(&server, [span]).json(200)["partialSuccess"].take();
        assert!(
            reply["rejectedSpans"] == "1" && reply["errorMessage"].to_string().contains(cause),
            "{reply}"
        );
    }
}

#[test]
fn a_flood_keeps_out_neither_another_key_nor_another_service_and_they_take_turns() {
    let site = Site::new();
    let server = serve(&site, "--max-pending-spans 5");
    site.execute("ALTER TABLE pending_spans ALTER run_after SET DEFAULT 'infinity'");
    let send = |key: usize, service: &str, numbers: std::ops::Range<usize>| {
        export_as(&server, KEYS[key], &of_resource(&[("service.name", service)], numbers.map(call)))
    };
    send(0, "flood", 0..20).json(200);
    send(0, "flood", 20..21).assert_problem(503, "overloaded", "--max-pending-spans");
    send(1, "other", 30..31).json(200);
    send(0, "quiet", 40..45).json(200);
    send(0, "renamed", 50..51).assert_problem(503, "overloaded", "--max-pending-spans");

    site.execute("UPDATE pending_spans SET run_after = now()");
    otlp::drained(&site);
    let newest_first =
        column(&column(&get(&server, "/explanations")["items"], "metadata"), "service");
    let first_four = &newest_first.as_array().unwrap()[22..];
    assert!(
        first_four.contains(&json!("other")) && first_four.contains(&json!("quiet")),
        "{newest_first}"
    );
}
