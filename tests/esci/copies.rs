//! What `from_audit` copies out of the audit record, and for how long.

use serde_json::{Value, json};

use crate::support::{Server, Site, eventually, llm::prompt_of};

fn pair(number: usize) -> Value {
    json!({"prompt": [format!("Bin {number} is full."), "Which?"], "response": "That one."})
}

fn record(server: &Server, numbers: std::ops::Range<usize>) {
    for numbers in Vec::from_iter(numbers).chunks(60) {
        let fast = |&number: &usize| crate::support::with(pair(number), json!({"model": "fast"}));
        let requests = Vec::from_iter(numbers.iter().map(fast));
        server.post("/explain/batch", json!({"requests": requests})).json(200);
    }
}

fn pairs(server: &Server) -> Value {
    server.get("/datasets/shop").json(200)["pairs"].take()
}

#[test]
fn each_run_copies_only_the_newest_records_that_are_new() {
    let site = Site::new();
    let server = site.serve("--upstream-concurrency 1");
    record(&server, 0..1020);
    record(&server, 1020..1021);
    let run = || {
        server.run("ground", json!({"from_audit": true, "max_calls": 1, "from": "fast"}))["result"]
            .take()
    };
    assert_eq!((&run()["copied"], pairs(&server)), (&json!(1000), json!(1000)));
    assert_eq!(site.sql("SELECT count(*) FROM pairs WHERE body LIKE '%Bin 1020 %'"), 1);
    record(&server, 2000..2001);
    assert_eq!((&run()["copied"], pairs(&server)), (&json!(1), json!(1001)));
}

#[test]
fn a_copy_expires_with_its_record_and_an_upload_of_the_same_text_stays() {
    let site = Site::new();
    let server = site.serve("");
    server.upload(&[pair(0)]);
    record(&server, 0..3);
    server.run("ground", json!({"from_audit": true}));
    server.upload(&[pair(1)]);
    assert_eq!(pairs(&server), 5);
    let _forgetful = site.serve("--no-worker --retention 1s");
    eventually("expiry", || (site.sql("SELECT count(*) FROM pieces") == 0).then_some(()));
    assert_eq!(site.sql("SELECT count(*) FROM explanations"), 0);
    assert_eq!((pairs(&server), site.tables_holding("Bin 2")), (json!(2), json!([])));
}

#[test]
fn only_live_traffic_is_sent_to_the_llm() {
    let site = Site::new();
    let server = site.serve("");
    for (dataset, number) in [("kept", 1), ("deleted", 2)] {
        server.post(&format!("/datasets/{dataset}/pairs"), pair(number)).json(200);
        server.run("explain", json!({"dataset": dataset}));
    }
    site.execute("INSERT INTO corrections SELECT id, '[]' FROM explanations");
    // As an earlier release's `from_audit` left them.
    server.post("/datasets/shop/fill", json!({"dataset": "kept"})).json(200);
    site.execute("UPDATE pairs SET recorded_at = now() WHERE dataset = 'shop'");
    server.delete("/datasets/deleted").json(200);
    record(&server, 3..4);
    assert_eq!(server.run("ground", json!({"from_audit": true}))["result"]["copied"], 1);
    server.run("collect", json!({}));
    let asked = String::from_iter(site.llm.requests().iter().map(prompt_of));
    assert_eq!(["Bin 1", "Bin 2", "Bin 3"].map(|it| asked.contains(it)), [false, false, true]);
}
