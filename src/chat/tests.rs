//! One agent's conversation, in each provider's own form. It is model-written.

use serde_json::{Value, json};

mod items;

use super::body::{Reading, drop_unread, read_fields};

pub fn bodies() -> [Value; 5] {
    serde_json::from_str(include_str!("../../tests/fixtures/providers.json")).unwrap()
}

fn read(body: &Value) -> Reading {
    read_fields(body.as_object().unwrap()).unwrap()
}

/// What is stored of a body, which must read the same.
fn kept(body: &Value) -> Value {
    let mut fields = body.as_object().unwrap().clone();
    drop_unread(&mut fields).unwrap();
    let kept = Value::from(fields);
    let whole = |it: Reading| format!("{:?}", (it.conversation, it.llm, it.warnings));
    assert_eq!(whole(read(&kept)), whole(read(body)));
    kept
}

/// Each part's role, tool, document and text.
fn parts(body: &Value) -> Value {
    let conversation = read(&kept(body)).conversation;
    let parts = conversation.messages().flat_map(|message| &message.parts);
    parts.map(|it| json!([it.place.role, it.place.tool, it.place.document, it.text])).collect()
}

fn anthropic(asked: Value, answered: Value) -> Value {
    json!({"request": {"messages": [{"role": "user", "content": asked}]}, "response": {"content": answered}})
}

#[test]
fn every_providers_form_is_asked_again_with_its_tools_and_settings() {
    let [openai, others @ ..] = bodies();
    let asked = |body: &Value| Value::from(read(body).conversation.to_llm_request());
    let expected = asked(&openai);
    assert_eq!(
        [&expected["tools"], &expected["tool_choice"]],
        [&openai["request"]["tools"], &json!("required")]
    );
    for body in others {
        let mut request = asked(&body);
        let call = &mut request["messages"][2]["tool_calls"][0];
        if let Some(extra) = call.as_object_mut().unwrap().remove("extra_content") {
            assert_eq!(extra, json!({"google": {"thought_signature": "c2ln"}}));
            let id = std::mem::replace(&mut call["id"], json!("c1"));
            assert_eq!(
                request["messages"][3],
                json!({"role": "tool", "name": "read_mail", "tool_call_id": id, "content": expected["messages"][3]["content"]})
            );
            request["messages"][3] = expected["messages"][3].clone();
        }
        assert_eq!(request, expected, "{body}");
        assert!(read(&body).warnings.is_empty() && read(&body).llm.is_some(), "{body}");
        let stored = Value::from(read(&body).conversation.to_fields());
        assert_eq!(parts(&stored), parts(&body));
    }
}

#[test]
fn a_schema_for_the_answer_becomes_openais_response_format() {
    let schema = json!({"type": "object"});
    for mut request in [
        json!({"text": {"format": {"type": "json_schema", "name": "response", "schema": schema}}}),
        json!({"output_config": {"format": {"type": "json_schema", "schema": schema}}}),
        json!({"generationConfig": {"responseSchema": {"type": "OBJECT"}}}),
    ] {
        request["input"] = json!("Hi.");
        let settings = read(&json!({"request": request})).conversation.settings;
        assert_eq!(
            settings["response_format"]["json_schema"],
            json!({"name": "response", "schema": schema, "strict": false})
        );
    }
}

#[test]
fn each_providers_attached_text_is_a_document() {
    let encoded = "TG93IHRpZGUu";
    for part in [
        json!({"type": "document", "title": "tides", "source": {"type": "text", "data": "Low tide."}}),
        json!({"type": "document", "title": "tides", "source": {"type": "content", "content": [{"type": "text", "text": "Low tide."}]}}),
        json!({"type": "search_result", "source": "tides", "content": [{"type": "text", "text": "Low tide."}]}),
        json!({"type": "input_file", "filename": "tides", "file_data": format!("data:text/plain;base64,{encoded}")}),
        json!({"inlineData": {"mimeType": "text/plain", "displayName": "tides", "data": encoded}}),
        json!({"document": {"name": "tides", "format": "txt", "source": {"bytes": encoded}}}),
        json!({"document": {"name": "tides", "source": {"text": "Low tide."}}}),
    ] {
        assert_eq!(
            parts(&anthropic(json!([part]), json!("Go.")))[0],
            json!(["user", null, "tides", "Low tide."]),
            "{part}"
        );
    }
}

#[test]
fn what_is_not_read_is_warned_of_by_its_path() {
    let pdf = json!({"type": "document", "source": {"type": "base64", "data": "JVBE"}});
    let mut body = anthropic(
        json!([pdf, {"type": "text", "text": "Sum up."}, {"type": "hologram"}]),
        json!("No."),
    );
    body["request"]["tools"] = json!([{"googleSearch": {}}]);
    body["request"]["previous_response_id"] = json!("r1");
    let warnings = read(&body).warnings;
    let skipped = &warnings[0].message;
    assert!(skipped.contains("3 part(s)") && skipped.ends_with("/request/messages/0/content/0."));
    assert_eq!(warnings[1].code, crate::warning::WarningCode::ContextMissing);
    let kept = kept(&body)["request"].take();
    let content =
        json!([{"type": "document"}, {"type": "text", "text": "Sum up."}, {"type": "hologram"}]);
    assert_eq!(
        [&kept["previous_response_id"], &kept["messages"][0]["content"], &kept["tools"]],
        [&json!(""), &content, &json!([{"type": null}])]
    );
}

#[test]
fn what_is_kept_of_each_providers_body_reads_as_the_body_does() {
    bodies().iter().for_each(|body| drop(kept(body)));
}

#[test]
fn the_user_and_the_senders_labels_are_found_wherever_a_provider_has_them() {
    for (mut request, expected) in [
        (
            json!({"user": "7", "metadata": {"prompt_version": 3}}),
            json!({"prompt_version": "3", "user": "7"}),
        ),
        (
            json!({"safety_identifier": "7", "conversation": {"id": "c"}}),
            json!({"conversation_id": "c", "user": "7"}),
        ),
        (json!({"metadata": {"user_id": "7"}}), json!({"user": "7", "user_id": "7"})),
        (
            json!({"requestMetadata": {"user": "7"}, "session_id": "s"}),
            json!({"session_id": "s", "user": "7"}),
        ),
        (json!({"config": {"labels": {"team": "a"}}}), json!({"team": "a"})),
    ] {
        request["input"] = json!("Hi.");
        assert_eq!(json!(read(&json!({"request": request})).labels), expected);
    }
}

#[test]
fn a_tool_that_the_provider_ran_is_a_turn_before_the_answer() {
    let answered = json!([
        {"type": "mcp_tool_use", "id": "1", "name": "tides", "input": {"port": "Leith"}},
        {"type": "mcp_tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "Low."}]},
        {"type": "text", "text": "Stay in."},
    ]);
    let output = json!([
        {"type": "mcp_call", "id": "1", "name": "tides", "arguments": "{\"port\": \"Leith\"}", "output": "Low."},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Stay in."}]},
    ]);
    let expected = json!([
        ["user", null, null, "Sail?"],
        ["assistant", "tides", null, "{\"port\": \"Leith\"}"],
        ["tool", "tides", null, "Low."],
        ["assistant", null, null, "Stay in."]
    ]);
    for body in [
        anthropic(json!("Sail?"), answered),
        json!({"request": {"input": "Sail?"}, "response": {"output": output}}),
    ] {
        assert_eq!(parts(&body), expected);
        assert_eq!(read(&body).conversation.answer.unwrap().parts.len(), 1);
    }
}
