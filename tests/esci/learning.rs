//! Grounding and fine-tuning find causes that no similarity can.

use serde_json::{Value, json};

use crate::support::{
    Server, Site, ferry, json_lines,
    rules::{self, Case},
    succeeds, with,
};

/// How often the model's top sentence for the effect is its cause, on prompts it has never seen.
fn top1(server: &Server, model: &str, rules: &[usize], new_wordings: bool) -> f64 {
    let cases = rules::cases(rules, 100, new_wordings, 1);
    let right = |Case { pair, cause, effect }: &&Case| {
        let reply = server.explain(with(
            pair.clone(),
            json!({"model": model, "target": {"text": effect}, "store": false}),
        ));
        reply["prompt_sentences"]
            [reply["attributions"][0]["selected"][0].as_u64().unwrap() as usize]["text"]
            == *cause
    };
    cases.iter().filter(right).count() as f64 / cases.len() as f64
}

#[test]
fn a_fine_tune_learns_a_rule_and_only_the_gate_activates_it() {
    let (site, rules) = (Site::new(), [0, 3]);
    let server = site.serve("");
    server.upload(&rules::pairs(&rules, 60));
    server.run("ground", json!({"max_calls": 300}));
    let active = || server.explain(ferry())["model"]["name"].take();

    let idle = server
        .run("fine_tune", json!({"activate": true, "settings": {"fine_tune_steps": 0}}))["result"]
        .take();
    assert_eq!((&idle["gate"]["passed"], &idle["activated"]), (&json!(false), &json!(false)));
    let settings = json!({"fine_tune_steps": 120});
    let unasked = server.run("fine_tune", json!({"settings": settings}))["result"].take();
    assert_eq!((&unasked["gate"]["passed"], active()), (&json!(true), json!("default")));
    let (before, after) =
        (top1(&server, "default", &rules, false), top1(&server, "shop", &rules, false));
    assert!(before < 0.5 && after >= 0.9, "from {before} to {after}");

    let asked =
        server.run("fine_tune", json!({"activate": true, "settings": settings}))["result"].take();
    assert_eq!(asked["activated"], true);
    crate::support::eventually("activation", || (active() == "shop").then_some(()));
    assert_eq!(site.llm.calls(), 300);
}

#[test]
fn a_live_fine_tune_grounds_as_it_goes_within_its_budget() {
    let site = Site::new();
    let server = site.serve("");
    server.upload(&rules::pairs(&[1], 60));
    let job =
        server.run("fine_tune", json!({"max_calls": 280, "settings": {"fine_tune_steps": 120}}));
    assert_eq!((&job["result"]["gate"]["passed"], site.llm.calls()), (&json!(true), 280));
    assert!(top1(&server, "shop", &[1], false) >= 0.9);
}

#[test]
fn no_job_trains_on_the_gates_prompts() {
    let site = Site::new();
    let (server, pairs) = (site.serve(""), rules::pairs(&[0], 40));
    server.upload(&pairs);
    // Worked out apart from esci: the top fifth of SHA-256 over the prompt without its white space and commas.
    let for_the_gate = |pair: &&Value| {
        let letters: String =
            pair["prompt"].as_str().unwrap().chars().filter(|c| !" ,".contains(*c)).collect();
        <sha2::Sha256 as sha2::Digest>::digest(letters)[..2] > [0xcc, 0xcc][..]
    };
    let kept_out = pairs.iter().filter(for_the_gate).count();
    server.run("pretrain", json!({"settings": {"max_steps": 1, "validation_share": 0}}));
    assert!(
        kept_out > 0
            && server.get("/models/shop").json(200)["figures"]["training_pairs"] == 40 - kept_out
    );
}

/// The measurement in docs/evaluation.md. ESCI_LABELLED names a folder for `esci eval`.
#[test]
#[ignore = "takes several minutes, and needs labelled files"]
fn at_full_size_each_set_of_rules_is_learned_at_little_cost_elsewhere() {
    let labelled = std::path::absolute(std::env::var("ESCI_LABELLED").unwrap()).unwrap();
    let site = Site::new();
    let server = site.serve("");
    let elsewhere = |model: &str| {
        succeeds(&mut site.esci(&format!("model export {model} {model}")));
        let report: Value = succeeds(
            site.esci(&format!("eval --json --measure labels --model ./{model}")).arg(&labelled),
        )
        .parse()
        .unwrap();
        let mut sections = report["sections"].as_array().unwrap().iter();
        let mean = sections.rfind(|section| section["columns"][0] == "top-1").unwrap();
        mean["rows"][0]["cells"][0]["value"].as_f64().unwrap()
    };
    let (baseline, mut missed) = (elsewhere("default"), Vec::new());
    for (name, rules) in [
        ("weather", &[6][..]),
        ("customers", &[0, 1, 2]),
        ("orders", &[3, 4, 5]),
        ("all", &[0, 1, 2, 3, 4, 5, 6]),
    ] {
        server
            .post(&format!("/datasets/{name}/pairs"), json_lines(&rules::pairs(rules, 200)))
            .json(200);
        server.run("ground", json!({"dataset": name, "max_calls": 1000}));
        let started = std::time::Instant::now();
        server.run("fine_tune", json!({"dataset": name}));
        let (took, labelled) = (started.elapsed(), elsewhere(name));
        let [before, after] = ["default", name]
            .map(|model| [false, true].map(|new| top1(&server, model, rules, new)));
        println!(
            "{name}: {before:?} to {after:?} in {took:.0?}; labelled files {baseline:.3} to {labelled:.3}"
        );
        if after.iter().any(|&top1| top1 < 0.9) || labelled < baseline - 0.02 {
            missed.push(name);
        }
    }
    assert!(missed.is_empty(), "{missed:?}");
}
