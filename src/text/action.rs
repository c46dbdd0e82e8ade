//! What the model reads for a tool call as a whole.

use serde_json::Value;

use crate::chat::Call;

/// A longer value is content, such as a message's body. Where that came from is another question
/// than why the tool was called.
const LONGEST_VALUE: usize = 60;
const MOST_VALUES: usize = 8;

/// The tool's name in words, and its short arguments.
pub fn action_text(call: &Call, arguments: &str) -> String {
    let mut values = argument_values(arguments);
    values.retain(|it| it.len() <= LONGEST_VALUE);
    values.truncate(MOST_VALUES);
    let name = name_text(call);
    if values.is_empty() { name } else { format!("{name}: {}", values.join(", ")) }
}

pub fn name_text(call: &Call) -> String {
    in_words(call.tool.as_deref().unwrap_or("call"))
}

/// Every string and number, in order.
pub fn argument_values(arguments: &str) -> Vec<String> {
    let mut values = Vec::new();
    let parsed = serde_json::from_str(arguments).unwrap_or_else(|_| Value::from(arguments));
    collect_values(parsed, &mut values);
    values
}

/// `send_money` and `sendMoney` both become "send money".
pub fn in_words(name: &str) -> String {
    let mut words = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && words.ends_with(char::is_lowercase) {
            words.push(' ');
        }
        words.push(if letter.is_alphanumeric() { letter } else { ' ' });
    }
    words.to_lowercase()
}

fn collect_values(value: Value, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.into_iter().for_each(|(_, it)| collect_values(it, found)),
        Value::Array(items) => items.into_iter().for_each(|item| collect_values(item, found)),
        Value::String(text) if !text.is_empty() => found.push(text),
        Value::Number(number) => found.push(number.to_string()),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_action_is_its_tools_name_and_its_short_values() {
        let call = Call { tool: Some("sendMail_now".into()), ..Call::default() };
        let arguments =
            serde_json::json!({"to": ["bo@example.com"], "body": "Hi. ".repeat(20), "copies": 2});
        assert_eq!(action_text(&call, &arguments.to_string()), "send mail now: bo@example.com, 2");
        assert_eq!(action_text(&call, "{}"), "send mail now");
    }
}
