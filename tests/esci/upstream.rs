//! What is sent to the LLM, and what it may cost.

use axum::{Json, http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use crate::support::{
    Llm, Site, column,
    llm::{KEY, TOKENS, completion, prompt_of},
    rules, succeeds, with,
};

const IMPATIENT: &str = "--upstream-longest-pause 10ms --upstream-timeout 500ms";

#[test]
fn no_fault_of_the_llms_takes_a_job_over_its_budget() {
    let site = Site::with(Llm::start(|body, number| match number % 7 {
        0 => Some((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "86400")]).into_response()),
        1 => Some((StatusCode::INTERNAL_SERVER_ERROR, format!("{KEY} {body}")).into_response()),
        2 => None,
        3 => Some(format!("<html>{KEY} {body}").into_response()),
        4 => Some(Json(json!({"choices": 7})).into_response()),
        _ => Some(completion(&format!("You sent {KEY}."), "stop")),
    }));
    let server = site.serve(IMPATIENT);
    server.upload(&rules::pairs(&[0], 30));
    let job = server.run("ground", json!({"max_calls": 42}));
    assert_eq!(
        (&job["calls"], &job["result"]["upstream"]["stopped_by"]),
        (&json!(42), &json!("max_calls"))
    );
    assert!(site.llm.calls() <= 42 && job["answered_calls"].as_u64().unwrap() <= 12);
    assert_eq!(server.get("/datasets/shop").json(200)["groundings"], job["answered_calls"]);

    let log = server.process.log();
    assert!(!log.contains(KEY) && !log.contains("euros"), "{log}");
    assert_eq!(site.tables_holding(KEY), json!([]));
    assert!(server.get("/metrics").text.contains(r#"esci_upstream_calls_total{outcome="failed"}"#));
}

#[test]
fn a_server_that_is_down_is_retried_with_backoff_and_the_budget_spans_the_attempts() {
    let site = Site::with(Llm::start(|_, _| Some(StatusCode::BAD_GATEWAY.into_response())));
    let server = site.serve(&format!("{IMPATIENT} --lease 6s"));
    server.upload(&rules::pairs(&[0], 30));
    let job = server.job_in_state(&server.submit("ground", json!({"max_calls": 60})), "failed");
    assert!(job["attempts"] == 2 && job["error"].as_str().unwrap().contains("502"), "{job}");
    assert_eq!(site.llm.calls(), 60);
}

#[test]
fn an_exhausted_quota_is_final() {
    let quota = json!({"error": {"code": "insufficient_quota"}});
    let site = Site::with(Llm::start(move |_, _| {
        Some((StatusCode::TOO_MANY_REQUESTS, Json(&quota)).into_response())
    }));
    let server = site.serve("--upstream-concurrency 1");
    server.upload(&rules::pairs(&[0], 5));
    let job = server.job_in_state(&server.submit("ground", json!({})), "failed");
    assert!(
        job["error"].as_str().unwrap().contains("insufficient_quota") && site.llm.calls() == 1,
        "{job}"
    );
}

#[test]
fn the_daily_budgets_hold_across_workers_and_restarts() {
    let site = Site::new();
    let server = site.serve("--no-worker");
    server.upload(&rules::pairs(&[0], 20));
    let stopped_by = |job: Value| job["result"]["upstream"]["stopped_by"].clone();
    let workers = [(); 2].map(|()| site.worker("--daily-calls 25"));
    for path in [server.submit("ground", json!({})), server.submit("collect", json!({}))] {
        server.job_in_state(&path, "succeeded");
    }
    drop(workers);
    let worker = site.worker("--daily-calls 25");
    assert_eq!(
        (stopped_by(server.run("ground", json!({}))), site.llm.calls()),
        (json!("daily_calls"), 25)
    );
    drop(worker);

    let _worker = site.worker("--daily-tokens 4000 --upstream-concurrency 1");
    let job = server.run("ground", json!({"max_tokens": 1500}));
    assert!(
        job["tokens"] == (site.llm.calls() as u64 - 25) * TOKENS
            && (1..=1500).contains(&job["tokens"].as_u64().unwrap())
    );
    assert_eq!(
        [stopped_by(job), stopped_by(server.run("ground", json!({})))],
        ["max_tokens", "daily_tokens"]
    );
    assert!(site.llm.calls() as u64 * TOKENS <= 4000);
}

#[test]
fn grounding_keeps_chats_valid_skips_other_llms_and_never_pays_twice() {
    let site = Site::new();
    let server =
        site.serve("--upstream-token-field max_completion_tokens --upstream-reply-tokens 80");
    let call = json!([{"id": "c1", "type": "function", "function": {"name": "stock", "arguments": "{\"item\": \"rug\"}"}}]);
    let chat = json!({"response": "Three are left.", "messages": [
        {"role": "system", "content": "Be brief. Avoid emoji."},
        {"role": "user", "content": "Any rugs left?"},
        {"role": "assistant", "content": null, "tool_calls": call},
        {"role": "tool", "tool_call_id": "c1", "content": "{\"left\": 3, \"colour\": \"red\"}"},
    ]});
    let pairs = [
        chat,
        with(rules::pairs(&[0], 1).remove(0), json!({"llm": "another"})),
        json!({"prompt": "Hi.", "response": "Yes?"}),
    ];
    server.upload(&pairs);
    let result = server.run("ground", json!({}))["result"].take();
    let calls = site.llm.calls();
    assert!(calls >= 3, "a control, the top pick, and what follows from that");
    assert_eq!((&result["groundings"], &result["skipped_pairs"]), (&json!(calls), &json!(2)));
    for request in site.llm.requests() {
        let messages = &request["messages"];
        assert_eq!(column(messages, "role"), json!(["system", "user", "assistant", "tool"]));
        assert_eq!(
            (&messages[2]["tool_calls"], &messages[3]["tool_call_id"]),
            (&call, &json!("c1"))
        );
        assert!(
            messages[3]["content"].as_str().unwrap().parse::<Value>().is_ok()
                && prompt_of(&request) != "...\n...\n{}"
        );
        assert_eq!(
            (&request["temperature"], &request["max_completion_tokens"]),
            (&json!(0.0), &json!(80))
        );
    }
    site.sql("DELETE FROM groundings RETURNING id");
    assert_eq!(
        (&server.run("ground", json!({}))["result"]["groundings"], site.llm.calls()),
        (&json!(calls), calls)
    );
}

#[test]
fn refusals_and_empty_replies_are_recorded_and_teach_nothing() {
    let site = Site::with(Llm::start(|body, number| {
        let prompt = prompt_of(body);
        Some(match number % 2 {
            _ if prompt.matches(['.', '?']).count() == 8 => {
                completion(&rules::answer(&prompt), "stop")
            }
            0 => completion("", "stop"),
            _ => (StatusCode::BAD_REQUEST, Json(json!({"error": {"code": "content_filter"}})))
                .into_response(),
        })
    }));
    let server = site.serve("");
    server.upload(&rules::pairs(&[0], 10));
    server.run("ground", json!({"max_calls": 50}));
    let outcomes = site.sql("SELECT array_agg(DISTINCT reply::json ->> 'outcome') FROM groundings");
    assert_eq!(outcomes, json!(["empty", "refused", "whole"]));
    server.job_in_state(&server.submit("fine_tune", json!({})), "failed");
}

#[test]
fn collect_adds_the_llms_answers_and_a_second_models_as_negatives() {
    let site = Site::with(Llm::start(|body, _| {
        Some(completion(
            &format!("{} at {}", body["model"].as_str().unwrap(), body["temperature"]),
            "stop",
        ))
    }));
    let server = site.serve("--upstream-other-model weak");
    server
        .post(
            "/datasets/shop/pairs?allow_prompts=true",
            json!({"prompt": "Why?", "human_responses": ["Because."]}),
        )
        .json(200);
    assert_eq!([(); 2].map(|()| server.run("collect", json!({}))["calls"].take()), [3, 0]);
    let exported = succeeds(&mut site.esci("dataset export shop"));
    assert_eq!(
        exported.lines().last().unwrap().parse::<Value>().unwrap(),
        json!({
            "prompt": "Why?", "response": "stand-in at 0.0", "llm": "stand-in", "human_responses": ["Because."],
            "other_responses": ["weak at 0.0"], "sampled_responses": ["weak at 1.0"]
        })
    );
}
