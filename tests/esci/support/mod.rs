pub mod llm;
mod process;
pub mod rules;
mod server;
mod site;

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub use llm::Llm;
pub use process::{Process, esci, fails, succeeds};
use serde_json::Value;
pub use server::{Reply, Server};
pub use site::Site;

/// Polls until `check` gives a value. The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(600);
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

pub fn json_lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

pub fn write_lines(folder: &Path, name: &str, values: &[Value]) -> PathBuf {
    std::fs::write(folder.join(name), json_lines(values)).unwrap();
    folder.join(name)
}

/// One field of each element of an array.
pub fn column(array: &Value, field: &str) -> Value {
    array.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

pub fn numbers(array: &Value) -> Vec<f64> {
    array.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

/// `base` with the fields of `changes` set.
pub fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

/// Three prompt sentences. The answer's second comes from the prompt's second.
pub fn ferry() -> Value {
    serde_json::json!({
        "prompt": "Bicycles travel free. The last ferry leaves pier 4 at 23:10. How late can I get back?",
        "response": "Sure! The last ferry leaves at 23:10."
    })
}
