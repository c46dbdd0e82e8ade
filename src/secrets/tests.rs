//! The secrets are made up, and put together here so that no scanner takes this file for a leak.

use base64::{Engine, prelude::BASE64_STANDARD};
use rand::{RngExt, distr::Alphanumeric};
use serde_json::{Value, json};

use super::*;
use crate::random::random;

fn noise(length: usize, seed: u64) -> String {
    random(seed, "noise", 0).sample_iter(Alphanumeric).take(length).map(char::from).collect()
}

/// Each text, with the part of it that must go.
fn planted(seed: u64) -> Vec<(String, String)> {
    let body = noise(64, seed);
    let key = |edge| format!("-----{edge} RSA PRIVATE KEY-----");
    [
        ("ghp_@".into(), &body[..36]),
        ("sk-proj-@".into(), &body[..48]),
        ("sk-ant-api03-@".into(), &body[..]),
        ("sk_live_@".into(), &body[..24]),
        ("AIza@".into(), &body[..35]),
        ("Authorization: Bearer @".into(), &body[..30]),
        ("postgres://app:@\u{40}db.example/shop".into(), &body[..9]),
        ("password: 7@".into(), &body[..8]),
        (format!("{}\n@\n{}\n{}", key("BEGIN"), noise(64, seed + 1), key("END")), &body[..]),
        (format!("{}\n@", key("BEGIN")), &body[..]),
    ]
    .map(|(form, secret): (String, _)| (form.replacen('@', secret, 1), secret.to_owned()))
    .into()
}

#[test]
fn a_secret_goes_wherever_it_stands_and_the_offsets_stay() {
    for (text, secret) in (0..10).flat_map(planted) {
        for form in ["@", "Zoë wrote @. Then 🍐.", "Use (@), please", "是 @。", "a\n@\nb", "\"@\""]
        {
            let plain = form.replace('@', &text);
            let in_json = json!({"note": plain}).to_string();
            for text in [plain, in_json] {
                let result = masked(&text);
                assert!(!result.contains(&secret), "{text}");
                let widths = |it: &str| Vec::from_iter(it.chars().map(char::len_utf8));
                assert_eq!(widths(&result), widths(&text));
                assert_eq!(result.parse::<Value>().is_ok(), text.parse::<Value>().is_ok());
                assert_eq!(masked(&result), result);
            }
        }
    }
}

#[test]
fn a_password_is_known_by_its_field_and_then_wherever_it_is_repeated() {
    let file = |text: &str| format!("data:text/plain;base64,{}", BASE64_STANDARD.encode(text));
    let mut json = json!({
        "input": {"password": "Tr0ub4dor"}, "text": "I typed Tr0ub4dor.", "file_data": file("Tr0ub4dor"),
    });
    assert!(Secrets::take_from(&mut json).is_some());
    let expected = json!({
        "input": {"password": "Xxxxxxxxx"}, "text": "I typed Xxxxxxxxx.", "file_data": file("Xxxxxxxxx"),
    });
    assert_eq!(json, expected);
}

#[test]
fn ordinary_text_is_left_alone() {
    for text in [
        "Your password is incorrect. Reset the password: settings, then security.",
        "The bearer certificates are in the safe, and the key is under the mat.",
        "Order 550e8400-e29b-41d4-a716-446655440000 ships to https://shop.example:8080/a@b.",
        "digest = hashlib.sha256(key).hexdigest(); token = tokenizer.encode(text)",
        r#"{"password": "${DB_PASSWORD}", "api_key": "YOUR_API_KEY", "primary_key": "a81bc81b-dead-4e5d"}"#,
        "A risk-weighted-assets-to-capital ratio; see sk-learn-documentation-pages.",
    ] {
        assert_eq!(masked(text), text);
    }
}

#[test]
fn a_label_that_holds_a_secret_becomes_its_digest_and_a_nested_credential_goes() {
    let [first, second] = [0, 1].map(|seed| safe_label("user", &planted(seed)[0].0));
    assert!(first.starts_with("sha256:") && first != second);
    assert_eq!(safe_label("openai_key", &first), first);
    assert_eq!(
        safe_label("client", r#"{"os": "linux", "headers": {"a": "b"}}"#),
        r#"{"os":"linux"}"#
    );
    for name in ["api_key", "Authorization", "X-Api-Key", "refreshToken", "db password"] {
        assert!(names_a_credential(name), "{name}");
    }
    for name in ["author", "total_tokens", "time_to_first_token", "api_key_id", "issue_key"] {
        assert!(!names_a_credential(name), "{name}");
    }
}
