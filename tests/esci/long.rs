//! Conversations that run for many turns.

use serde_json::{Value, json};

use crate::support::{Server, Site, column, numbers, with};

const TURNS: usize = 30;

fn fact(turn: usize, line: usize) -> String {
    format!("Crate {turn}x{line} holds {} coils of rope.", turn * 31 + line)
}

/// Each turn looks at twenty crates, and the answer tells of one.
fn conversation(user: &str, turns: usize) -> Value {
    let mut messages =
        vec![json!({"role": "system", "content": "You keep the stock of a boatyard. ".repeat(8)})];
    for turn in 0..turns {
        let facts = Vec::from_iter((0..20).map(|line| fact(turn, line))).join(" ");
        messages
            .push(json!({"role": "user", "content": format!("{user} has counted again. {facts}")}));
        messages.push(json!({"role": "assistant", "content": fact(turn / 2, 7)}));
    }
    json!({"messages": messages, "metadata": {"user": user}})
}

#[test]
fn each_message_is_stored_once_and_goes_with_the_last_record_that_holds_it() {
    let site = Site::new();
    let server = site.serve("");
    let replies =
        Vec::from_iter((1..=TURNS).map(|turns| server.explain(conversation("Ann", turns))));
    let other = server.explain(conversation("Bo", 2));
    let holding = |text: &str| {
        site.sql(&format!("SELECT count(*) FROM pieces WHERE strpos(json, '{text}') > 0"))
    };
    // Once in a request, and once as sentences.
    assert_eq!([holding(&fact(5, 3)), holding("boatyard")], [2, 2]);
    let stored = |reply: &Value| {
        server.get(&format!("/explanations/{}", reply["id"].as_str().unwrap())).json(200)
    };
    let (last, record) = (&replies[TURNS - 1], stored(&replies[TURNS - 1]));
    assert_eq!(record["request"]["messages"], conversation("Ann", TURNS)["messages"]);
    assert_eq!(with(record.clone(), last.clone()), record);

    let scores = numbers(&last["attributions"][0]["scores"]);
    assert!(scores.len() > 600 && scores.iter().filter(|it| **it > 0.0).count() <= 32);
    assert!((scores.iter().sum::<f64>() - 1.0).abs() < 1e-5);
    let origin = last["attributions"][0]["origin"]["sentence"].as_u64().unwrap() as usize;
    assert_eq!(last["prompt_sentences"][origin]["text"], fact(14, 7));
    let standing = server.get("/aggregates/influence?source=system").json(200);
    assert_eq!(column(&standing["items"], "sent"), json!([TURNS + 1]));
    let found = server.get("/explanations?text=crate+20x3+holds").json(200);
    assert_eq!(found["items"].as_array().unwrap().len(), TURNS - 20);

    assert_eq!(server.delete("/explanations?metadata[user]=Ann").json(200)["explanations"], TURNS);
    assert_eq!([site.tables_holding("Ann"), site.tables_holding("5x3")], [json!([]), json!([])]);
    assert_eq!(stored(&other)["prompt_sentences"], other["prompt_sentences"]);

    a_trace_is_read_in_pages_without_repeats(&server);
}

fn a_trace_is_read_in_pages_without_repeats(server: &Server) {
    let request = with(conversation("Cy", 5), json!({"repeat_prompt": false}));
    let short = server.post("/explain/trace", request).json(200);
    let get = |query: &str| {
        server.get(&format!("/traces/{}?{query}", short["trace_id"].as_str().unwrap())).json(200)
    };
    assert_eq!(get("repeat_prompt=false"), short);
    let mut prompt = Vec::new();
    for (turn, whole) in
        short["turns"].as_array().unwrap().iter().zip(get("")["turns"].as_array().unwrap())
    {
        prompt.extend(turn["prompt_sentences"].as_array().unwrap().clone());
        assert_eq!(&with(turn.clone(), json!({"prompt_sentences": prompt})), whole);
    }
    let first = get("limit=3&compact=true");
    let second = get(&format!("limit=3&cursor={}", first["next"].as_str().unwrap()));
    assert_eq!(
        [column(&first["turns"], "turn"), column(&second["turns"], "turn")],
        [json!([0, 1, 2]), json!([3, 4])]
    );
    assert!(second["next"].is_null() && first["turns"][0]["attributions"][0]["scores"].is_null());

    let nothing = json!({"prompt": "When do you shut?", "response": "We shut at six.", "candidates": {"documents": []}, "support": true});
    let attribution = server.explain(nothing)["attributions"][0].take();
    assert_eq!(
        json!([
            attribution["selected"],
            attribution["confidence"],
            attribution["support"]["verdict"]
        ]),
        json!([[], 0.0, "unsupported"])
    );
}
