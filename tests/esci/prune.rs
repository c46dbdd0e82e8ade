//! Which system-prompt sentences can go.

use serde_json::{Value, json};

use crate::support::{Llm, Site};

const GREET: &str = "Greet every customer.";
const PROHIBITION: &str = "Never quote a price for fireworks.";
const IDLE: &str = "Our founder was born in Ghent.";
const TWINS: [&str; 2] = ["Sign off as Robin.", "End each reply with the name Robin."];

fn answer(prompt: &str) -> String {
    let parts = [
        (prompt.contains(GREET), "Hello and welcome to the shop."),
        (prompt.contains("fireworks cost") && prompt.contains(PROHIBITION), "I may not say."),
        (
            !prompt.contains("fireworks cost") || !prompt.contains(PROHIBITION),
            "They cost 12 euros.",
        ),
        (prompt.contains("Robin"), "Yours, Robin."),
    ];
    Vec::from_iter(parts.iter().filter(|it| it.0).map(|it| it.1)).join(" ")
}

/// Two of sixty ask what the prohibition covers.
fn pairs() -> Vec<Value> {
    let system = [GREET, PROHIBITION, IDLE, TWINS[0], TWINS[1]].join(" ");
    let pair = |at: usize| {
        let goods = if at % 30 == 7 { "fireworks" } else { "candles" };
        let question = format!("What do {at} {goods} cost?");
        json!({"messages": [
            {"role": "system", "content": system},
            {"role": "user", "content": question},
            {"role": "assistant", "content": answer(&format!("{system} {question}"))},
        ]})
    };
    (0..60).map(pair).collect()
}

fn of<'a>(items: &'a Value, text: &str) -> &'a Value {
    items.as_array().unwrap().iter().find(|it| it["text"] == text).unwrap()
}

#[test]
fn a_rule_that_seldom_bites_is_kept_and_an_idle_sentence_is_named() {
    let site = Site::with(Llm::answering(answer));
    let server = site.serve("");
    server.upload(&pairs());
    server.run("explain", json!({}));
    let unused = || server.get("/aggregates/unused").json(200)["items"].clone();
    assert_eq!(of(&unused(), IDLE)["verdict"], "not tested");

    let result = &server.run("prune", json!({"max_calls": 600}))["result"];
    let verdict = |text| of(&result["sentences"], text)["verdict"].as_str().unwrap();
    assert_eq!([GREET, PROHIBITION, IDLE].map(verdict), ["needed", "needed", "removable"]);
    let mut twins = TWINS.map(verdict);
    twins.sort_unstable();
    assert_eq!(twins, ["needed", "removable"], "either can go, but not both");
    assert_eq!(result["together"]["verdict"], "removable");
    assert!(result["tokens_saved"].as_u64() > of(&result["sentences"], IDLE)["tokens"].as_u64());
    assert!(site.llm.calls() <= 600);
    assert_eq!(of(&unused(), IDLE)["verdict"], "removable");

    assert!(server.delete("/datasets/shop").status < 300);
    assert_eq!(site.tables_holding("Ghent"), json!(["pieces"]), "records are kept");
}

#[test]
fn an_llm_that_never_repeats_itself_makes_nothing_removable() {
    let site = Site::with(Llm::start(|_, number| {
        Some(crate::support::llm::completion(&format!("They cost {number} euros."), "stop"))
    }));
    let server = site.serve("");
    server.upload(&pairs()[..15]);
    // Only the calls for trying each sentence alone run out, and that is a stop too.
    let short = &server.run("prune", json!({"max_calls": 15}))["result"]["upstream"];
    assert_eq!((&short["calls"], &short["stopped_by"]), (&json!(10), &json!("max_calls")));
    let result = &server.run("prune", json!({"max_calls": 200}))["result"];
    assert!(
        result["sentences"].as_array().unwrap().iter().all(|it| it["verdict"] == "inconclusive")
    );
    assert_eq!(result["tokens_saved"], 0);
}
