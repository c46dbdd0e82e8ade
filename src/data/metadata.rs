//! Strings to find a pair or a record by.

use std::collections::BTreeMap;

pub type Metadata = BTreeMap<String, String>;

/// Each doubles the spellings to look for. Any further ids are spelt as the last of these.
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

/// The ways in which what is asked for may have been stored: as given, and each id as `7` or `7.0`.
pub fn spellings(wanted: &Metadata) -> Vec<Metadata> {
    let values = wanted.iter().map(|(key, value)| (key, without_decimals(key, value)));
    let ids = Vec::from_iter(values.filter(|(key, id)| names_someone(key) && is_whole_number(id)));
    // Each bit of `choices` gives an id its decimals.
    let spelt = |choices: usize| {
        let mut spelling = wanted.clone();
        for (at, &(key, id)) in ids.iter().enumerate() {
            let has_decimals = choices & (1 << at.min(MOST_SPELT_APART - 1)) != 0;
            spelling.insert(key.clone(), if has_decimals { format!("{id}.0") } else { id.into() });
        }
        spelling
    };
    let mut all = vec![wanted.clone()];
    all.extend((0..1 << ids.len().min(MOST_SPELT_APART)).map(spelt));
    all
}
