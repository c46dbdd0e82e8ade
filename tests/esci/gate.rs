//! The gate, on models that are known to be better and worse.

use serde_json::{Value, json};

use crate::support::{Site, eventually, ferry, json_lines, rules, with};

/// It is taught by people's labels to blame the prompt's first sentence for everything.
fn mislabelled(pair: Value) -> Value {
    with(pair, json!({"labels": [{"target": 0, "sources": [0]}, {"target": 1, "sources": [0]}]}))
}

#[test]
fn it_passes_a_better_model_and_refuses_a_worse_one_by_labels_that_no_model_chose() {
    let site = Site::new();
    let server = site.serve("--upstream-concurrency 1");
    let pairs = rules::pairs(&[0, 3], 60);
    server.upload(&pairs);
    server.post("/datasets/twin/pairs", json_lines(&pairs)).json(200);
    server.run("ground", json!({}));
    server.run("ground", json!({"dataset": "twin", "from": "fast"}));
    let blind = |dataset: &str| {
        site.sql(&format!(
            "SELECT array_agg(body || removed_spans::text ORDER BY body, removed_spans::text)
            FROM groundings JOIN pairs ON pairs.id = pair_id WHERE is_blind AND dataset = '{dataset}'"
        ))
    };
    assert!(blind("shop") == blind("twin") && blind("shop").is_array());

    let judged = |name: &str, from: &str, steps: usize| {
        let fields = json!({"name": name, "from": from, "activate": true, "settings": {"fine_tune_steps": steps}});
        let result = server.run("fine_tune", fields)["result"].take();
        assert_eq!(result["activated"], result["gate"]["passed"]);
        println!("{name}: {}", result["gate"]);
        result["gate"].clone()
    };
    server
        .post(
            "/datasets/wrong/pairs",
            json_lines(&Vec::from_iter(pairs.into_iter().map(mislabelled))),
        )
        .json(200);
    let rash = json!({"fine_tune_steps": 60, "evidence_learning_rate": 0.01, "anchor_weight": 0});
    server.run("fine_tune", json!({"dataset": "wrong", "settings": rash}));
    let worse = judged("worse", "wrong", 0);
    assert!(
        worse["passed"] == false && worse["reason"].to_string().contains("less often"),
        "{worse}"
    );
    assert_eq!(judged("same", "default", 0)["passed"], false);
    assert_eq!(judged("better", "default", 60)["passed"], true);
    eventually("activation", || {
        (server.explain(ferry())["model"]["name"] == "better").then_some(())
    });
    assert_eq!(judged("untaught", "default", 0)["passed"], false);
}
