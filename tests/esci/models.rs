//! What the built-in models promise of their scores and confidence.

use serde_json::{Value, json};

use crate::support::{Server, ferry, numbers, with};

#[test]
fn scores_are_the_same_cold_cached_and_among_other_requests() {
    let (cached, cold) = (Server::start(&[]), Server::start(&["--sentence-cache-bytes", "0"]));
    let other = json!({"prompt": "A kiln takes a whole day to cool, however small its load. Why wait?", "response": "It cools."});
    for model in ["default", "fast"] {
        let request = with(ferry(), json!({"model": model}));
        let scores = |reply: &Value| numbers(&reply["attributions"][1]["scores"]);
        let alone = cold.explain(request.clone());
        assert_eq!(
            (&alone["model"]["name"], &alone["attributions"][1]["selected"]),
            (&json!(model), &json!([1]))
        );
        let batch = cold
            .post("/explain/batch", json!({"requests": [other, other, request, other]}))
            .json(200);
        for reply in [
            &batch["results"][2],
            &cached.explain(request.clone()),
            &cached.explain(request.clone()),
        ] {
            assert!(scores(reply).iter().zip(scores(&alone)).all(|(a, b)| (a - b).abs() < 1e-4));
        }
    }
    let looked_up =
        |outcome| cached.metric(&format!(r#"esci_sentence_cache_total{{outcome="{outcome}"}}"#));
    assert_eq!(["hit", "miss"].map(looked_up), [10.0, 10.0]);
}

#[test]
fn confidence_falls_when_the_source_is_no_candidate_or_not_in_the_prompt() {
    let server = Server::start(&[]);
    for model in ["default", "fast"] {
        let confidence = |changes| {
            let reply = server.explain(with(with(ferry(), json!({"model": model})), changes));
            reply["attributions"][1]["confidence"].as_f64().unwrap()
        };
        let present = confidence(json!({}));
        let left_out = confidence(json!({"candidates": {"sentences": [0]}}));
        let unrelated =
            confidence(json!({"prompt": "Stoneware needs a hot kiln. Which glaze is green?"}));
        let invented = confidence(
            json!({"response": "The last ferry leaves at 23:10. Celadon glaze gets its green from iron."}),
        );
        assert!(invented < 0.3, "{model}: {invented}");
        assert!(
            present > 0.8 && left_out < 0.3 && unrelated < 0.3,
            "{model}: {present} {left_out} {unrelated}"
        );
    }
}

#[test]
fn a_filler_in_a_set_names_no_source_of_its_own() {
    let reply = Server::start(&[]).explain(with(ferry(), json!({"target": {"sentences": [0, 1]}})));
    assert_eq!(reply["attributions"][0]["selected"], json!([1]));
}
