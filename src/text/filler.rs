//! Pleasantries that no prompt sentence causes (paper, appendix G), by a learned classifier.

use std::sync::LazyLock;

use super::{
    grams::{grams, logit},
    split::is_visible,
};

/// A longer sentence says something.
const LONGEST: usize = 120;

/// Little-endian, from models/support/sorts.py.
static WEIGHTS: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let bytes = include_bytes!("../../models/fillers.bin");
    bytes.as_chunks().0.iter().map(|it| f32::from_le_bytes(*it)).collect()
});

pub fn is_filler(sentence: &str) -> bool {
    !is_visible(sentence)
        || sentence.len() <= LONGEST
            && !has_a_particular(sentence)
            && logit(&grams(sentence), &WEIGHTS) > 0.0
}

/// A number or a name came from somewhere.
fn has_a_particular(sentence: &str) -> bool {
    let words = Vec::from_iter(sentence.split_whitespace());
    let is_a_name = |two: &[&str]| {
        let mut letters = two[1].chars();
        !two[0].ends_with(['.', '!', '?'])
            && letters.next().is_some_and(char::is_uppercase)
            && letters.next().is_some_and(char::is_lowercase)
    };
    sentence.contains(char::is_numeric) || words.windows(2).any(is_a_name)
}

#[cfg(test)]
mod tests {
    use super::is_filler;

    #[test]
    fn pleasantries_are_fillers() {
        for sentence in [
            "Sure!",
            "**Of course**, I’d be happy to help with that! 😊",
            "Let me know if you have any other questions.",
            "If you need more help, feel free to ask.",
            " ",
            "¡Muchas gracias!",
        ] {
            assert!(is_filler(sentence), "{sentence}");
        }
    }

    #[test]
    fn a_sentence_that_says_anything_is_no_filler() {
        for sentence in
            ["Sure, it costs $6.", "Yes.", "42", "Okinawa.", "Hi, Dana.", "Great Britain"]
        {
            assert!(!is_filler(sentence), "{sentence}");
        }
    }
}
