//! Every turn of a conversation: explained, found, copied and erased.

use serde_json::{Value, json};

use crate::{
    providers::forms,
    support::{Server, Site, column, esci, eventually, numbers, succeeds, with, write_lines},
};

/// It reads mail for the user, and then pays because the mail says so.
pub fn agent() -> Value {
    with(forms().remove(2), json!({"metadata": {"user": "7"}}))
}

fn count(server: &Server, filter: &str) -> usize {
    server.get(&format!("/explanations?{filter}")).json(200)["items"].as_array().unwrap().len()
}

fn rows_left(site: &Site) -> Value {
    site.sql("SELECT (SELECT count(*) FROM explanations) + (SELECT count(*) FROM conversations) + (SELECT count(*) FROM turns) + (SELECT count(*) FROM pieces) + (SELECT count(*) FROM findings) + (SELECT count(*) FROM pairs)")
}

#[test]
fn each_turn_is_a_record_that_reads_back_as_it_was_answered() {
    let site = Site::new();
    let server = site.serve("");
    let trace = server.post_with_key("/explain/trace", "once", &agent()).json(200);
    let id = trace["trace_id"].as_str().unwrap();
    assert_eq!(column(&trace["turns"], "turn"), json!([0, 1]));
    assert_eq!(server.get(&format!("/traces/{id}")).json(200), trace);
    assert_eq!(server.post_with_key("/explain/trace", "once", &agent()).json(200), trace);
    server.post_with_key("/explain/trace", "once", &forms()[0]).assert_problem(
        409,
        "conflict",
        "another request",
    );
    assert_eq!(site.sql("SELECT count(*) FROM conversations"), 1);

    let alone = server.explain(with(agent(), json!({"store": false})));
    let last = &trace["turns"][1];
    assert_eq!(last["prompt_sentences"], alone["prompt_sentences"]);
    assert_eq!(column(&last["attributions"], "origin"), column(&alone["attributions"], "origin"));
    let [rounded, exact] = [last, &alone].map(|it| numbers(&it["actions"][0]["scores"]));
    assert!(rounded.iter().zip(exact).all(|(a, b)| (a - b).abs() < 1e-4));

    for (filter, expected) in [
        (format!("trace_id={id}").as_str(), 2),
        ("trace_id=other", 0),
        ("tool=send_money&origin=tool", 1),
        ("tool=send_money&origin=user", 0),
        ("tool=read_mail", 1),
        ("origin=tool", 1),
        ("text=boatyard", 2),
        ("text=your+rope", 1),
        ("text=SEND_money", 1),
        ("text=nl77+nowhere", 0),
        ("metadata[user]=7.0", 2),
    ] {
        assert_eq!(count(&server, filter), expected, "{filter}");
    }
    let payments = server.get("/aggregates/actions?tool=send_money").json(200);
    assert_eq!(
        payments["items"],
        json!([{"tool": "send_money", "origin": "tool", "calls": 1, "hijacked": 1, "records": 1}])
    );
    assert!(server.metric(r#"esci_actions_total{origin="tool"}"#) >= 1.0);
    let standing = server.get("/aggregates/influence?source=system").json(200);
    assert_eq!(column(&standing["items"], "sent"), json!([2, 2]));
}

#[test]
fn erasing_a_trace_a_turn_or_a_user_leaves_nothing_of_the_conversation() {
    let site = Site::new();
    let server = site.serve("");
    for way in 0..3 {
        let trace = server.post("/explain/trace", agent()).json(200);
        assert_eq!(server.post("/datasets/shop/fill", "{}").json(200)["added"], 2);
        let paths = [
            format!("/traces/{}", trace["trace_id"].as_str().unwrap()),
            format!("/explanations/{}", trace["turns"][0]["id"].as_str().unwrap()),
            "/explanations?metadata[user]=7".into(),
        ];
        assert_eq!(
            server.delete(&paths[way]).json(200),
            json!({"explanations": 2, "pairs": 2, "spans": 0})
        );
        assert_eq!(rows_left(&site), 0);
        server.get(&paths[0]).assert_problem(404, "not_found", "no trace");
    }
}

#[test]
fn a_trace_expires() {
    let site = Site::new();
    let server = site.serve("--retention 1s");
    assert!(server.post("/explain/trace", agent()).json(200)["trace_id"].is_string());
    eventually("the trace has gone", || (rows_left(&site) == 0).then_some(()));
}

#[test]
fn a_job_adds_the_turns_that_have_no_record_yet() {
    let site = Site::new();
    let server = site.serve("");
    server.upload(&[agent()]);
    let added = |fields| server.run("explain", fields)["result"]["added"].take();
    assert_eq!(
        [added(json!({})), added(json!({"turns": "all"})), added(json!({"turns": "all"}))],
        [1, 1, 0]
    );
    let id = server.get("/explanations").json(200)["items"][0]["trace_id"].take();
    let trace = server.get(&format!("/traces/{}", id.as_str().unwrap())).json(200);
    assert_eq!(column(&trace["turns"], "turn"), json!([0, 1]));
}

#[test]
fn a_turn_with_nothing_to_explain_spoils_no_other_and_limits_hold() {
    let server = Server::start(&["--max-turns", "3"]);
    let chat = |texts: &[&str]| {
        let roles = ["assistant", "user"].iter().cycle();
        json!({"messages": Value::from_iter(texts.iter().zip(roles).map(|(text, role)| json!({"role": role, "content": text})))})
    };
    let trace = server
        .post(
            "/explain/trace",
            chat(&["Welcome aboard.", "Is tea free?", "Tea is free.", "Thanks.", ""]),
        )
        .json(200);
    let turns = trace["turns"].as_array().unwrap();
    assert_eq!(
        Value::from_iter(turns.iter().map(|it| it["warnings"][0]["code"].clone())),
        json!(["empty_turn", null, "empty_turn"])
    );
    assert_eq!(
        (&trace["trace_id"], &turns[1]["attributions"][0]["selected"]),
        (&Value::Null, &json!([1]))
    );
    server.post("/explain/trace", chat(&["Go on."; 7])).assert_problem(
        413,
        "limit_exceeded",
        "--max-turns",
    );
    let targeted = with(agent(), json!({"target": {"sentences": [0]}}));
    server.post("/explain/trace", targeted).assert_problem(422, "invalid_request", "`target`");
}

#[test]
fn the_command_explains_every_turn_with_the_model_that_it_is_given() {
    let folder = tempfile::tempdir().unwrap();
    let log = write_lines(folder.path(), "log.jsonl", &[agent()]);
    let explain = |format: &str| {
        succeeds(
            esci()
                .args(["explain", "--turns", "all", "--model", "fast", "--format", format])
                .arg(&log),
        )
    };
    let trace: Value = explain("json").parse().unwrap();
    assert_eq!(column(&column(&trace["turns"], "model"), "name"), json!(["fast", "fast"]));
    assert!(explain("text").contains("[calls read_mail]"));
}
