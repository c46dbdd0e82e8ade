//! What /explain answers, and the fields that steer it.

use serde_json::{Value, json};

use crate::support::{Server, column, ferry, numbers, with};

fn first(server: &Server, changes: Value) -> Value {
    server.explain(with(ferry(), changes))["attributions"][0].take()
}

#[track_caller]
fn assert_same(a: &Value, b: &Value) {
    let (a, b) = (numbers(a), numbers(b));
    assert!(
        a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| (a - b).abs() < 1e-4),
        "{a:?} and {b:?}"
    );
}

#[test]
fn each_answer_sentence_gets_its_source_and_a_filler_gets_none() {
    let reply = Server::start(&[]).explain(ferry());
    assert_eq!(
        (&reply["id"], &reply["model"]["name"], &reply["warnings"]),
        (&json!(null), &json!("default"), &json!([]))
    );
    assert_eq!(
        reply["response_sentences"][1],
        json!({"index": 1, "text": "The last ferry leaves at 23:10.", "start": 6, "end": 37})
    );
    let attributions = &reply["attributions"];
    assert_eq!(column(attributions, "target"), json!([[0], [1]]));
    assert_eq!(column(attributions, "filler"), json!([true, false]));
    assert_eq!(column(attributions, "selected"), json!([[], [1]]));
    for attribution in attributions.as_array().unwrap() {
        let scores = numbers(&attribution["scores"]);
        assert!(scores.len() == 3 && (scores.iter().sum::<f64>() - 1.0).abs() < 1e-5);
        assert!(attribution.get("energy").is_none());
    }
}

#[test]
fn a_target_is_named_by_index_span_or_quotation() {
    let server = Server::start(&[]);
    let target = |target: Value| first(&server, json!({"target": target}))["target"].take();
    assert_eq!(target(json!({"sentences": [1, 0, 1]})), json!([0, 1]));
    assert_eq!(target(json!({"start": 4, "end": 7})), json!([0, 1]));
    assert_eq!(target(json!({"start": 5, "end": 37})), json!([1]));
    assert_eq!(target(json!({"text": "23:10"})), json!([1]));
    let pears = |offsets| json!({"response": "🍐🍐 Pears. Two left.", "offsets": offsets, "target": {"start": 10, "end": 11}});
    assert_eq!(
        [&first(&server, pears("chars"))["target"], &first(&server, pears("utf16"))["target"]],
        [&json!([1]), &json!([0])]
    );
    assert_eq!(
        first(&server, json!({"response": ["Yes.", "At 23:10."], "target": {"text": "At"}}))["target"],
        json!([1])
    );
}

#[test]
fn a_set_of_sentences_gets_the_source_of_each() {
    let response = "Bicycles travel free of charge. The last ferry leaves at 23:10.";
    let attribution =
        first(&Server::start(&[]), json!({"response": response, "target": {"sentences": [0, 1]}}));
    let mut selected = numbers(&attribution["selected"]);
    selected.sort_by(f64::total_cmp);
    assert_eq!(selected, [0.0, 1.0]);
}

#[test]
fn only_candidates_score_and_the_rest_still_give_context() {
    let server = Server::start(&[]);
    let target = json!({"sentences": [1]});
    let all = numbers(&first(&server, json!({"target": target}))["scores"]);
    let some =
        first(&server, json!({"target": target, "candidates": {"sentences": [0, 2]}, "top_k": 9}));
    // A score is unsquared against the top candidate, which was sentence 1 and no longer is.
    let share = |at: usize| (all[at] / all[1]).powi(2).max(all[at] / all[1] / 2.0);
    let [left, right] =
        [0, 2].map(|at| share(at) / share(0).max(share(2))).map(|it| it.sqrt().min(2.0 * it));
    assert_same(&some["scores"], &json!([left / (left + right), 0, right / (left + right)]));
    assert_eq!(some["selected"], if all[0] >= all[2] { json!([0, 2]) } else { json!([2, 0]) });
}

#[test]
fn top_k_overrides_a_filler_and_min_confidence_overrides_top_k() {
    let server = Server::start(&[]);
    assert_eq!(numbers(&first(&server, json!({"top_k": 2}))["selected"]).len(), 2);
    let doubted =
        first(&server, json!({"response": "Take a coat.", "top_k": 2, "min_confidence": 1}));
    assert_eq!(doubted["selected"], json!([]));
}

#[test]
fn compact_leaves_out_text_and_scores() {
    let server = Server::start(&[]);
    let (full, compact) =
        (server.explain(ferry()), server.explain(with(ferry(), json!({"compact": true}))));
    assert_eq!(compact["prompt_sentences"][0], json!({"index": 0, "start": 0, "end": 21}));
    assert!(compact["attributions"][1].get("scores").is_none());
    assert_same(
        &compact["attributions"][1]["selected_scores"],
        &json!([full["attributions"][1]["scores"][1]]),
    );
}

#[test]
fn the_energy_of_a_selection_is_that_of_a_prompt_of_it_alone() {
    let server = Server::start(&[]);
    let energies = |changes| {
        column(
            &server.explain(with(with(ferry(), json!({"energy": true})), changes))["attributions"],
            "energy",
        )
    };
    let (whole, alone) = (
        energies(json!({})),
        energies(json!({"prompt": "The last ferry leaves pier 4 at 23:10."})),
    );
    assert_same(
        &json!([whole[1]["selected"], whole[0]["remainder"]]),
        &json!([alone[1]["full"], whole[0]["full"]]),
    );
    let [selected, remainder, gap] =
        ["selected", "remainder", "gap"].map(|name| whole[1][name].as_f64().unwrap());
    assert!(gap > 0.0 && (remainder - selected - gap).abs() < 1e-5);
    assert!(whole[0]["selected"].is_f64() && alone[1]["remainder"].is_f64());
}

#[test]
fn a_source_deep_in_a_long_prompt_is_found_and_chunks_change_no_score() {
    let mut prompt: Vec<String> = (0..700).map(|n| format!("Shelf {n} is empty.")).collect();
    prompt[613] = "The spare key hangs behind the blue clock.".into();
    let mut response = vec!["No."; 99];
    response.push("The key is behind the blue clock.");
    let (server, request) = (Server::start(&[]), json!({"prompt": prompt, "response": response}));
    let all = server.explain(request.clone());
    assert_eq!(
        (&all["attributions"][99]["selected"], &all["warnings"]),
        (&json!([613]), &json!([]))
    );
    let alone = server.explain(with(request, json!({"target": {"sentences": [99]}})));
    assert_same(&alone["attributions"][0]["scores"], &all["attributions"][99]["scores"]);
}

#[test]
fn a_batch_keeps_its_order_and_a_bad_item_spoils_no_other() {
    let server = Server::start(&[]);
    let requests = json!([{"prompt": "A."}, ferry(), 7, with(ferry(), json!({"model": "absent"}))]);
    let results =
        server.post("/explain/batch", json!({"requests": requests})).json(200)["results"].take();
    assert_eq!(column(&column(&results, "error"), "status"), json!([422, null, 422, 404]));
    assert_same(
        &results[1]["attributions"][1]["scores"],
        &server.explain(ferry())["attributions"][1]["scores"],
    );
}

#[test]
fn a_model_is_named_with_or_without_its_version() {
    let server = Server::start(&[]);
    let model = server.explain(with(ferry(), json!({"model": "default"})))["model"].take();
    let exact = format!("default@{}", model["version"].as_str().unwrap());
    assert_eq!(server.explain(with(ferry(), json!({"model": exact})))["model"], model);
    let reply = server.post("/explain", with(ferry(), json!({"model": "default@0"})));
    reply.assert_problem(404, "model_not_found", "default@0");
}
