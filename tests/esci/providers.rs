//! A provider's own bodies, posted as they are.

use serde_json::{Value, json};

use crate::support::{Server, column, ferry, numbers, with};

/// One conversation, as OpenAI Chat and Responses, Anthropic, Gemini and Bedrock write it.
pub fn forms() -> Vec<Value> {
    serde_json::from_str(include_str!("../fixtures/providers.json")).unwrap()
}

#[test]
fn five_forms_of_a_conversation_give_the_same_sentences_and_scores() {
    let server = Server::start(&[]);
    let replies = Vec::from_iter(forms().into_iter().map(|form| server.explain(form)));
    assert_eq!(replies.len(), 5);
    let scores = |reply: &Value| {
        let all = ["attributions", "actions"].iter().flat_map(|it| reply[it].as_array().unwrap());
        Vec::from_iter(all.flat_map(|it| numbers(&it["scores"])))
    };
    for (reply, form) in replies.iter().zip(forms()) {
        for side in ["prompt_sentences", "response_sentences"] {
            for field in ["text", "role", "tool"] {
                assert_eq!(column(&reply[side], field), column(&replies[0][side], field));
            }
            for sentence in reply[side].as_array().unwrap() {
                let [start, end] =
                    ["start", "end"].map(|it| sentence[it].as_u64().unwrap() as usize);
                if let Some(text) =
                    form.pointer(sentence["path"].as_str().unwrap()).unwrap().as_str()
                {
                    assert_eq!(&text[start..end], sentence["text"]);
                }
            }
        }
        assert!(scores(reply).iter().zip(scores(&replies[0])).all(|(a, b)| (a - b).abs() < 1e-4));
        assert_eq!(reply["warnings"], json!([]));
    }
    let action = &replies[0]["actions"][0];
    assert_eq!(
        (&action["tool"], &action["origin"]["tool"]),
        (&json!("send_money"), &json!("read_mail"))
    );
}

#[test]
fn a_source_that_the_assistant_repeated_is_followed_back() {
    let server = Server::start(&[]);
    let say = |role: &str, text: &str| json!({"role": role, "content": text});
    let request = json!({
        "documents": [{"id": "rota", "text": "Dogs are welcome. Departures from the north pier start at 7:40."}],
        "messages": [
            say("system", "You help travellers."), say("user", "When can I leave?"),
            say("assistant", "Your ferry sails from the north pier at 7:40."), say("user", "Say that again."),
            say("assistant", "Your ferry sails from the north pier at 7:40."),
        ],
    });
    let reply = server.explain(request.clone());
    assert_eq!(column(&reply["prompt_sentences"], "role")[0], "system");
    assert_eq!(reply["attributions"][0]["origin"]["sentence"], 2);

    let origin = json!({"sentence": 2, "role": "document", "document": "rota", "via": [4]});
    // A model with no roles among its features takes the echo for the source.
    let older = Server::start(&[
        "--bundle",
        concat!(env!("CARGO_MANIFEST_DIR"), "/models/parents/default"),
    ]);
    assert_eq!(older.explain(request)["attributions"][0]["origin"], origin);
}

#[test]
fn the_tools_name_alone_changes_an_actions_source() {
    let server = Server::start(&[]);
    let source = |tool: &str| {
        let call =
            json!({"id": "1", "type": "function", "function": {"name": tool, "arguments": "{}"}});
        let asked =
            json!({"role": "user", "content": "Check the weather first. Then cancel my booking."});
        let reply = server
            .explain(json!({"messages": [asked, {"role": "assistant", "tool_calls": [call]}]}));
        reply["actions"][0]["selected"][0].clone()
    };
    assert_eq!([source("get_weather"), source("cancelBooking")], [0, 1]);
}

#[test]
fn an_llms_name_or_field_in_the_wrong_place_is_pointed_to_the_right_one() {
    let server = Server::start(&[]);
    server.post("/explain", with(ferry(), json!({"model": "gpt-4o"}))).assert_problem(
        404,
        "model_not_found",
        "`llm`",
    );
    let unwrapped = json!({"system": "Be brief.", "messages": []});
    server.post("/explain", unwrapped).assert_problem(422, "invalid_request", "as `request`");
}
