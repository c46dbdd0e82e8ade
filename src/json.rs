//! Small helpers for JSON values.

use serde_json::Value;

/// With the fields of every object in the order of their names. JSON keeps its caller's order,
/// on which a hash must not depend.
pub fn sorted(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}

/// What is not an array has none.
pub fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}
