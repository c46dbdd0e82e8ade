use std::io::Cursor;

use proptest::prelude::*;
use serde_json::{Value, json};

pub mod formats;
mod sizes;

use super::{
    found::{Found, Source},
    reader::read,
    time,
};

/// Each pair as it is stored, or `[line, message]` for a bad record or a note.
fn found(files: &[&[u8]]) -> Result<Vec<Value>, String> {
    let source =
        |file: &&[u8]| Ok(Source { name: None, reader: Box::new(Cursor::new(file.to_vec())) });
    let mut all = Vec::new();
    let result = read(
        files.iter().map(source),
        super::Limits { unpacked_bytes: 1 << 20, record_bytes: 1 << 16 },
        &mut |place, found| {
            all.push(match found {
                Found::Pair(fields) if fields.contains_key("top_k") => fields.into(),
                Found::Pair(fields) => match crate::data::Pair::read(fields) {
                    Ok((pair, _)) => json!(pair),
                    Err(problem) => json!([place.line, problem.detail]),
                },
                Found::Bad(problem) => json!([place.line, problem.detail]),
                Found::Note(note) => json!([place.line, note]),
            });
            Ok(())
        },
    );
    result.map(|()| all).map_err(|error| error.to_string())
}

fn of(file: impl ToString) -> Vec<Value> {
    found(&[file.to_string().as_bytes()]).unwrap()
}

#[track_caller]
fn assert_says(found: &Value, line: usize, cause: &str) {
    assert!(found[0] == line && found[1].as_str().unwrap().contains(cause), "{found}");
}

fn said(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

fn request(question: &str) -> Value {
    json!({"model": "big", "temperature": 0, "messages": [said("system", "Be brief."), said("user", question)]})
}

fn completion(answer: &str) -> Value {
    json!({"model": "big-0301", "created": 1_740_787_200, "choices": [{"message": said("assistant", answer)}]})
}

#[track_caller]
fn assert_is_chat(pair: &Value, question: &str, answer: &str) {
    assert_eq!(
        (&pair["messages"], &pair["response"]),
        (&request(question)["messages"], &json!(answer)),
        "{pair}"
    );
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_pairs() {
    let clean = "prompt,response\n\"Café, \"\"now\"\"?\nSay; yes\",It’s open.\nWhen?,At 9.\n";
    let expected = [
        json!({"prompt": "Café, \"now\"?\nSay; yes", "response": "It’s open."}),
        json!({"prompt": "When?", "response": "At 9."}),
    ];
    let with = |delimiter: &str| {
        clean
            .replace(",r", &format!("{delimiter}r"))
            .replace(",I", &format!("{delimiter}I"))
            .replace(",A", &format!("{delimiter}A"))
    };
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for file in [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        clean.replace('\n', "\r").into(),
        utf16(&format!("\u{feff}{}", with("\t"))),

        encoding_rs::WINDOWS_1252.encode(&with(";")).0.into_owned(),
        format!("Support log, March\n,\n\n{}\n,\n", clean.replace("When", "\n,\nprompt,response\nWhen")).into(),
        clean.replace("prompt,response", "Question, ANSWER").into(),
        clean.replace("prompt,response", "\"Input\",\"Output\",").into(),
        json!([{"Question": expected[0]["prompt"], "Answer": "It’s open."}, {"input": "When?", "output": "At 9."}]).to_string().into(),
        json!({"data": expected}).to_string().into(),
    ] {
        assert_eq!(found(&[&file]).unwrap(), expected, "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn what_is_ambiguous_is_refused_with_its_line() {
    let refusal = |file: &[u8]| found(&[file]).unwrap_err();
    assert!(
        refusal(b"Log\nquestion,input,answer\na,b,c")
            .starts_with("Line 2: Both `question` and `input`")
    );
    assert!(refusal(b"\nWhen?,At 9.").contains("line 2 is not JSON, and no header row"));
    assert!(refusal(b"p\0r\0").contains("no byte-order mark"));
    assert!(refusal(b"PK\x03\x04...").contains("save it as CSV"));

    let rows =
        of("prompt,response\n\n\"a\nb\",c\nWhen, then?,At 9.\n\"Hi\" there,Hello\n\"Open,x\ny,z\n");
    assert_says(&rows[1], 5, "3 cells, but the header names 2");
    assert_eq!(rows[2]["prompt"], "\"Hi\" there");
    assert_says(&rows[3], 7, "all up to line 8");
}

#[test]
fn other_columns_give_the_system_prompt_documents_time_and_metadata() {
    let rows = of("User,Date,Model,System prompt,Question,Context,Answer\n\
        ann,2025-03-01,big,Be brief.,When?,,At 9.\n\
        bo,01/03/2025,,Be brief. Be kind.,When?,We open at 9.,At 9.\n");
    assert_eq!(
        rows[0],
        json!({
            "messages": [said("system", "Be brief."), said("user", "When?")], "response": "At 9.",
            "llm": "big", "answered_at": "2025-03-01T00:00:00Z", "metadata": {"User": "ann"}
        })
    );
    assert_says(&rows[1], 3, "`Date` is not read");
    assert_eq!(
        rows[2],
        json!({
            "messages": [said("system", "Be brief. Be kind."), {"role": "user", "content": [
                {"type": "document", "title": "1", "source": {"type": "text", "data": "We open at 9."}},
                {"type": "text", "text": "When?"}
            ]}],
            "response": "At 9.", "metadata": {"User": "bo", "Date": "01/03/2025"}
        })
    );
}

#[test]
fn a_request_is_joined_to_its_completion() {
    let (asked, answered) = (request("When?"), completion("At 9."));
    let cell = |value: &Value| value.to_string().replace('"', "\"\"");
    for file in [
        json!({"request": asked, "response": answered}).to_string(),
        json!({"model": "big", "messages": asked["messages"], "completion": answered}).to_string(),
        format!("{asked}\n{answered}"),
        format!("request,response\n\"{}\",\"{}\"", cell(&asked), cell(&answered)),
    ] {
        let [pair] = &of(&file)[..] else { panic!("{file}") };
        assert_is_chat(pair, "When?", "At 9.");
        assert_eq!(pair["llm"], "big");
        assert_eq!(pair["answered_at"], "2025-03-01T00:00:00Z");
    }
    let crossed = of(format!("{asked}\n{asked}\n{answered}\n{answered}"));
    assert_says(&crossed[1], 2, "could answer any of them");
    assert_says(&crossed[2], 4, "no request just before it");
}

#[test]
fn batch_files_are_joined_on_their_ids_in_any_order() {
    let input =
        |id: &str| format!("{}\n", json!({"custom_id": id, "method": "POST", "body": request(id)}));
    let output = |id: &str| {
        format!(
            "{}\n",
            json!({"custom_id": id, "response": {"body": completion(id)}, "error": null})
        )
    };
    let failure = json!({"custom_id": "c", "response": null, "error": {"message": "expired"}});
    let inputs = ["a", "b", "c", "lonely"].map(input).concat();
    let outputs = format!("{}{}{failure}", output("b"), output("a"));
    for files in [[&inputs, &outputs], [&outputs, &inputs]] {
        let all = found(&files.map(|file| file.as_bytes())).unwrap();
        for pair in &all[..2] {
            let id = pair["metadata"]["custom_id"].as_str().unwrap();
            assert_is_chat(pair, id, id);
        }
        assert_says(&all[2], 3, "expired");
        assert_says(&all[3], 4, "No Batch output line");
    }
    let repeated = of([input("a"), input("a"), output("a")].concat());
    [2, 3, 1]
        .iter()
        .zip(&repeated)
        .for_each(|(&line, found)| assert_says(found, line, "used twice"));
}

#[test]
fn hc3_gives_a_pair_for_each_machine_answer() {
    let pairs = of(
        json!({"question": "Why?", "human_answers": ["Dunno."], "chatgpt_answers": ["A.", "B."]}),
    );
    let pair =
        |answer| json!({"prompt": "Why?", "response": answer, "human_responses": ["Dunno."]});
    assert_eq!(pairs, [pair("A."), pair("B.")]);
}

#[test]
fn a_request_to_explain_passes_unchanged() {
    let ours = json!({"prompt": request("When?").to_string(), "response": "A.", "model": "shop", "top_k": 1});
    assert_eq!(of(&ours), [ours]);
}

#[test]
fn times_are_read_only_where_they_are_unambiguous() {
    let expected = "2025-03-01T09:30:00Z".parse().ok();
    for value in [
        json!("2025-03-01T10:30:00+01:00"),
        json!("2025-03-01T09:30:00Z"),
        json!("2025-03-01 09:30"),
        json!(1_740_821_400),
        json!("1740821400000000000"),
    ] {
        assert_eq!(time::parse(&value), expected, "{value}");
    }
    for value in [json!("01/03/2025"), json!("01-03-25"), json!(45717), json!("NaN"), json!(-1e300)]
    {
        assert_eq!(time::parse(&value), None, "{value}");
    }
}

proptest! {
    #[test]
    fn no_table_panics(rows in "[\"a,\\n\\r\u{feff}é\\[{]{0,40}") {
        let file = format!("prompt,response\n{rows}");
        prop_assert!(found(&[file.as_bytes()]).is_ok());
    }
}
