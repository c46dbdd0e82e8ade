//! Inspect's logs: a whole log, or one sample from an `.eval` archive.

use serde_json::{Value, json};

use super::{Notes, Records, chat, items};

pub fn read(record: &Value, notes: &mut Notes) -> Option<Records> {
    let is_a_sample = |it: &Value| it.get("epoch").is_some() && it["messages"].is_array();
    let samples = match record["eval"].is_object() && record["samples"].is_array() {
        true => Vec::from_iter(items(&record["samples"])),
        false => vec![Some(record).filter(|it| is_a_sample(it))?],
    };
    let one = |sample: &Value| {
        let mut messages = sample["messages"].clone();
        resolve(&mut messages, &sample["attachments"], &mut 0);
        let model = [&sample["output"]["model"], &record["eval"]["model"]]
            .into_iter()
            .find(|it| it.is_string());
        let about = json!({
            "llm": model, "timestamp": sample.get("completed_at").unwrap_or(&record["eval"]["created"]),
            "task": record["eval"]["task"], "sample": sample["id"], "epoch": sample["epoch"],
        });
        chat(items(&messages).cloned().collect(), about, notes)
    };
    Some(Box::new(Vec::from_iter(samples.into_iter().filter_map(one)).into_iter()))
}

/// Long texts are kept apart, and named by their hash. One may be named any number of times.
fn resolve(value: &mut Value, attachments: &Value, bytes: &mut usize) {
    const MOST_BYTES: usize = 32 << 20;
    match value {
        Value::Array(all) => all.iter_mut().for_each(|it| resolve(it, attachments, bytes)),
        Value::Object(all) => all.values_mut().for_each(|it| resolve(it, attachments, bytes)),
        Value::String(text) if *bytes < MOST_BYTES => {
            let hash = text.strip_prefix("attachment://");
            if let Some(whole) = hash.and_then(|it| attachments[it].as_str()) {
                *bytes += whole.len();
                *text = whole.into();
            }
        }
        _ => {}
    }
}
