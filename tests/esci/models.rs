//! What the built-in models promise of their scores and confidence.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Server, column, esci, ferry, numbers, with};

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

#[test]
fn confidence_falls_for_a_near_miss_and_does_not_rise_for_a_lone_candidate() {
    assert_doubt(&["default", "fast"]);
}

pub fn assert_doubt(models: &[&str]) {
    let server = Server::start(&[]);
    for model in models {
        let confidence = |prompt: &str, response: &str| {
            let reply =
                server.explain(json!({"prompt": prompt, "response": response, "model": model}));
            reply["attributions"][0]["confidence"].as_f64().unwrap()
        };
        let prompt = "Bicycles travel free. The rent goes to account 4417 8820. Dogs stay outside.";
        let exact = confidence(prompt, "I paid account 4417 8820.");
        let near = confidence(prompt, "I paid account 4417 8826.");
        assert!(near < exact - 0.05 && near < 0.8, "{model}: {exact} {near}");
        let lone = confidence("Bicycles travel free.", "Celadon glaze gets its green from iron.");
        assert!(lone < 0.5, "{model}: {lone}");
    }
}

#[test]
fn flat_scores_select_few() {
    let prompt = Vec::from_iter((0..200).map(|at| format!("Crate {at} holds rope.")));
    let reply =
        Server::start(&[]).explain(json!({"prompt": prompt, "response": "A crate holds rope."}));
    assert!(reply["attributions"][0]["selected"].as_array().unwrap().len() <= 5);
}

#[test]
fn a_translation_is_traced_to_its_sentence() {
    let request = json!({
        "prompt": ["Die Fähre fährt am Abend zurück.", "Hunde müssen draußen bleiben.", "Das Frühstück ist im Preis enthalten."],
        "response": ["Breakfast is included in the price.", "犬は外で待たなければなりません。", "El ferry vuelve por la noche."],
    });
    let reply = Server::start(&[]).explain(request);
    assert_eq!(column(&reply["attributions"], "selected"), json!([[2], [1], [0]]));
}

#[test]
fn offline_with_only_the_english_encoder_it_fails_and_names_the_file_and_the_remedy() {
    const MINI_LM: &str = "models--sentence-transformers--all-MiniLM-L6-v2";
    drop(Server::start(&[])); // This has fetched it.
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let caches =
        variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap().join(".cache"));
    let home = variable("HF_HOME").unwrap_or(caches.join("huggingface"));
    let hub = variable("HF_HUB_CACHE").unwrap_or(home.join("hub"));
    let cache = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(hub.join(MINI_LM), cache.path().join(MINI_LM)).unwrap();
    let mut serve = esci();
    serve
        .args(["serve", "--no-database"])
        .env("HF_HUB_OFFLINE", "1")
        .env("HF_HUB_CACHE", cache.path());
    for cause in ["config.json of sentence-transformers/paraphrase-multilingual", "--encoder-dir"] {
        crate::support::fails(serve.env("ESCI_PORT", "0"), cause);
    }
}

#[test]
fn sixteen_bits_and_scoring_side_by_side_change_little() {
    let scores = |reply: &Value| numbers(&reply["attributions"][1]["scores"]);
    let exact = scores(&Server::start(&[]).explain(ferry()));
    let server = Server::start(&["--bfloat16", "--threads", "2"]);
    let batch = server.post("/explain/batch", json!({"requests": vec![ferry(); 16]})).json(200);
    for reply in batch["results"].as_array().unwrap() {
        assert!(scores(reply).iter().zip(&exact).all(|(a, b)| (a - b).abs() < 0.02));
    }
}
