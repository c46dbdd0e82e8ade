//! POST /explain/recognise.

use serde_json::json;

use crate::support::Server;

#[test]
fn a_logs_line_or_two_bodies_in_a_row_become_a_request() {
    let server = Server::start(&[]);
    let request =
        json!({"model": "gpt-4o", "messages": [{"role": "user", "content": "Tea is 2 euros."}]});
    let reply =
        json!({"choices": [{"message": {"role": "assistant", "content": "It is 2 euros."}}]});
    let line = json!({
        "question": "Tea is 2 euros.", "answer": "It is 2 euros.", "model": "gpt-4o", "date": "2025-03-01"
    });
    for (text, pairs) in [(format!("{request:#}\n{reply:#}"), 1), (format!("{line}\n{line}"), 2)] {
        let found = server.post("/explain/recognise", text).json(200);
        assert_eq!(
            json!([found["pairs"], found["has_answer"], found["llm"], found["notes"]]),
            json!([pairs, true, "gpt-4o", []])
        );
        assert_eq!(
            server.explain(found["request"].clone())["response_sentences"][0]["text"],
            "It is 2 euros."
        );
    }
    assert_eq!(server.post("/explain/recognise", &request).json(200)["has_answer"], false);
    server.post("/explain/recognise", format!("{line}\n[1,\n 2 3]")).assert_problem(
        400,
        "malformed_json",
        "line 3 column 4",
    );
    assert_eq!(server.post("/explain/recognise", "").status, 422);
}
