//! `esci eval` and the `eval` job.

use std::{collections::HashSet, fs};

use axum::{http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use crate::support::{
    Llm, Site, esci, fails, json_lines,
    llm::{completion, prompt_of},
    numbers, succeeds, with, write_lines,
};

/// Each prompt's second sentence is the one that its answer repeats.
const PROMPTS: [[&str; 3]; 3] = [
    ["Bicycles travel free.", "The last ferry leaves at 23:10.", "How late can I get back?"],
    ["Aprons hang by the door.", "The kiln reaches 1,200 degrees.", "How hot does it get?"],
    ["Dogs must stay outside.", "A pot of tea costs 2 euros.", "What do I pay?"],
];
const ASKING: &str = "eval pairs.jsonl --judge all-MiniLM-L6-v2 --replies replies.jsonl";

fn pairs() -> Vec<Value> {
    PROMPTS
        .iter()
        .map(|prompt| json!({"prompt": prompt, "response": ["Sure!", prompt[1]]}))
        .collect()
}

/// As an oracle, `contrary` names the first sentence, `mute` gives no scores, and others are right.
fn answer(body: &Value) -> String {
    let prompt = prompt_of(body);
    match body["model"].as_str().unwrap() {
        "mute" => "The second, I think.".into(),
        "contrary" => "[1, 0, 0]".into(),
        _ if prompt.contains("Target: ") => "Here: [0.1, 0.7, 0.2]".into(),
        _ if prompt.contains("Grade how") => "[0, 5]".into(),
        _ if prompt.contains("distractor") => "[2, 2, 1]".into(),
        _ => (PROMPTS.iter().find(|it| prompt.contains(it[1])))
            .map_or("Sure! Nobody knows.".into(), |it| it[1].into()),
    }
}

fn site() -> Site {
    let site = Site::with(Llm::start(|body, _| Some(completion(&answer(body), "stop"))));
    write_lines(site.folder(), "pairs.jsonl", &pairs());
    site
}

fn report(site: &Site, arguments: &str) -> Value {
    succeeds(&mut site.esci(&format!("{arguments} --json"))).parse().unwrap()
}

#[track_caller]
fn section<'a>(report: &'a Value, title: &str) -> &'a Value {
    let found = report["sections"].as_array().unwrap().iter().find(|it| it["title"] == title);
    found.unwrap_or_else(|| panic!("no section {title:?} in {report}"))
}

#[track_caller]
fn cell<'a>(section: &'a Value, label: &str, column: &str) -> &'a Value {
    let at = section["columns"].as_array().unwrap().iter().position(|it| it == column);
    let row = section["rows"].as_array().unwrap().iter().find(|row| row["label"] == label);
    let found = row.zip(at).map(|(row, at)| &row["cells"][at]);
    found.unwrap_or_else(|| panic!("no {label:?} under {column:?} in {section}"))
}

#[track_caller]
fn value(section: &Value, label: &str, column: &str) -> f64 {
    cell(section, label, column)["value"].as_f64().unwrap()
}

#[test]
fn labelled_sets_leave_the_question_out_and_use_the_confidence_that_explain_gives() {
    let site = site();
    let request = json!({
        "prompt": ["Bicycles travel free.", "", "Tea costs 2 euros.", "Is tea 2 euros?"],
        "response": ["Is tea 2 euros?"]
    });
    let pair = |source| {
        with(
            request.clone(),
            json!({"question_index": 3, "labels": [{"target": 0, "sources": [source]}]}),
        )
    };
    write_lines(site.folder(), "cafe.jsonl", &[pair(2), pair(2), pair(2), pair(0)]);
    write_lines(site.folder(), "bar.jsonl", &[pair(0)]);
    let bundle = concat!(env!("CARGO_MANIFEST_DIR"), "/models/default");
    std::os::unix::fs::symlink(bundle, site.folder().join("copy")).unwrap();
    let report =
        report(&site, "eval cafe.jsonl bar.jsonl --measure labels --model default --model copy");

    let cafe = section(&report, "Labels: cafe");
    assert_eq!(["default", "copy", "bm25", "cosine"].map(|it| value(cafe, it, "top-1")), [0.75; 4]);
    assert_eq!(
        cell(cafe, "default minus copy", "nDCG"),
        &json!({"value": 0.0, "low": 0.0, "high": 0.0})
    );
    assert_eq!(value(section(&report, "Labels: mean of all sets"), "default", "top-1"), 0.375);

    let request = with(request.clone(), json!({"candidates": {"sentences": [0, 2]}}));
    write_lines(site.folder(), "request.json", &[request]);
    let explained: Value = succeeds(&mut site.esci("explain request.json")).parse().unwrap();
    let confidence = explained["attributions"][0]["confidence"].as_f64().unwrap();
    for (set, top1) in [("cafe", 0.75), ("bar", 0.0), ("all sets", 0.6)] {
        let error = value(section(&report, "Calibration"), set, "default");
        assert!((error - (confidence - top1).abs()).abs() < 1e-4, "{set}: {error}");
    }

    write_lines(site.folder(), "cafe.jsonl", &[pair(2), pair(4)]);
    fails(&mut site.esci("eval cafe.jsonl"), "line 2: In `labels[0]`, `sources` must be below 4");
    fails(&mut site.esci("eval bar.jsonl --model missing"), "neither a built-in model nor");
    fails(&mut site.esci("eval pairs.jsonl --measure labels"), "There is nothing to measure");
    fails(&mut site.esci("eval pairs.jsonl --measure faithfulness"), "--max-calls");
}

#[test]
fn without_a_limit_on_calls_no_llm_is_asked_and_the_page_keeps_names_as_text() {
    let site = site();
    let label = json!({"labels": [{"target": 1, "sources": [1]}]});
    let labelled = Vec::from_iter(pairs().into_iter().map(|pair| with(pair, label.clone())));
    write_lines(site.folder(), "<script>.jsonl", &labelled);
    let report = report(&site, "eval <script>.jsonl --html page.html");
    assert_eq!(value(section(&report, "Unrelated prompts"), "<script>", "cosine"), 1.0);
    let energy = section(&report, "Energy model");
    assert_eq!(value(energy, "counterfactual accuracy, labels", "default"), 1.0);
    assert_eq!(value(energy, "R1E by chance", "default"), 0.5);
    assert_eq!((&energy["counts"]["pairs with a question"], site.llm.calls()), (&json!(3), 0));

    let page = fs::read_to_string(site.folder().join("page.html")).unwrap();
    assert!(page.contains("Labels: &lt;script&gt;") && !page.contains("<script"));
    assert!(!page.contains("://") && !page.contains("NaN"));
    assert_eq!(page.matches("<svg").count(), report["sections"].as_array().unwrap().len());
    let table = succeeds(&mut site.esci("eval <script>.jsonl --measure labels"));
    assert!(
        table.contains("(pairs: 3; targets: 3)") && table.contains("1.000 [1.000, 1.000]"),
        "{table}"
    );
}

#[test]
fn every_method_shares_one_cache_of_replies_so_that_a_rerun_is_free() {
    let site = site();
    let command = format!("{ASKING} --oracle wise --oracle contrary --oracle mute --max-calls");
    let first = report(&site, &format!("{command} 200"));
    // For each pair: 7 masks, 3 oracles on 2 targets, grades and a triplet. And the empty prompt.
    let requests = site.llm.requests();
    assert_eq!((requests.len(), &first["upstream"]["calls"]), (46, &json!(46)));
    assert_eq!(HashSet::<&Value>::from_iter(&requests).len(), 46);
    let masked =
        json!([{"role": "user", "content": "Bicycles travel free.\nHow late can I get back?"}]);
    assert!(requests.iter().any(|body| body["messages"] == masked));
    assert!(requests.iter().all(|body| body["temperature"] == 0.0));

    let faithfulness = section(&first, "Faithfulness");
    let gap = value(faithfulness, "LIME", "gap");
    assert!((value(faithfulness, "LIME", "sufficiency") - 1.0).abs() < 1e-4 && gap > 0.7, "{gap}");
    assert!((1.0 - value(faithfulness, "LIME", "comprehensiveness") - gap).abs() < 1e-4);
    assert_eq!(value(faithfulness, "contrary, asked", "gap"), -gap);
    assert!(cell(faithfulness, "mute, asked", "gap").is_null());
    assert_eq!(faithfulness["counts"]["unparseable from mute"], 6);
    let cost = section(&first, "Faithfulness: cost");
    assert_eq!(value(cost, "default", "share of LIME's gap"), 1.0);
    let calls = ["default", "wise, asked", "LIME"].map(|it| value(cost, it, "LLM calls a prompt"));
    assert_eq!((calls, value(cost, "LIME", "break-even prompts")), ([0.0, 2.0, 8.0], 125.0));
    let fillers = section(&first, "Faithfulness: fillers");
    let returns = ["with only the selection", "without the selection"];
    assert_eq!(returns.map(|column| value(fillers, "wise, asked", column)), [0.0, 1.0]);

    let soft = section(&first, "Plausibility: soft top-1, all targets");
    assert_eq!(["default", "contrary"].map(|row| value(soft, row, "wise")), [1.0, 0.0]);
    assert!((value(soft, "chance", "wise") - 2.0 / 3.0).abs() < 1e-9);
    assert_eq!(soft["counts"]["unparseable from mute"], 3);
    let energy = section(&first, "Energy model");
    assert_eq!(value(energy, "counterfactual accuracy, oracle", "default"), 1.0);
    let [precision, error] = ["soft precision@1", "R1E"].map(|row| value(energy, row, "default"));
    assert!((precision + error - 1.0).abs() < 1e-9);

    let again = report(&site, &format!("{command} 0"));
    assert_eq!((section(&again, "Faithfulness"), site.llm.calls()), (faithfulness, 46));
}

#[test]
fn the_limit_on_calls_is_hard_and_the_rest_can_be_answered_elsewhere() {
    let site = site();
    let command = format!("{ASKING} --measure faithfulness --unanswered open.jsonl --max-calls");
    let partial = report(&site, &format!("{command} 13"));
    let counts = &section(&partial, "Faithfulness")["counts"];
    assert_eq!(numbers(&json!([counts["pairs"], counts["pairs lacking a reply"]])), [1.0, 2.0]);
    assert_eq!((site.llm.calls(), &partial["upstream"]["stopped_by"]), (13, &json!("max_calls")));

    let read = |name| fs::read_to_string(site.folder().join(name)).unwrap();
    let entry = |request: Value| json!({"reply": {"outcome": "whole", "text": answer(&request)}, "request": request});
    let entries =
        Vec::from_iter(read("open.jsonl").lines().map(|line| entry(line.parse().unwrap())));
    fs::write(site.folder().join("replies.jsonl"), read("replies.jsonl") + &json_lines(&entries))
        .unwrap();
    let whole = report(&site, &format!("{command} 0 --top-k 2"));
    let faithfulness = section(&whole, "Faithfulness");
    assert_eq!((&faithfulness["counts"]["pairs"], site.llm.calls()), (&json!(3), 13));
    assert!((value(faithfulness, "random", "share selected") - 2.0 / 3.0).abs() < 1e-6);
    assert_eq!(read("open.jsonl"), "");
}

#[test]
fn an_llm_that_refuses_the_key_ends_the_run_and_says_so() {
    let site = Site::with(Llm::start(|_, _| Some(StatusCode::UNAUTHORIZED.into_response())));
    write_lines(site.folder(), "pairs.jsonl", &pairs());
    fails(&mut site.esci(&format!("{ASKING} --max-calls 100")), "Check OPENAI_API_KEY");
    assert!(site.llm.calls() <= 2);
}

#[test]
fn a_job_measures_a_stored_dataset_within_its_budget() {
    let site = site();
    let server = site.serve("");
    let drop = json!({"drop": [[0, 0, 0], [0, 3, 1]]});
    server.upload(&Vec::from_iter(pairs().into_iter().map(|pair| with(pair, drop.clone()))));
    let free = server.run("eval", json!({"against": ["default"]}));
    let labels = section(&free["result"], "Labels: shop");
    assert_eq!((value(labels, "bm25", "top-1"), site.llm.calls()), (1.0, 0));
    assert_eq!(labels["rows"][0], labels["rows"][1]);

    let evaluation = json!({"measures": ["faithfulness"], "judge": "all-MiniLM-L6-v2"});
    let partial = server.run("eval", json!({"max_calls": 13, "evaluation": evaluation}));
    assert_eq!(section(&partial["result"], "Faithfulness")["counts"]["pairs"], 1);
    assert_eq!(site.llm.calls(), 13);
    let start =
        "job start eval shop --measure faithfulness --judge all-MiniLM-L6-v2 --max-calls 99";
    let whole: Value =
        succeeds(&mut site.esci(&format!("{start} --html page.html"))).parse().unwrap();
    assert_eq!(section(&whole, "Faithfulness")["counts"]["pairs"], 3);
    assert_eq!((site.llm.calls(), &whole["upstream"]["calls"]), (28, &json!(15)));
    assert!(fs::read_to_string(site.folder().join("page.html")).unwrap().contains("<svg"));

    for (kind, cause) in [("eval", "`max_calls`"), ("ground", "`evaluation` does not apply")] {
        let job = json!({"kind": kind, "dataset": "shop", "evaluation": evaluation});
        server.post("/jobs", job).assert_problem(422, "invalid_request", cause);
    }
}

#[test]
fn without_labels_models_are_compared_by_their_picks_and_their_confidence() {
    let site = site();
    // Only `default` reads Spanish, and `fast` goes by the shared words.
    let prompt =
        ["The children swim in the sea every morning.", "Los Angeles has a marina called El Mar."];
    let foreign = json!({"prompt": prompt, "response": "Los niños nadan en el mar cada mañana."});
    write_lines(site.folder(), "mixed.jsonl", &[pairs(), vec![foreign]].concat());
    let report = report(&site, "eval mixed.jsonl --measure agreement --model default --model fast");
    let found = section(&report, "Agreement");
    assert_eq!(["default", "fast"].map(|it| value(found, it, "same top source")), [1.0, 0.75]);
    assert!(value(found, "default", "mean confidence") > value(found, "fast", "mean confidence"));
    fails(&mut site.esci("eval mixed.jsonl --measure agreement"), "needs two models");
}

/// The pairs and their labels are model-written, and no model has been trained on them. Each floor
/// is less than one target below what the model does today.
#[test]
fn the_built_in_models_get_no_worse() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/known_sources.jsonl");
    let floors = [("default", 0.99, 0.85, 0.29), ("fast", 0.87, 0.75, 0.34)];
    let models = floors.map(|it| it.0).join(" --model ");
    let report = report(&site(), &format!("eval {file} --measure labels --model {models}"));
    let labels = section(&report, "Labels: known_sources");
    for (model, top1, precision, error) in floors {
        assert!(value(labels, model, "top-1") >= top1, "{model}: {labels}");
        assert!(value(labels, model, "precision") >= precision, "{model}: {labels}");
        assert!(value(section(&report, "Calibration"), "known_sources", model) <= error, "{model}");
    }
}

#[test]
fn span_labels_are_reported_by_kind() {
    let folder = tempfile::tempdir().unwrap();
    let line = |kind: &str, source: [usize; 2]| {
        let label = json!({"target": "The last ferry leaves at 23:10.", "target_start": 6, "sources": [{"start": source[0], "end": source[1]}]});
        json!({"request": crate::support::ferry(), "kind": kind, "labels": [label]})
    };
    let file = write_lines(
        folder.path(),
        "spans.jsonl",
        &[line("ferry", [22, 60]), line("bicycle", [0, 21])],
    );
    let report = succeeds(esci().args(["eval", "--measure", "labels"]).arg(file));
    let top1 = |kind: &str| {
        let after = report.split_once(kind).unwrap().1;
        after
            .split_whitespace()
            .find(|word| word.contains('.') && word.parse::<f64>().is_ok())
            .unwrap()
            .to_owned()
    };
    assert_eq!(["ferry", "bicycle"].map(top1), ["1.000", "0.000"], "{report}");
}
