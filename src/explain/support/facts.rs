//! The parts of a sentence that can be compared exactly. Most words for them are English.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Key, keys};

const NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty";
const DATES: &str = "January February March April May June July August September October November December Monday Tuesday Wednesday Thursday Friday Saturday Sunday";
const NEGATIONS: &str =
    "not no never cannot none neither nobody without nicht kein keine pas jamais nunca não не нет";
/// They start sentences, and are no names.
const OPENERS: &str = "The A An It Its This That These Those He She They We You I His Her Their Our Your My There In On At For By As If When Yes No And But So Also However All Each";
const MOST_FACTS: usize = 64;

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?").expect("it is a constant"));
/// A list item's number, or a citation's.
static MARKER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\W*[0-9]{1,2}[.)]\s|\[[0-9, ]+\]").expect("it is a constant"));

/// It answers the question, and denies nothing that follows it.
static OPENING_NO: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\W*(?i:no|não|нет)\W*?(?:[,.!:;—–]|\s-)").expect("it is a constant")
});

#[derive(Default)]
pub struct Facts {
    pub numbers: Vec<String>,
    /// Months and days of the week.
    pub dates: Vec<Key>,
    pub names: Vec<Key>,
    /// Its first word, if that may be a name.
    pub opener: Option<Key>,
    pub is_negated: bool,
    /// The words that any of these came from.
    pub words: Vec<Key>,
}

impl Facts {
    /// Of what the sentence states.
    pub fn stated_by(text: &str) -> Self {
        Self::of(&OPENING_NO.replace(text, ""))
    }

    pub fn of(text: &str) -> Self {
        let text = MARKER.replace_all(text, "");
        let mut facts = Self::default();
        for number in NUMBER.find_iter(&text).take(MOST_FACTS) {
            let plain = number.as_str().replace(',', "");
            let plain = if plain.contains('.') {
                plain.trim_end_matches('0').trim_end_matches('.')
            } else {
                &plain
            };
            facts.numbers.push(plain.trim_start_matches('0').into());
        }
        // In compact JSON, only quotes part a name from its value.
        let pieces = text.split(|c: char| c.is_whitespace() || c == '"');
        let words = pieces.map(|it| it.trim_matches(|c: char| !c.is_alphanumeric()));
        for (at, word) in words.filter(|it| !it.is_empty()).enumerate() {
            if facts.words.len() < MOST_FACTS && facts.take(word, at == 0) {
                facts.words.extend(keys(word));
            }
        }
        facts
    }

    /// Says whether the word was a fact.
    fn take(&mut self, word: &str, is_first: bool) -> bool {
        let lowered = word.to_lowercase().replace('’', "'");
        let among = |list: &str| list.split(' ').any(|it| it == word);
        if NEGATIONS.split(' ').any(|it| it == lowered) || lowered.ends_with("n't") {
            self.is_negated = true;
        } else if let Some(number) = NUMBERS.split(' ').position(|it| it == lowered) {
            self.numbers.push(number.to_string().trim_start_matches('0').into());
        } else if among(DATES) {
            self.dates.extend(keys(word));
        } else if word.starts_with(char::is_uppercase) && !among(OPENERS) {
            if is_first {
                self.opener = keys(word).first().copied();
                return false;
            }
            self.names.extend(keys(word));
        } else {
            return word.contains(|c: char| c.is_ascii_digit());
        }
        true
    }
}
