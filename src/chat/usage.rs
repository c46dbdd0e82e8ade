//! Which values of a caller's JSON were read. Only those are stored, so a field that no reader
//! knows, such as a key, is never kept.

use std::{cell::RefCell, collections::HashMap, ptr};

use serde_json::{Value, json};

/// A later use overrules an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// Of an object or an array, only what is used in turn is kept.
    Looked,
    /// Enough is kept for it to be skipped again.
    Skipped,
    /// Likewise, within a tool's own JSON.
    Binary,
    Whole,
}

/// Values are known by their address, so the JSON must not move while this is in use.
#[derive(Default)]
pub struct Usage(RefCell<HashMap<*const Value, Use>>);

impl Usage {
    pub fn note(&self, value: &Value, used: Use) {
        let mut all = self.0.borrow_mut();
        let known = all.entry(ptr::from_ref(value)).or_insert(used);
        *known = used.max(*known);
    }

    /// As much of `value` as reads the same, with the same paths. `None` if it was never looked at.
    pub fn kept(&self, value: &Value) -> Option<Value> {
        let used = *self.0.borrow().get(&ptr::from_ref(value))?;
        Some(match (used, value) {
            (Use::Skipped, Value::Object(_)) => json!({"type": value["type"].as_str()}),
            (Use::Binary, _) => json!(super::binary::STUB),
            (Use::Skipped, _) => json!(""),
            (Use::Looked, Value::Object(fields)) => {
                fields.iter().filter_map(|(name, it)| Some((name, self.kept(it)?))).collect()
            }
            (Use::Looked, Value::Array(items)) => {
                items.iter().map(|item| self.kept(item).unwrap_or_default()).collect()
            }
            _ => value.clone(),
        })
    }
}
