//! Nothing is paid for twice, or past a budget, and a job that cannot work stops and says why.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::support::{
    Llm, Server, Site,
    llm::{KEY, completion, prompt_of},
    rules, succeeds, with, write_lines,
};

fn error(status: u16, body: &Value) -> Option<Response> {
    Some((StatusCode::from_u16(status).unwrap(), Json(body)).into_response())
}

fn answer(request: &Value) -> Option<Response> {
    Some(completion(&rules::answer(&prompt_of(request)), "stop"))
}

fn failure(server: &Server, kind: &str) -> String {
    let job = server.job_in_state(&server.submit(kind, json!({})), "failed");
    job["error"].as_str().unwrap().into()
}

#[test]
fn replies_used_up_by_thinking_stop_the_job_and_are_asked_again_with_a_higher_limit() {
    let site = Site::with(Llm::start(|request, number| match request["max_tokens"].as_u64() {
        Some(4000) => answer(request),
        _ => Some(completion(["", "<think>First I", "It is sh"][number % 3], "length")),
    }));
    let server = site.serve("--no-worker");
    server.upload(&rules::pairs(&[0], 30));
    let worker = site.worker("--upstream-concurrency 1");
    for kind in ["ground", "collect"] {
        assert!(failure(&server, kind).contains("--upstream-reply-tokens"));
    }
    assert!(site.llm.calls() <= 16, "{} calls", site.llm.calls());
    drop(worker);

    let _worker = site.worker("--upstream-reply-tokens 4000");
    server.run("ground", json!({}));
    let whole = "SELECT count(*) FROM groundings WHERE reply LIKE '%whole%'";
    assert!(site.sql(whole).as_u64() >= Some(150));
    assert_eq!(
        site.sql("SELECT count(DISTINCT pair_id) FROM groundings WHERE reply LIKE '%whole%'"),
        30
    );
}

#[test]
fn thinking_that_ends_in_a_lone_tag_is_no_part_of_a_collected_answer() {
    let site = Site::with(Llm::answering(|_| "They want a time.\n</think>\n\nAt nine.".into()));
    let server = site.serve("");
    server.post("/datasets/shop/pairs?allow_prompts=true", json!({"prompt": "When?"})).json(200);
    server.run("collect", json!({}));
    let exported = succeeds(&mut site.esci("dataset export shop"));
    assert_eq!(exported.lines().last().unwrap().parse::<Value>().unwrap()["response"], "At nine.");
}

#[test]
fn one_prompts_refusal_spoils_no_other_and_is_paid_for_once() {
    let refusals = [
        (403, json!({"error": {"code": 403, "message": "Your input was flagged by moderation"}})),
        (
            400,
            json!({"error": {"message": "This model's maximum context length is 512 tokens.", "param": "max_tokens"}}),
        ),
        (400, json!({"object": "error", "message": "Something else is wrong with it."})),
    ];
    let site = Site::with(Llm::start(move |request, _| {
        let prompt = prompt_of(request);
        let refused = (0..3).find(|at| prompt.contains(&format!("Odd {at}")));
        refused.map_or_else(|| answer(request), |at| error(refusals[at].0, &refusals[at].1))
    }));
    let server = site.serve("--upstream-concurrency 1");
    let odd = (0..3).map(|at| json!({"prompt": format!("Odd {at} here. Why?"), "response": "So."}));
    server.upload(&Vec::from_iter(odd.chain(rules::pairs(&[0], 2))));
    server.run("ground", json!({}));
    let whole = "SELECT json_build_array(count(DISTINCT pair_id), count(*)) FROM groundings
        WHERE reply LIKE '%whole%'";
    assert_eq!(site.sql(whole), json!([2, site.llm.calls() - 3]));
    assert_eq!(server.run("ground", json!({}))["calls"], 0);
}

#[test]
fn an_error_that_every_prompt_gets_stops_the_job_and_is_forgotten_once_it_is_mended() {
    let claude = json!({"error": {"type": "invalid_request_error", "message": "`temperature` is deprecated for this model."}});
    let gemini = json!([{"error": {"code": 400, "message": "API key not valid. Please pass a valid API key."}}]);
    let unheard_of = json!({"detail": "No."});
    for (body, remedy, most_calls) in [
        (claude, "--upstream-omit-temperature", 1),
        (gemini, "OPENAI_API_KEY", 1),
        (unheard_of, "in a row", 8),
    ] {
        let mended = Arc::new(AtomicBool::new(false));
        let is_mended = mended.clone();
        let site = Site::with(Llm::start(move |request, _| {
            if is_mended.load(Relaxed) { answer(request) } else { error(400, &body) }
        }));
        let server = site.serve("--upstream-concurrency 1");
        server.upload(&rules::pairs(&[0], 12));
        let cause = failure(&server, "ground");
        assert!(cause.contains(remedy) && site.llm.calls() <= most_calls, "{cause}");
        mended.store(true, Relaxed);
        server.run("ground", json!({}));
        assert_eq!(site.sql("SELECT count(DISTINCT pair_id) FROM groundings"), 12);
    }
}

#[test]
fn a_dated_name_is_the_same_llm_and_a_job_that_does_nothing_says_why() {
    let site = Site::new();
    let server = site.serve("");
    let by = |llm: &str, rule| with(rules::pairs(&[rule], 1).remove(0), json!({"llm": llm}));
    server.upload(&[by("stand-in-mini", 0)]);
    let cause = failure(&server, "ground");
    assert!(cause.contains("stand-in-mini") && cause.contains("--upstream-model"), "{cause}");

    server.upload(&[by("stand-in-2024-07-18", 1), by("maker/Stand-In", 2)]);
    let result = server.run("ground", json!({}))["result"].take();
    let stored = "SELECT json_build_array(count(DISTINCT pair_id), count(*)) FROM groundings";
    assert_eq!(site.sql(stored), json!([2, result["groundings"]]));
    assert_eq!(result["skipped_pairs"], 1);
    assert_eq!(server.run("collect", json!({}))["result"]["pairs"], 1);
    server.run("explain", json!({}));
    server.run("ground", json!({}));
    for kind in ["ground", "collect", "explain"] {
        let result = server.run(kind, json!({}))["result"].take();
        assert!(result["note"].as_str().is_some_and(|it| it.contains("already")), "{result}");
    }
}

#[test]
fn a_reply_to_a_prompt_that_the_server_cut_is_not_learned_from() {
    let site = Site::with(Llm::start(|_, _| {
        let choice = json!({"message": {"content": "Rope."}, "finish_reason": "stop"});
        let usage = json!({"prompt_tokens": 2048, "completion_tokens": 2});
        Some(Json(json!({"choices": [choice], "usage": usage})).into_response())
    }));
    let server = site.serve("");
    let line = |at| format!("Crate {at} holds {}.", "old rope and tar, ".repeat(30));
    server.upload(&[json!({"prompt": Vec::from_iter((0..40).map(line)), "response": "Rope."})]);
    assert!(failure(&server, "ground").contains("OLLAMA_CONTEXT_LENGTH"));
    assert_eq!(site.sql("SELECT count(*) FROM groundings"), 0);
}

#[test]
fn an_azure_url_keeps_its_api_version_and_sends_the_key_as_azure_wants() {
    for ending in ["", "/chat/completions"] {
        let site = Site::new();
        let base = site.llm.url.replace("/v1", "/openai/deployments/shop");
        let url = format!("{base}{ending}?api-version=2024-10-21");
        let server = Server::launch(site.esci("serve").env("OPENAI_BASE_URL", url)).when_ready();
        server.upload(&rules::pairs(&[0], 1));
        assert_eq!(server.run("ground", json!({"max_calls": 2}))["result"]["groundings"], 2);
        assert!(!server.process.log().contains(KEY));
    }
}

#[test]
fn progress_leaves_out_what_the_budget_cut_short() {
    let site = Site::new();
    let server = site.serve("--upstream-concurrency 8");
    let prompts = Vec::from_iter((0..6).map(|at| json!({"prompt": format!("Where is key {at}?")})));
    server.post("/datasets/shop/pairs?allow_prompts=true", json!(prompts)).json(200);
    let progress = server.run("collect", json!({"max_calls": 2}))["progress"].take();
    assert_eq!([&progress["done"], &progress["total"]], [2, 6]);
}

#[test]
fn the_eval_command_shares_the_daily_budgets_with_the_workers() {
    let site = Site::new();
    let server = site.serve("--daily-calls 10");
    server.upload(&rules::pairs(&[0], 2));
    server.run("ground", json!({"max_calls": 6}));
    write_lines(site.folder(), "pairs.jsonl", &rules::pairs(&[1], 2));
    let stopped_by = |flags: &str| {
        let command = "eval pairs.jsonl --judge all-MiniLM-L6-v2 --replies replies.jsonl --json";
        let report = succeeds(&mut site.esci(&format!("{command} --max-calls 99 {flags}")));
        report.parse::<Value>().unwrap()["upstream"]["stopped_by"].take()
    };
    assert_eq!((stopped_by("--daily-calls 10"), site.llm.calls()), (json!("daily_calls"), 10));
    assert_eq!(server.get("/spending").json(200)["items"][0]["calls"], 10);
    assert_eq!((stopped_by("--daily-tokens 600"), site.llm.calls()), (json!("daily_tokens"), 10));
    let alone = stopped_by("--no-database --daily-calls 3");
    assert_eq!((alone, site.llm.calls()), (json!("daily_calls"), 13));
}

#[test]
fn identical_requests_side_by_side_are_sent_once() {
    let site = Site::with(Llm::answering(|prompt| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        rules::answer(prompt)
    }));
    let server = site.serve("--upstream-concurrency 16");
    let pair = |at| json!({"prompt": "The lamp costs 9 euros. How much is the lamp?", "response": format!("It is 9, take {at}.")});
    server.upload(&Vec::from_iter((0..16).map(pair)));
    server.run("ground", json!({}));
    let distinct =
        std::collections::HashSet::<_>::from_iter(site.llm.requests().iter().map(prompt_of));
    assert_eq!(distinct.len(), site.llm.calls());
}

#[test]
fn an_llm_that_ignores_its_reply_limit_overruns_a_budget_by_one_reply_at_most() {
    const SPENT: usize = 5000;
    let site = Site::with(Llm::start(|_, _| {
        let choice =
            json!({"message": {"role": "assistant", "content": "Noted."}, "finish_reason": "stop"});
        Some(Json(json!({"choices": [choice], "usage": {"total_tokens": SPENT}})).into_response())
    }));
    let server = site.serve("--upstream-concurrency 16 --upstream-reply-tokens 20");
    server.upload(&rules::pairs(&[0], 30));
    server.run("ground", json!({"max_tokens": 4 * SPENT}));
    assert!((1..=5).contains(&site.llm.calls()), "{}", site.llm.calls());
}
