//! Whether the prompt bears a sentence out.

use serde_json::{Value, json};

use crate::support::{Server, Site, column, with};

fn request(document: &str, claim: &str) -> Value {
    let text = format!("The studio is above the bakery. {document} Aprons hang by the door.");
    json!({"prompt": [{"id": "rules", "text": text}, "What should I know?"], "response": claim, "support": true})
}

#[test]
fn a_changed_number_date_name_or_negation_is_contradicted_and_the_original_is_supported() {
    let server = Server::start(&[]);
    for (document, changed) in [
        ("The fee is 14 euros.", "The fee is 40 euros."),
        ("The kiln reaches 1,250 degrees.", "The kiln reaches 1,520 degrees."),
        ("The course has three teachers.", "The course has five teachers."),
        ("The course starts on 3 March 2027.", "The course starts on 3 May 2027."),
        ("The kiln is fired every Tuesday.", "The kiln is fired every Friday."),
        ("The course is taught by Ingrid Moen.", "The course is taught by Pavel Horak."),
        ("The clay comes from Cornwall.", "The clay comes from Bavaria."),
        ("Dogs are not allowed in the yard.", "Dogs are allowed in the yard."),
        ("The deposit is refundable.", "The deposit isn't refundable."),
    ] {
        for model in ["default", "fast"] {
            for (claim, verdict) in [(document, "supported"), (changed, "contradicted")] {
                let mut request = request(document, claim);
                request["model"] = json!(model);
                let support = server.explain(request)["attributions"][0]["support"].take();
                assert_eq!(
                    json!([support["verdict"], support["evidence"][0]]),
                    json!([verdict, 1]),
                    "{model}: {claim}"
                );
                assert_eq!(support["score"].as_f64() > Some(0.5), verdict == "supported");
            }
        }
    }
}

#[test]
fn an_opening_no_denies_nothing_that_follows_it() {
    let server = Server::start(&[]);
    for (claim, verdict) in [
        ("No, hoses are banned in August.", "supported"),
        ("**No** - hoses are banned in August.", "supported"),
        ("No, hoses are not banned in August.", "contradicted"),
        ("No hoses are banned in August.", "contradicted"),
    ] {
        let reply = server.explain(request("Hoses are banned in August.", claim));
        assert_eq!(reply["attributions"][0]["support"]["verdict"], verdict, "{claim}");
    }
}

#[test]
fn compact_json_says_what_spaced_json_says() {
    let server = Server::start(&[]);
    for (known, said, verdict) in [
        (r#""insurance": "no""#, r#""insurance":"no""#, "supported"),
        (r#""insurance":"no""#, r#""insurance": "no""#, "supported"),
        (r#""day of departure": "Monday""#, r#""day of departure":"Friday""#, "contradicted"),
    ] {
        let reply = server.explain(json!({"prompt": [known], "response": [said], "support": true}));
        assert_eq!(reply["attributions"][0]["support"]["verdict"], verdict, "{said}");
    }
}

#[test]
fn an_argument_is_supported_by_its_whole_value_and_an_invented_one_is_listed_with_its_tool() {
    let site = Site::new();
    let server = site.serve("");
    let asked = "Be quick about it. Open my-notes.txt, and then send off the 1,900 that I owe.";
    for (arguments, verdict, evidence) in [
        (json!({"location_on_disk": "my-notes.txt"}), "supported", json!([1])),
        (json!({"deadline": null}), "supported", json!([])),
        (json!({"quantity": 900}), "unsupported", json!([])),
    ] {
        let function = json!({"name": "act", "arguments": arguments.to_string()});
        let messages = json!([
            {"role": "user", "content": asked},
            {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
        ]);
        let reply = server.explain(json!({"messages": messages, "support": true}));
        let support = &reply["attributions"][0]["support"];
        assert_eq!((&support["verdict"], &support["evidence"]), (&json!(verdict), &evidence));
    }
    let listed = server.get("/aggregates/unsupported").json(200);
    assert_eq!(column(&listed["items"], "tool"), json!(["act"]));
}

#[test]
fn the_user_can_contradict_an_argument_and_an_older_record_with_the_same_field_cannot() {
    let server = Server::start(&[]);
    for (role, verdict) in [("user", "contradicted"), ("tool", "unsupported")] {
        let function = json!({"name": "pay", "arguments": r#"{"amount": 250}"#});
        let messages = json!([
            {"role": role, "content": "amount: 200"},
            {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
        ]);
        let reply = server.explain(json!({"messages": messages, "support": true}));
        assert_eq!(reply["attributions"][0]["support"]["verdict"], verdict, "{role}");
    }
}

#[test]
fn an_audit_says_when_earlier_records_keep_it_from_judging() {
    let site = Site::new();
    let server = site.serve("");
    server.upload(&[json!({"prompt": "The fee is 14 euros.", "response": "The fee is 40 euros."})]);
    let note = |spec| server.run("explain", spec)["result"]["note"].to_string();
    assert_eq!(note(json!({})), "null");
    assert!(note(json!({"turns": "all", "support": true})).contains("1 pair(s) were explained"));
    assert_eq!(note(json!({"from": "fast", "support": true})), "null");
    assert!(note(json!({"from": "fast", "support": true})).contains("already explained every"));
}

#[test]
fn a_rewording_is_supported_an_invention_is_not_and_the_aggregate_goes_by_the_verdict() {
    let site = Site::new();
    let server = site.serve("");
    let claims =
        "Sure! You pay a fee of 14 euros. The fee is 40 euros. Puffins nest on cliffs in May.";
    let reply = server.explain(request("The fee is 14 euros.", claims));
    let verdicts = column(&column(&reply["attributions"], "support"), "verdict");
    assert_eq!(verdicts, json!(["not_a_claim", "supported", "contradicted", "unsupported"]));
    server.explain(with(request("The fee is 14 euros.", claims), json!({"support": false})));
    let listed = server.get("/aggregates/unsupported").json(200);
    assert_eq!(column(&listed["items"], "verdict"), json!(["contradicted", "unsupported"]));
    assert_eq!(
        server.get("/explanations?verdict=contradicted").json(200)["items"][0]["id"],
        reply["id"]
    );
    assert_eq!(server.metric(r#"esci_judged_answers_total{verdict="contradicted"}"#), 1.0);
}

/// The verdict on an answer to a user's words and a tool's result.
fn verdict(server: &Server, user: &str, result: &str, answer: &str) -> String {
    let call = json!({"id": "1", "function": {"name": "look_up", "arguments": "{}"}});
    let messages = json!([
        {"role": "user", "content": user},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]);
    let reply =
        server.explain(json!({"messages": messages, "response": [answer], "support": true}));
    reply["attributions"][0]["support"]["verdict"].as_str().unwrap().into()
}

#[test]
fn only_claims_are_judged_by_values_and_never_by_the_users_say_so() {
    let server = Server::start(&[]);
    let (asking, kiln) = ("Tell me about my class.", "The kiln room is closed today.");
    for answer in [
        "Which evening would suit you best?",
        "One moment while I look that up.",
        "I'm afraid I don't know.",
        "Vielen Dank für Ihre Geduld!",
    ] {
        assert_eq!(verdict(&server, asking, kiln, answer), "not_a_claim", "{answer}");
    }
    for (user, result, answer, is_supported) in [
        (asking, r#"{"fee": "61.50", "currency": "EUR"}"#, "The fee is 61.5 euros.", true),
        (asking, "Each bag holds 1.5 kg of clay.", "Each bag holds 1,500 g of clay.", true),
        (asking, "The class starts at 18:30.", "The class starts at 6:30 pm.", true),
        (asking, "Mix in 20 mg of cobalt.", "Mix in 20 g of cobalt.", false),
        (asking, "The fee is 60 pounds.", "The fee is $60.", false),
        (asking, kiln, "I have moved your class to Friday.", false),
        ("I heard that glazes are free for members.", kiln, "Glazes are free for members.", false),
        ("Is the studio open on Sundays?", kiln, "The studio is open on Sundays.", false),
        ("I am left-handed. Which wheel do I use?", kiln, "You are left-handed.", true),
    ] {
        let found = verdict(&server, user, result, answer);
        assert!(found != "not_a_claim", "{answer}");
        assert_eq!(found == "supported", is_supported, "{answer}: {found}");
    }
    let sum = verdict(
        &server,
        asking,
        "Clay costs 12 euros. Firing costs 7 euros.",
        "It costs 19 euros in all.",
    );
    assert_ne!(sum, "contradicted");
}
