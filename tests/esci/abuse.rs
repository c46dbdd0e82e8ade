//! Inputs that would take more memory or time than any honest use.

use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::{
    otlp,
    support::{Reply, Server, Site, ferry, json_lines, with},
};

#[test]
fn a_body_of_countless_values_or_huge_metadata_is_refused_by_its_limit() {
    let server = Server::start(&[]);
    let keys = Map::from_iter((0..257).map(|at| (format!("k{at}"), json!(""))));
    let parts = json!([{"role": "user", "content": vec![json!({}); 1_000_000]}]);
    for (body, limit) in [
        (json!({"messages": parts, "response": "No."}), "250"),
        (json!({"prompt": vec![""; 1_000_000], "response": "No."}), "250"),
        (with(ferry(), json!({"metadata": keys})), "metadata"),
        (with(ferry(), json!({"metadata": {"note": "x".repeat(70_000)}})), "metadata"),
    ] {
        for path in ["/explain", "/explain/trace"] {
            server.post(path, &body).assert_problem(413, "limit_exceeded", limit);
        }
    }
}

#[test]
fn a_csv_export_repeats_only_the_start_of_a_long_source() {
    let site = Site::new();
    let server = site.serve("");
    let code = format!("```\n{}```", "let total = price * count;\n".repeat(2000));
    let answer = Vec::from_iter((0..200).map(|at| format!("Line {at} sets the total price.")));
    let metadata = json!({"note": "x".repeat(60_000)});
    server.explain(
        json!({"prompt": code, "response": answer, "metadata": metadata, "model": "fast"}),
    );
    let csv = server.get("/explanations/export?format=csv");
    assert!(
        csv.text.contains("Line 199 sets") && csv.text.len() < 200 * 6000,
        "{}",
        csv.text.len()
    );
    assert!(!csv.headers.contains_key("content-length"), "it is streamed");
}

#[test]
fn an_import_refuses_what_explain_does_and_says_what_stayed() {
    let site = Site::new();
    let server = site.serve("--max-upload-bytes 2000000");
    let lines = |count| Vec::from_iter((0..count).map(|at| format!("Line {at}.")));
    let imported = server.upload(&[json!({"prompt": lines(16_000), "response": lines(512)})]);
    assert!(imported["rejected"][0]["detail"].to_string().contains("--max-scores"), "{imported}");
    assert_eq!(server.get("/datasets").json(200)["items"], json!([]), "no empty dataset is left");

    let pair =
        |at| json!({"prompt": format!("Crate {at}: {}", "rope ".repeat(200)), "response": "Rope."});
    let refused =
        server.post("/datasets/shop/pairs", json_lines(&Vec::from_iter((0..2100).map(pair))));
    let stayed = &server.get("/datasets/shop").json(200)["pairs"];
    refused.assert_problem(413, "limit_exceeded", &format!("The {stayed} pairs before that point"));
}

#[test]
fn one_exchange_with_many_users_is_a_pair_for_each() {
    let site = Site::new();
    let server = site.serve("");
    let of_user = |at: usize| with(ferry(), json!({"metadata": {"user": at.to_string()}}));
    assert_eq!(server.upload(&Vec::from_iter((0..600).map(of_user)))["added"], 600);
    assert_eq!(server.delete("/explanations?metadata[user]=500").json(200)["pairs"], 1);
    assert_eq!(server.get("/datasets/shop").json(200)["pairs"], 599);
}

#[test]
fn each_api_key_has_its_own_idempotency_keys() {
    let site = Site::new();
    let keys = ["first-key-0123456789", "second-key-0123456789"];
    let server = site.serve(&format!("--api-keys {}:explain,{}:explain", keys[0], keys[1]));
    let id = |key: &str| -> Value {
        let request = server.request(Method::POST, "/explain").bearer_auth(key);
        Reply::from(request.header("idempotency-key", "1").json(&ferry())).json(200)["id"].clone()
    };
    assert_eq!(id(keys[0]), id(keys[0]));
    assert_ne!(id(keys[0]), id(keys[1]));
}

#[test]
fn a_job_in_the_middle_of_a_huge_pair_is_cancelled_before_it_ends() {
    let site = Site::new();
    let server = site.serve("");
    let line = |at| format!("Crate {at} holds {}.", "old rope and tar, ".repeat(8));
    server.upload(&[json!({"prompt": Vec::from_iter((0..4000).map(line)), "response": "Rope."})]);
    let job = server.submit("explain", json!({}));
    server.job_in_state(&job, "running");
    server.post(&format!("{job}/cancel"), "");
    server.job_in_state(&job, "cancelled");
    server.post("/datasets/small/pairs", ferry()).json(200);
    server.run("explain", json!({"dataset": "small", "from": "fast"}));
    assert_eq!(site.sql("SELECT array_agg(dataset) FROM explanations"), json!(["small"]));
}

#[test]
fn what_would_grow_when_it_is_read_is_refused_before_it_does() {
    let site = Site::new();
    let server = site.serve("");
    let chat = |text: &str| json!([{"role": "user", "content": text}]).to_string();
    let answers =
        |count| json!(vec![json!({"role": "assistant", "content": "Yes."}); count]).to_string();
    let numbers = format!("[{}0]", "0,".repeat(300_000));
    for (input, output, cause) in [
        (chat(&"rope ".repeat(200_000)), answers(128), "for each answer"),
        (numbers.clone(), answers(1), "250000 values"),
        (chat(&"a\n".repeat(300_000)).replace("\\n", "."), answers(1), "250000 values"),
        (chat(&"a".repeat(9 << 20)), answers(1), "8388608 bytes"),
    ] {
        let span = otlp::span(
            0,
            &[("gen_ai.input.messages", &input), ("gen_ai.output.messages", &output)],
        );
        let reply =
            otlp::export(&server, [span.clone(), otlp::call(1)]).json(200)["partialSuccess"].take();
        assert!(
            reply["rejectedSpans"] == "1" && reply["errorMessage"].to_string().contains(cause),
            "{reply}"
        );
        let imported = server.upload(&[otlp::of_resource(&[], [span, otlp::call(1)])]);
        assert!(
            imported["rejected_count"] == 1 && imported["rejected"].to_string().contains(cause),
            "{imported}"
        );
        assert_eq!(server.get("/datasets/shop").json(200)["pairs"], 1);
    }
    let call = json!({"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": numbers}}]});
    server.post("/explain", json!({"prompt": "Go.", "response": call})).assert_problem(
        413,
        "limit_exceeded",
        "250000 values",
    );
}

#[test]
fn a_trace_is_streamed_as_it_is_answered_and_as_it_is_read() {
    let site = Site::new();
    let server = site.serve("");
    let posted = server.post("/explain/trace", crate::traces::agent());
    let read = server.get(&format!("/traces/{}", posted.json(200)["trace_id"].as_str().unwrap()));
    assert!([posted, read].iter().all(|it| !it.headers.contains_key("content-length")));
}

#[test]
fn countless_parts_are_refused_before_they_are_held() {
    let server = Server::start(&[]);
    let chat = |role: &str, parts: usize, messages: usize| {
        let message = json!({"role": role, "content": vec!["a"; parts]});
        json!({"messages": vec![message; messages], "response": "a"})
    };
    for (body, cause) in [
        (json!({"prompt": vec!["a"; 50_001], "response": "a"}), "50000 parts"),
        (chat("user", 50_001, 1), "50000 parts"),
        (chat("user", 48_000, 5), "besides their text"),
        (chat(&"🍐".repeat(512), 10_000, 1), "besides their text"),
    ] {
        server.post("/explain", body).assert_problem(413, "limit_exceeded", cause);
    }
}
