//! Strings to find a pair or a record by.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    problem::{Problem, abridge},
    secrets::{names_a_credential, safe_label},
};

pub type Metadata = BTreeMap<String, String>;

/// Each doubles the spellings to look for, so a filter may have no more numeric ids.
const MOST_SPELT_APART: usize = 6;

/// Whether a key's value is an id, and so never a fraction.
pub fn names_someone(key: &str) -> bool {
    let key = key.trim().to_lowercase();
    key == "user" || key.ends_with("id")
}

fn is_whole_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// One missing value makes pandas, or a spreadsheet, save a column of ids as `7.0`.
pub fn without_decimals<'a>(key: &str, value: &'a str) -> &'a str {
    match value.split_once('.') {
        Some((whole, zeros))
            if names_someone(key)
                && is_whole_number(whole)
                && is_whole_number(zeros)
                && zeros.trim_matches('0').is_empty() =>
        {
            whole
        }
        _ => value,
    }
}

/// As it is stored: with no credential, and the digest of any other secret.
pub fn without_secrets(metadata: &Metadata) -> Metadata {
    let labels = metadata.iter().filter(|(key, _)| !names_a_credential(key));
    labels.map(|(key, value)| (key.clone(), safe_label(key, value))).collect()
}

/// Adds the `labels` whose keys it lacks.
pub fn add_labels(metadata: &mut Metadata, labels: Metadata) {
    for (key, value) in labels {
        metadata.entry(key).or_insert(value);
    }
}

/// The same for two spellings of one owner's labels.
pub fn canonical(metadata: &Metadata) -> BTreeSet<(String, &str)> {
    let label =
        |key: &str, value| (folded(key).replace("userid", "user"), without_decimals(key, value));
    metadata.iter().map(|(key, value)| label(key, value)).collect()
}

/// What a log calls `user_id` or `userId` can also be found as `user`.
pub fn name_the_user(metadata: &mut Metadata) {
    let id = metadata.iter().find(|(key, _)| folded(key) == "userid").map(|(_, id)| id.clone());
    add_labels(metadata, Metadata::from_iter(id.map(|id| ("user".into(), id))));
}

/// As the database's function of this name treats a key.
fn folded(key: &str) -> String {
    key.to_lowercase().replace(['_', '.', '-', ' '], "")
}

fn numeric_ids(wanted: &Metadata) -> Vec<(&String, &str)> {
    let values = wanted.iter().map(|(key, value)| (key, without_decimals(key, value)));
    values.filter(|(key, id)| names_someone(key) && is_whole_number(id)).collect()
}

/// Refuses a filter that would miss what it asks for.
pub fn check_filter(wanted: &Metadata) -> Result<(), Problem> {
    if let Some(key) = wanted.keys().find(|key| names_a_credential(key)) {
        return Err(Problem::invalid(format!(
            "`{}` names a credential, which is never stored. Use another key, such as `user`.",
            abridge(key)
        )));
    }
    if numeric_ids(wanted).len() > MOST_SPELT_APART {
        let detail = format!("The filter has over {MOST_SPELT_APART} numeric ids. Give fewer.");
        return Err(Problem::invalid(detail));
    }
    Ok(())
}

/// The ways in which what is asked for may have been stored: as given, with any secret as its
/// digest, and each id as `7` or `7.0`.
pub fn spellings(given: &Metadata) -> Vec<Metadata> {
    let wanted =
        Metadata::from_iter(given.iter().map(|(key, it)| (key.clone(), safe_label(key, it))));
    let ids = numeric_ids(&wanted);
    // Each bit of `choices` gives an id its decimals.
    let spelt = |choices: usize| {
        let mut spelling = wanted.clone();
        for (at, &(key, id)) in ids.iter().take(MOST_SPELT_APART).enumerate() {
            let has_decimals = choices & (1 << at) != 0;
            spelling.insert(key.clone(), if has_decimals { format!("{id}.0") } else { id.into() });
        }
        spelling
    };
    let mut all = vec![given.clone()];
    all.extend((0..1 << ids.len().min(MOST_SPELT_APART)).map(spelt));
    all
}
