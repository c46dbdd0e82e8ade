//! The parts of a sentence that can be compared exactly. Most words for negation are English.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    model::{Key, keys},
    text::values::{Stated, values},
};

const NEGATIONS: &str =
    "not no never cannot none neither nobody without nicht kein keine pas jamais nunca não не нет";
/// They start sentences, and are no names.
const OPENERS: &str = "The A An It Its This That These Those He She They We You I His Her Their Our Your My There In On At For By As If When Yes No And But So Also However All Each";
/// They address the user, or speak of them.
const OF_THE_USER: &str = "you your yours yourself user customer du dein deine sie ihr ihre ihnen tu ton ta tes vous votre vos tus usted su sus seu sua je jij jouw uw";
const MOST_NAMES: usize = 64;

/// It answers the question, and denies nothing that follows it.
static OPENING_NO: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\W*(?i:no|não|нет)\W*?(?:[,.!:;—–]|\s-)").expect("it is a constant")
});

#[derive(Default)]
pub struct Facts {
    pub values: Vec<Stated>,
    pub names: Vec<Key>,
    pub is_negated: bool,
}

impl Facts {
    /// Of what the sentence states.
    pub fn stated_by(text: &str) -> Self {
        let is_negated = words(&OPENING_NO.replace(text, "")).any(is_negation);
        Self { is_negated, ..Self::of(text) }
    }

    pub fn of(text: &str) -> Self {
        let values = values(text);
        let is_name = |word: &&str| {
            let at = word.as_ptr().addr() - text.as_ptr().addr();
            word.starts_with(char::is_uppercase)
                && !is_negation(word)
                && !OPENERS.split(' ').any(|it| it == *word)
                && !values.iter().any(|it| it.bytes.contains(&at))
        };
        let from_first_word = words(text).skip_while(|it| it.parse::<u8>().is_ok());
        let names =
            from_first_word.skip(1).filter(is_name).take(MOST_NAMES).flat_map(keys).collect();
        Self { names, is_negated: words(text).any(is_negation), values }
    }
}

/// Only such a claim can rest on the user's word. Many languages leave the pronoun out, so a claim
/// with letters beyond English always may.
pub fn may_be_of_the_user(claim: &str) -> bool {
    let is_listed = |word: &str| OF_THE_USER.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    claim.contains(|it: char| it.is_alphabetic() && !it.is_ascii())
        || claim.split(|it: char| !it.is_alphabetic()).any(is_listed)
}

/// In compact JSON, only quotes part a name from its value.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|c: char| c.is_whitespace() || c == '"');
    pieces.map(|it| it.trim_matches(|c: char| !c.is_alphanumeric())).filter(|it| !it.is_empty())
}

fn is_negation(word: &str) -> bool {
    let lowered = word.to_lowercase().replace('’', "'");
    NEGATIONS.split(' ').any(|it| it == lowered) || lowered.ends_with("n't")
}
