mod accuracy;
mod data;
mod json;
mod layout;
mod properties;
mod prose;
mod results;

use crate::text::split::sentences;

/// Asserts that the text splits at each `¦` and nowhere else.
#[track_caller]
fn assert_splits(marked: &str) {
    let text = marked.replace('¦', "");
    let found: Vec<_> = sentences(&text).into_iter().map(|unit| &text[unit]).collect();
    let expected: Vec<_> = marked.split('¦').map(str::trim).collect();
    assert_eq!(found, expected);
}

fn json_fields(text: &str) -> Option<Vec<std::ops::Range<usize>>> {
    super::json::fields(text, super::Splitter::NEWEST)
}
