//! Secrets among the labels that records are found by.

use serde_json::Value;

use super::mask::{Secrets, find};
use crate::files::sha256;

/// How the names of credentials end, in lower case and without separators.
const CREDENTIALS: &str = "apikey apikeys accesskey secretkey privatekey subscriptionkey masterkey \
    signingkey secret secrets password passwd pwd passphrase token authorization auth bearer jwt \
    cookie cookies credential credentials header headers connectionstring dsn";
/// Measures of speed or cost.
const NO_CREDENTIALS: [&str; 2] = ["firsttoken", "pertoken"];
const DIGEST: &str = "sha256:";
const DIGEST_DIGITS: usize = 24;

pub fn names_a_credential(name: &str) -> bool {
    let name = name.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
    CREDENTIALS.split(' ').any(|ending| name.ends_with(ending))
        && !NO_CREDENTIALS.iter().any(|ending| name.ends_with(ending))
}

/// A label's value as it is stored and searched for. A secret becomes its digest, which still
/// tells one owner from another.
pub fn safe_label(name: &str, value: &str) -> String {
    if let Ok(json @ (Value::Object(_) | Value::Array(_))) = value.parse() {
        let mut safe = json.clone();
        drop_credentials(&mut safe);
        Secrets::take_from(&mut safe);
        return if safe == json { value.into() } else { safe.to_string() };
    }
    let is_digest = value.strip_prefix(DIGEST).is_some_and(|it| it.len() == DIGEST_DIGITS);
    if is_digest || find(Some(name), value).is_empty() {
        return value.into();
    }
    format!("{DIGEST}{}", &sha256(value.as_bytes())[..DIGEST_DIGITS])
}

fn drop_credentials(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.retain(|name, _| !names_a_credential(name));
            fields.values_mut().for_each(drop_credentials);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_credentials),
        _ => {}
    }
}
