//! Each user's data is their own: counted once, and erased without anyone else's.

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{
    otlp::{self, TRACE, of_resource, span},
    support::{Server, Site, ferry, json_lines, succeeds, with},
};

fn records(server: &Server, filter: &str) -> Vec<Value> {
    let export = server.get(&format!("/explanations/export?{filter}")).text;
    export.lines().map(|line| line.parse().unwrap()).collect()
}

fn counted(server: &Server, filter: &str) -> Value {
    server.get(&format!("/aggregates/influence?{filter}")).json(200)["records"].take()
}

#[test]
fn twelve_users_with_one_exchange_are_twelve_however_often_the_log_is_imported() {
    let site = Site::new();
    let server = site.serve("");
    let log = json_lines(&Vec::from_iter((0..12).map(|user| with(ferry(), json!({"user": user})))));
    let audit = |dataset: &str| {
        let added =
            server.post(&format!("/datasets/{dataset}/pairs"), &log).json(200)["added"].take();
        let job =
            server.run("explain", json!({"dataset": dataset, "from": "fast", "turns": "all"}));
        [added, job["result"]["added"].clone(), counted(&server, "")]
    };
    assert_eq!(audit("shop"), [12, 12, 12]);
    assert_eq!(records(&server, "metadata[user]=11").len(), 1);
    assert_eq!(audit("shop"), [0, 0, 12]);
    server.delete("/datasets/shop").json(200);
    assert_eq!(audit("shop"), [12, 0, 12]);
    assert_eq!(audit("again"), [12, 12, 12]);
    assert_eq!([counted(&server, "dataset=shop"), counted(&server, "dataset=again")], [12, 12]);
}

#[test]
fn erasing_one_of_several_users_with_the_same_text_takes_all_of_theirs_and_nothing_else() {
    const USERS: [&str; 5] = ["quincy", "xavier", "yolanda", "zebedee", "wilhelmina"];
    let site = Site::new();
    let server = site.serve("");
    let random = &mut ChaCha8Rng::seed_from_u64(19);
    for number in 0..60 {
        let user = *USERS.choose(random).unwrap();
        let asked = match random.random_range(0..4) {
            0 => format!("I am {user}. Where is my parcel?"),
            shared => format!("Bin {shared} is full. Which bin is full?"),
        };
        let answer = *["That one.", "The full one."].choose(random).unwrap();
        let messages = json!([{"role": "user", "content": asked}]);
        let request = json!({"messages": messages, "response": answer, "metadata": {"user": user}, "model": "fast"});
        let attributes = [
            ("user.id", user),
            ("gen_ai.prompt.0.content", &asked),
            ("gen_ai.completion.0.content", answer),
        ];
        match random.random_range(0..6) {
            0 => server.post("/explain", request),
            1 => server.post("/explain/trace", request),
            2 => server.post(
                "/explain",
                json!({"request": {"messages": messages, "user": user}, "response": answer}),
            ),
            3 => otlp::export(&server, [span(number, &attributes)]),
            4 => server.post("/datasets/shop/pairs", request),
            _ => server.post("/datasets/gone/pairs", request),
        }
        .json(200);
    }
    otlp::drained(&site);
    server.run("explain", json!({"dataset": "gone", "from": "fast"}));
    server.delete("/datasets/gone").json(200);
    server.post("/datasets/shop/fill", "{}").json(200);
    server.run("collect", json!({}));
    server.run("ground", json!({"from": "fast"}));
    server.run("explain", json!({"from": "fast"}));

    let held = || {
        let pairs = succeeds(&mut site.esci("dataset export shop"));
        let pairs = pairs.lines().map(|line| line.parse().unwrap());
        Vec::from_iter(records(&server, "").into_iter().chain(pairs))
    };
    let mut expected = held();
    for user in USERS {
        let before = expected.len();
        expected.retain(|it| it["metadata"]["user"] != user);
        assert!(expected.len() < before && site.tables_holding(user) != json!([]));
        server.delete(&format!("/explanations?metadata[user]={user}")).json(200);
        assert_eq!((site.tables_holding(user), held()), (json!([]), expected.clone()), "{user}");
    }
    assert_eq!(site.tables_holding("full"), json!([]));
}

#[test]
fn erasing_one_record_leaves_another_with_its_text_and_that_ones_copy() {
    let site = Site::new();
    let server = site.serve("");
    let [first, second] = [(); 2].map(|()| server.explain(ferry())["id"].take());
    assert_eq!(server.post("/datasets/shop/fill", "{}").json(200)["added"], 2);
    assert_eq!(server.post("/datasets/shop/fill", "{}").json(200)["added"], 0);
    let erased = server.delete(&format!("/explanations/{}", first.as_str().unwrap())).json(200);
    assert_eq!(erased, json!({"explanations": 1, "pairs": 1, "spans": 0}));
    assert_eq!(records(&server, "")[0]["id"], second);
    assert_eq!(server.get("/datasets/shop").json(200)["pairs"], 1);
}

#[test]
fn a_user_in_a_providers_body_is_found_whichever_way_it_came() {
    let site = Site::new();
    let server = site.serve("");
    for named in [json!({"user": "7"}), json!({"metadata": {"user_id": "7"}})] {
        let request = with(
            json!({"model": "big", "messages": [{"role": "user", "content": "Is pier 4 open?"}]}),
            named,
        );
        let body = json!({"request": request, "response": "It is."});
        server.explain(body.clone());
        server.post("/explain/trace", &body).json(200);
        server.upload(&[
            body.clone(),
            with(body, json!({"metadata": {"team": "a"}})),
            with(request, json!({"response": "No."})),
        ]);
        let erased = server.delete("/explanations?metadata[user]=7").json(200);
        assert_eq!(erased, json!({"explanations": 2, "pairs": 3, "spans": 0}));
        assert_eq!(site.tables_holding("pier 4"), json!([]));
    }
}

/// A call, the step above it, and the run above that, which alone names the user.
fn run(number: usize, user: &str) -> [Value; 3] {
    let said =
        [("gen_ai.prompt.0.content", "Is pier 4 open?"), ("gen_ai.completion.0.content", "It is.")];
    let labels = [
        ("user.id", user),
        ("session.id", "s1"),
        ("traceloop.association.properties.prompt_version", "3"),
    ];
    let [call, step, root] = [0, 1, 2].map(|at| 3 * number + at);
    let below = |span: Value, parent: usize| {
        with(span, json!({"parentSpanId": format!("{:016x}", parent + 1)}))
    };
    [below(span(call, &said), step), below(span(step, &[]), root), span(root, &labels)]
}

#[test]
fn a_call_gets_the_labels_of_its_ancestors_in_whatever_order_they_come() {
    let site = Site::new();
    let server = site.serve("");
    let orders: [&[&[usize]]; 5] = [
        &[&[0, 1, 2]],
        &[&[0], &[1], &[2]],
        &[&[2], &[1], &[0]],
        &[&[0, 2], &[1]],
        &[&[2], &[0], &[1]],
    ];
    for (number, exports) in orders.into_iter().enumerate() {
        let spans = run(number, &format!("u{number}"));
        for export in exports {
            otlp::export(&server, export.iter().map(|&at| spans[at].clone())).json(200);
            otlp::drained(&site);
        }
        let found =
            records(&server, &format!("metadata[user]=u{number}&metadata[prompt_version]=3"));
        assert!(
            found.len() == 1 && found[0]["metadata"]["session_id"] == "s1",
            "{exports:?}: {found:?}"
        );
    }
    let [call, ..] = run(9, "");
    otlp::export_as(&server, "", &of_resource(&[("user.id", "u9")], [call])).json(200);
    otlp::drained(&site);
    assert_eq!(records(&server, "metadata[user]=u9").len(), 1);

    server.upload(&run(0, "filed").map(|span| of_resource(&[], [span])));
    assert_eq!(server.delete("/explanations?metadata[user]=filed").json(200)["pairs"], 1);
}

#[test]
fn what_is_sent_again_after_its_erasure_does_not_come_back() {
    let site = Site::new();
    let server = site.serve("");
    let request = with(ferry(), json!({"metadata": {"user": "zebedee"}}));
    let send = || {
        otlp::export(&server, run(1, "zebedee")).json(200);
        ["/explain", "/explain/trace"]
            .map(|it| server.post_with_key(it, "once", &request).json(200))
    };
    send();
    otlp::drained(&site);
    otlp::hold_back(&site, &server);
    assert_eq!(server.delete("/explanations?metadata[user]=zebedee").json(200)["explanations"], 3);
    assert_eq!(server.delete(&format!("/traces/{TRACE}")).json(200)["spans"], 3);

    let [single, trace] = send();
    otlp::hold_back(&site, &server);
    assert_eq!(
        [&single["warnings"][0]["code"], &trace["turns"][0]["warnings"][0]["code"]],
        ["not_stored"; 2]
    );
    assert_eq!(
        ["zebedee", "pier 4", "opens at five"].map(|it| site.tables_holding(it)),
        [json!([]), json!([]), json!([])]
    );
}
