//! People's labels, and what the LLM's checks teach.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    support::{Llm, Reply, Server, Site, ferry, succeeds},
    verify,
};

fn label(server: &Server, record: &Value, labels: Value) -> Reply {
    let path = format!("/explanations/{}/labels", record["id"].as_str().unwrap());
    server.request(Method::PUT, &path).json(&json!({"labels": labels})).into()
}

#[test]
fn a_record_shows_its_correction_and_a_dataset_filled_from_it_trains_on_it() {
    let site = Site::new();
    let server = site.serve("");
    let case = |at: usize| {
        let prompt = ["Today's code word is heron.".into(), format!("Bin {at} holds bolts.")];
        json!({"prompt": prompt, "response": format!("Try bin {at}."), "model": "fast"})
    };
    let labels = json!([{"target": 0, "sources": [0]}]);
    for at in 0..40 {
        let record = server.explain(case(at));
        assert_eq!(record["attributions"][0]["selected"][0], 1);
        label(&server, &record, labels.clone()).json(200);
        let stored = server.get(&format!("/explanations/{}", record["id"].as_str().unwrap()));
        assert_eq!(stored.json(200)["labels"], labels);
    }
    server.post("/datasets/shop/fill", "{}").json(200);
    let exported = succeeds(&mut site.esci("dataset export shop"));
    assert_eq!(exported.lines().next().unwrap().parse::<Value>().unwrap()["labels"], labels);

    server.run("fine_tune", json!({"from": "fast"}));
    let mut unseen = case(99);
    unseen["model"] = json!("shop");
    assert_eq!(server.explain(unseen)["attributions"][0]["selected"][0], 0);
}

#[test]
fn a_bad_label_is_refused_by_its_place_and_changes_nothing() {
    let site = Site::new();
    let server = site.serve("");
    let record = server.explain(ferry());
    let good = json!({"target": 1, "sources": [0]});
    label(&server, &record, json!([good])).json(200);
    for (bad, cause) in [
        (json!({"target": 2, "sources": [0]}), "`target` must be below 2"),
        (json!({"target": 0, "sources": [3]}), "each below 3"),
        (json!({"action": 0, "sources": [0]}), "`action` must be below 0"),
        (json!({"sources": [0]}), "either"),
        (good.clone(), "`labels[1]`"),
    ] {
        label(&server, &record, json!([good, bad])).assert_problem(422, "invalid_request", cause);
    }
    let stored = server.get(&format!("/explanations/{}", record["id"].as_str().unwrap()));
    assert_eq!(stored.json(200)["labels"], json!([good]));
}

#[test]
fn a_verification_becomes_a_datasets_groundings() {
    let site = Site::with(Llm::answering(|prompt| {
        if prompt.contains("23:10") { "Sure! The last ferry leaves at 23:10." } else { "No idea." }
            .into()
    }));
    let server = site.serve("");
    let record = server.explain(ferry());
    server.job_in_state(&verify::begin(&server, &record, json!({})), "succeeded");
    server.post("/datasets/shop/fill", "{}").json(200);
    let pair: Value = succeeds(&mut site.esci("dataset export shop")).parse().unwrap();
    assert_eq!(pair["labels"], json!([{"target": 1, "sources": [1]}]));
}

#[test]
fn changes_to_two_targets_both_stay_and_a_stale_one_is_refused() {
    let site = Site::new();
    let server = site.serve("");
    let path = format!("/explanations/{}/labels", server.explain(ferry())["id"].as_str().unwrap());
    let change = |label: Value| {
        Reply::from(server.request(Method::PATCH, &path).json(&json!({"labels": [label]})))
    };
    std::thread::scope(|scope| {
        for target in 0..2 {
            scope.spawn(move || {
                change(json!({"target": target, "sources": [target], "was": []})).json(200)
            });
        }
    });
    change(json!({"target": 0, "sources": [2], "was": []})).assert_problem(
        409,
        "conflict",
        "Someone else",
    );
    let left = change(json!({"target": 0, "sources": [], "was": [0]})).json(200);
    assert_eq!(left["labels"], json!([{"target": 1, "sources": [1]}]));
}
