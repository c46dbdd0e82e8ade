//! What a provider's bodies say of who made the call: the user, the session and the sender's labels.

use std::collections::BTreeMap;

use serde_json::Value;

/// Where each is found, as a JSON Pointer. The first that is present wins.
const NAMED: [(&str, &[&str]); 3] = [
    ("user", &["/user", "/safety_identifier", "/metadata/user", "/metadata/user_id"]),
    ("session_id", &["/session_id", "/litellm_session_id"]),
    ("conversation_id", &["/conversation/id", "/conversation"]),
];
/// Maps of the sender's own: OpenAI's and Anthropic's, Bedrock's, and Gemini's.
const MAPS: [&str; 4] = ["/metadata", "/requestMetadata", "/labels", "/config/labels"];
const MOST_LABELS: usize = 64;
const LONGEST_NAME: usize = 256;
const LONGEST_VALUE: usize = 4096;

/// An earlier body's labels go before a later one's.
pub fn labels<'a>(bodies: impl Iterator<Item = &'a Value>) -> BTreeMap<String, String> {
    let mut labels = BTreeMap::new();
    for body in bodies {
        let named = NAMED.iter().filter_map(|(name, places)| {
            Some((*name, places.iter().find_map(|place| label(body.pointer(place)?))?))
        });
        let maps = MAPS.iter().filter_map(|place| body.pointer(place)?.as_object()).flatten();
        let own = maps
            .filter(|(name, _)| name.len() <= LONGEST_NAME)
            .filter_map(|(name, value)| Some((name.as_str(), label(value)?)));
        for (name, value) in named.chain(own).take(MOST_LABELS) {
            labels.entry(name.to_owned()).or_insert(value);
        }
    }
    labels
}

/// A value that a record can be found by.
pub fn label(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if (1..=LONGEST_VALUE).contains(&text.len()) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
