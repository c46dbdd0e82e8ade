//! The items of agents' calls, in each provider's own form. All are model-written.

use serde_json::{Value, json};

use super::{kept, read};
use crate::chat::{Part, Reading};

/// The media and the ciphertext of the cases.
const BASE64: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB";

/// The role, or `call`, then the tool and the text.
fn described(part: &Part) -> Value {
    let role = if part.call().is_some() { Some("call") } else { part.place.role.as_deref() };
    json!([role, part.place.tool, part.text])
}

/// Its warnings' codes, and whether it can be asked again.
fn caveats(reading: &Reading) -> Value {
    let codes = Vec::from_iter(reading.warnings.iter().map(|it| it.code));
    json!([codes, reading.conversation.details.obstacle().is_none()])
}

/// Checks each case of a group as it comes, as a record keeps it, and as a dataset does.
fn check(group: &str) {
    let groups: Value = include_str!("../../../tests/fixtures/agent_items.json").parse().unwrap();
    for case in groups[group].as_array().unwrap() {
        let name = &case["name"];
        let reading = read(&case["body"]);
        let parts = reading.conversation.messages().flat_map(|it| &it.parts);
        assert_eq!(parts.map(described).collect::<Value>(), case["parts"], "{name}");
        let expected = json!([case["warnings"], case["repeatable"]]);
        assert_eq!(caveats(&reading), expected, "{name}");
        for stored in [kept(&case["body"]), Value::from(reading.conversation.to_fields())] {
            assert_eq!(caveats(&read(&stored)), expected, "{name}: {stored}");
            assert!(!stored.to_string().contains(BASE64), "{name}: {stored}");
        }
    }
}

#[test]
fn a_tool_that_the_provider_runs_is_a_call_and_a_result_and_cannot_be_repeated() {
    check("provider_calls");
}

#[test]
fn descriptions_are_found_in_namespaces_lists_and_schemas() {
    check("definitions");
}

#[test]
fn context_that_the_provider_keeps_is_reported_as_missing() {
    check("missing_context");
}

#[test]
fn a_compaction_replaces_what_it_sums_up_or_is_reported_as_missing() {
    check("compaction");
}

#[test]
fn base64_is_skipped_with_a_warning_and_never_stored() {
    check("base64");
}

#[test]
fn an_unknown_item_is_warned_of_and_is_never_prose() {
    check("unknown");
}

#[test]
fn an_answer_that_a_filter_wrote_is_marked() {
    check("filtered");
}

#[test]
fn an_answer_that_a_filter_withheld_is_refused_with_the_reason() {
    let withheld = json!({"finish_reason": "content_filter", "message": {"content": null}});
    for (response, reason) in [
        (json!({"choices": [withheld]}), "content_filter"),
        (json!({"candidates": [{"finishReason": "SAFETY"}]}), "SAFETY"),
        (json!({"promptFeedback": {"blockReason": "BLOCKLIST"}}), "BLOCKLIST"),
    ] {
        let body = json!({"request": {"input": "Is slip 4 free?"}, "response": response});
        let detail = crate::chat::read_fields(body.as_object().unwrap()).err().unwrap().detail;
        assert!(detail.contains("a filter stopped it") && detail.contains(reason), "{detail}");
    }
}

/// The sentences of an assistant's turn and of the user's next, which must be sent again as they came.
fn written(called: &str, answered: &str) -> Value {
    let messages = json!([
        {"role": "user", "content": "Is slip 4 free?"},
        {"role": "assistant", "content": called},
        {"role": "user", "content": answered},
    ]);
    let conversation = read(&kept(&json!({"messages": messages, "response": "No."}))).conversation;
    assert_eq!(conversation.to_llm_request()["messages"], messages);
    let sentences = conversation.prompt_sentences();
    sentences[1..].iter().map(|it| json!([it.place.role, it.place.tool, it.text])).collect()
}

#[test]
fn calls_in_tags_and_in_react_have_results_that_are_the_tools() {
    let call = json!(["assistant", "berths", r#""slip":4"#]);
    let result = json!(["tool", "berths", "Slip 4 is taken."]);
    for (called, answered, expected) in [
        (
            "<tool_call>\n{\"name\": \"berths\", \"arguments\": {\"slip\":4}}\n</tool_call>",
            "<tool_response>\nSlip 4 is taken.\n</tool_response>",
            json!([call, result]),
        ),
        (
            "<tool_call>\n<function=berths>\n{\"slip\":4}\n</function>\n</tool_call>",
            "<tool_response>Slip 4 is taken.</tool_response>",
            json!([call, result]),
        ),
        (
            "Thought: I must look.\nAction: berths\nAction Input: {\"slip\":4}",
            "Observation: Slip 4 is taken.",
            json!([["assistant", null, "Thought: I must look."], call, result]),
        ),
        (
            "Action: berths\nAction Input: {\"slip\":4}\nObservation: Slip 4 is taken.",
            "Go on.",
            json!([call, result, ["user", null, "Go on."]]),
        ),
    ] {
        assert_eq!(written(called, answered), expected, "{called}");
    }
}

#[test]
fn a_call_that_is_only_shown_in_a_code_block_stays_text() {
    let shown = "```\n<tool_call>{\"name\": \"berths\", \"arguments\": {}}</tool_call>\n```";
    let said = "Observation: Slip 4 is taken.";
    assert_eq!(written(shown, said), json!([["assistant", null, shown], ["user", null, said]]));
}

fn asked_again(request: &Value) -> Value {
    let body = kept(&json!({"request": request, "response": "No."}));
    let conversation = read(&body).conversation;
    assert_eq!(conversation.details.obstacle(), None, "{request}");
    let asked = conversation.to_llm_request();
    let stored = read(&Value::from(conversation.to_fields())).conversation;
    assert_eq!(stored.to_llm_request(), asked, "{request}");
    Value::from(asked)
}

#[test]
fn asking_again_keeps_the_tools_the_choice_the_format_and_the_reasoning() {
    let question = "Is slip 4 free?";
    let messages = json!([{"role": "user", "content": question}]);
    let schema = json!({"type": "object"});
    let function = json!({"name": "berths", "parameters": schema});
    let format = json!({"name": "response", "schema": schema, "strict": false});
    let chat = json!({
        "messages": messages,
        "tools": [{"type": "function", "function": function}],
        "tool_choice": {"type": "function", "function": {"name": "berths"}},
        "response_format": {"type": "json_schema", "json_schema": format},
        "reasoning_effort": "high",
        "parallel_tool_calls": false,
    });
    let responses = json!({
        "input": question,
        "tools": [{"type": "function", "name": "berths", "parameters": schema}],
        "tool_choice": {"type": "function", "name": "berths"},
        "text": {"format": {"type": "json_schema", "name": "response", "schema": schema}},
        "reasoning": {"effort": "high"},
        "parallel_tool_calls": false,
    });
    let anthropic = json!({
        "messages": messages,
        "tools": [{"name": "berths", "input_schema": schema}],
        "tool_choice": {"type": "tool", "name": "berths", "disable_parallel_tool_use": true},
        "output_config": {"effort": "high", "format": {"type": "json_schema", "schema": schema}},
    });
    for request in [&chat, &responses, &anthropic] {
        assert_eq!(asked_again(request), chat, "{request}");
    }

    let gemini = json!({
        "contents": [{"role": "user", "parts": [{"text": question}]}],
        "tools": [{"functionDeclarations": [function]}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["berths"]}},
        "generationConfig": {"responseSchema": schema, "thinkingConfig": {"thinkingLevel": "HIGH"}},
    });
    let mut expected = chat.clone();
    expected.as_object_mut().unwrap().remove("parallel_tool_calls");
    assert_eq!(asked_again(&gemini), expected);
}

#[test]
fn a_long_id_is_shortened_alike_in_its_call_and_its_result() {
    let ids = ["a".repeat(40), format!("{}1", "a".repeat(40)), format!("{}2", "a".repeat(40))];
    let mut input = vec![json!({"role": "user", "content": "Is slip 4 free?"})];
    for id in &ids {
        input.extend([
            json!({"type": "function_call", "call_id": id, "name": "berths", "arguments": "{}"}),
            json!({"type": "function_call_output", "call_id": id, "output": "Slip 4 is taken."}),
        ]);
    }
    let asked = asked_again(&json!({"input": input}));
    let sent = [1_usize, 3, 5].map(|at| {
        let id = asked["messages"][at]["tool_calls"][0]["id"].as_str().unwrap();
        assert_eq!(asked["messages"][at + 1]["tool_call_id"], id);
        assert!(id.len() <= 40, "{id}");
        id.to_owned()
    });
    assert_eq!(sent[0], ids[0]);
    assert!(sent[0] != sent[1] && sent[1] != sent[2], "{sent:?}");
}
