//! The audit record: storing, finding, erasing and expiring.

use serde_json::{Value, json};

use crate::support::{Server, Site, column, eventually, ferry, rules, with};

fn path(reply: &Value) -> String {
    format!("/explanations/{}", reply["id"].as_str().unwrap())
}

#[test]
fn a_record_holds_the_request_and_the_full_reply_and_no_llm_is_asked() {
    let site = Site::new();
    let server = site.serve("");
    let request = with(
        ferry(),
        json!({"response": "At 23:10.\0 '); --", "compact": true, "llm": "a\0", "metadata": {"k\0": "v\0"}}),
    );
    let record = server.get(&path(&server.explain(request.clone()))).json(200);
    assert_eq!((&record["request"], &record["metadata"]), (&request, &request["metadata"]));

    let unstored = server.explain(with(request, json!({"compact": false, "store": false})));
    assert_eq!((&unstored["id"], &unstored["warnings"]), (&json!(null), &json!([])));
    assert_eq!(
        (&record["attributions"], &record["model"]),
        (&unstored["attributions"], &unstored["model"])
    );
    let batch = server
        .post(
            "/explain/batch",
            json!({"requests": [ferry(), with(ferry(), json!({"energy": true}))]}),
        )
        .json(200);
    server.get(&path(&batch["results"][1])).json(200);
    assert_eq!((site.sql("SELECT count(*) FROM explanations"), site.llm.calls()), (json!(3), 0));
}

#[test]
fn records_are_filtered_and_paged_newest_first() {
    let site = Site::new();
    let server = site.serve("");
    let changes = [
        json!({"metadata": {"user": "ann", "app": "web"}, "llm": "small"}),
        json!({"metadata": {"user": "bo"}, "prompt": "It is 100% full.\nIt is 100% full."}),
        json!({"metadata": {"user": "ann"}, "prompt": "Zoë sails at ten."}),
    ];
    let replies = changes.map(|changes| server.explain(with(ferry(), changes)));
    let ids = replies.each_ref().map(|reply| reply["id"].clone());
    // Only the first has the sentence's source.
    let doubt = replies[0]["attributions"][1]["confidence"].as_f64().unwrap() - 0.01;
    let second = server.get(&path(&json!({"id": ids[1]}))).json(200)["created_at"].take();
    let second = second.as_str().unwrap();
    for (query, expected) in [
        ("model=default", vec![2, 1, 0]),
        ("model=default@0", vec![]),
        ("metadata[user]=ann", vec![2, 0]),
        ("metadata[user]=ann&metadata[app]=web", vec![0]),
        ("llm=small", vec![0]),
        ("text=ZOË", vec![2]),
        ("text=%25", vec![1]),
        (&format!("max_confidence={doubt}&metadata[user]=ann"), vec![2]),
        (&format!("max_confidence={doubt}"), vec![2, 1]),
        (&format!("since={second}"), vec![2, 1]),
        (&format!("until={second}"), vec![0]),
    ] {
        let found = column(&server.get(&format!("/explanations?{query}")).json(200)["items"], "id");
        assert_eq!(
            found,
            Value::from_iter(expected.iter().map(|&at: &usize| ids[at].clone())),
            "{query}"
        );
    }
    let first = server.get("/explanations?limit=2").json(200);
    let last = server
        .get(&format!("/explanations?limit=1&cursor={}", first["next"].as_str().unwrap()))
        .json(200);
    assert_eq!((column(&last["items"], "id"), &last["next"]), (json!([ids[0]]), &json!(null)));
    for (query, mentions) in
        [("user=ann", "`user`"), ("limit=0", "`limit`"), ("since=May", "`since`")]
    {
        server.get(&format!("/explanations?{query}")).assert_problem(
            422,
            "invalid_request",
            mentions,
        );
    }
}

#[test]
fn metadata_finds_the_same_records_whether_few_or_many_have_it() {
    let site = Site::new();
    let server = site.serve("");
    site.execute(
        "INSERT INTO explanations
            (id, answered_at, model_name, model_version, metadata, sentences, prompt_digest, excerpt)
        SELECT lpad(to_hex(n), 32, '0')::uuid, now(), 'default', '0', jsonb_build_object(
            'Team_ID', (n % 2)::text || CASE WHEN n % 3 = 0 THEN '.0' ELSE '' END,
            'floor', ((n + 1) % 2)::text, 'user', (n % 100)::text), '', '', n::text
        FROM generate_series(1, 1200) n",
    );
    let listed = |query: &str| {
        let mut numbers = Vec::new();
        let mut cursor = String::new();
        loop {
            let page = server.get(&format!("/explanations?limit=250&{query}{cursor}")).json(200);
            let items = page["items"].as_array().unwrap();
            numbers.extend(items.iter().map(|it| it["excerpt"].as_str().unwrap().to_string()));
            let Some(next) = page["next"].as_str() else { return numbers };
            cursor = format!("&cursor={next}");
        }
    };
    let every = |step: usize, from: usize| {
        Vec::from_iter((from..1201).step_by(step).rev().map(|number| number.to_string()))
    };
    // The even ones have that value too, under another key.
    assert_eq!(listed("metadata[teamid]=1"), every(2, 1));
    assert_eq!(listed("metadata[team-id]=0&metadata[FLOOR]=1"), every(2, 2));
    assert_eq!(listed("metadata[team_id]=1&metadata[user]=7"), every(100, 7));
    assert!(listed("metadata[team_id]=0&metadata[user]=7").is_empty());
    assert!(listed("metadata[team_id]=1&llm=other").is_empty());

    let erased = server.delete("/explanations?metadata[team_id]=1&metadata[user]=7").json(200);
    assert_eq!((&erased["explanations"], listed("metadata[user]=7")), (&json!(12), vec![]));
}

#[test]
fn a_retry_with_its_key_gets_the_first_result() {
    let site = Site::new();
    let server = site.serve("");
    for (route, body) in
        [("/explain", ferry()), ("/explain/batch", json!({"requests": [ferry(), ferry()]}))]
    {
        let send = || server.post_with_key(route, route, &body).json(200);
        let replies = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(send)).map(|thread| thread.join().unwrap())
        });
        assert!(replies.iter().all(|reply| *reply == replies[0]));
    }
    assert_eq!(site.sql("SELECT count(*) FROM explanations"), 3);
    let other = with(ferry(), json!({"top_k": 1}));
    server.post_with_key("/explain", "/explain", &other).assert_problem(
        409,
        "conflict",
        "Idempotency-Key",
    );
}

#[test]
fn erasure_reaches_every_copy_even_after_the_record_has_expired() {
    let site = Site::with(crate::support::Llm::answering(|prompt| format!("You said: {prompt}")));
    let server = site.serve("");
    let request = |user: &str| json!({"prompt": format!("I am {user}. Where is my parcel?"), "response": "On its way.", "metadata": {"user": user}});
    let [quincy, ..] = ["Quincy", "Xavier", "Yolanda"].map(|user| server.explain(request(user)));
    assert_eq!(server.post("/datasets/shop/fill", "{}").json(200)["added"], 3);
    server
        .post("/datasets/copy/pairs", with(request("Quincy"), json!({"metadata": null})))
        .json(200);
    server.run("collect", json!({}));
    server.run("ground", json!({}));
    assert_eq!(
        site.tables_holding("Quincy"),
        json!(["cached_replies", "explanations", "groundings", "pair_sources", "pairs", "pieces"])
    );

    assert_eq!(
        server.delete(&path(&quincy)).json(200),
        json!({"explanations": 1, "pairs": 3, "spans": 0})
    );
    server.get(&path(&quincy)).assert_problem(404, "not_found", "erased");
    site.sql("DELETE FROM explanations WHERE metadata ->> 'user' = 'Xavier' RETURNING id");
    assert_eq!(
        server.delete("/explanations?metadata[user]=Xavier").json(200),
        json!({"explanations": 0, "pairs": 2, "spans": 0})
    );
    assert_eq!(
        [site.tables_holding("Quincy"), site.tables_holding("Xavier")],
        [json!([]), json!([])]
    );
    assert_eq!(site.tables_holding("Yolanda").as_array().unwrap().len(), 6);

    server.delete("/explanations").assert_problem(422, "invalid_request", "metadata[user]");
    server.delete("/explanations?metadata[user]=Yolanda&llm=x").assert_problem(
        422,
        "invalid_request",
        "`llm`",
    );
}

#[test]
fn records_expire_only_once_a_retention_is_set() {
    let site = Site::new();
    let server = site.serve("");
    let [old, recent] = [31, 29].map(|days| {
        let reply = server.explain(rules::pairs(&[0], 1).remove(0));
        let id = reply["id"].as_str().unwrap();
        site.sql(&format!("UPDATE explanations SET created_at = now() - interval '{days} days' WHERE id = '{id}' RETURNING id"));
        path(&reply)
    });
    // Both chores begin at the start, and this one's end can be seen.
    site.execute("INSERT INTO span_links VALUES ('', NULL, '', '{}', '{}', now())");
    let _restarted = site.serve("");
    eventually("upkeep", || (site.sql("SELECT count(*) FROM span_links") == 0).then_some(()));
    server.explain(ferry());
    server.get(&old).json(200);
    let _expiring = site.serve("--retention 30d");
    eventually("expiry", || (server.get(&old).status == 404).then_some(()));
    server.get(&recent).json(200);
}

#[test]
fn a_server_that_stores_nothing_says_so_only_when_asked_to_store() {
    let site = Site::new();
    for server in [site.serve("--no-store"), Server::start(&[])] {
        assert_eq!(server.explain(ferry())["warnings"], json!([]));
        let asked = server.explain(with(ferry(), json!({"store": true})));
        assert_eq!(
            (&asked["id"], column(&asked["warnings"], "code")),
            (&json!(null), json!(["not_stored"]))
        );
    }
    Server::start(&[]).get("/jobs").assert_problem(503, "no_database", "--no-database");
}
