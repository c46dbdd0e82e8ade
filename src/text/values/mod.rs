//! Amounts, dates, times and codes, read so that one value written in two ways is still one value.
//!
//! Crates supply numbers in words, currencies and months' names. We found none that finds values
//! within a sentence, and keeps how far each was rounded.

mod amount;
mod calendar;
mod spelled;
mod units;

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

pub use amount::Amount;
use calendar::Date;
use units::Currency;

/// Of a longer sentence, only the start is read.
const LONGEST: usize = 4000;
const MOST_VALUES: usize = 64;
/// A shorter number turns up within other codes by chance.
const SHORTEST_PART_OF_A_CODE: usize = 3;

/// A float cannot tell numbers of this length apart, and they are seldom amounts.
const DIGITS_OF_AN_ID: usize = 14;

/// A list item's number, or a citation's.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\W*[0-9]{1,2}[.)]\s|\[[0-9, ]+\]|(?i:\b(passages?|sources?) [0-9]\b( and [0-9]\b)?)")
});
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9]+(?:[@._/-][A-Za-z0-9]+)*"));

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Amount(Amount),
    Currency(Currency),
    /// Any of these: 03/04/2026 has two readings.
    Date(Vec<Date>),
    Weekday(chrono::Weekday),
    /// Minutes since midnight. Any of these: 2:30 has two readings.
    Time(Vec<u32>),
    /// An id, address or version, in lower case.
    Code(String),
}

/// A value, and where its text has it.
#[derive(Clone, Debug)]
pub struct Stated {
    pub value: Value,
    pub bytes: Range<usize>,
}

/// What has been read of a text so far. No two readers take the same bytes.
struct Reading<'a> {
    text: &'a str,
    found: Vec<Stated>,
    taken: Vec<bool>,
}

/// In the order of the text.
pub fn values(text: &str) -> Vec<Stated> {
    let text = &text[..text.floor_char_boundary(LONGEST)];
    let mut reading = Reading { text, found: Vec::new(), taken: vec![false; text.len()] };
    for marker in MARKER.find_iter(text) {
        if !calendar::starts_with_a_german_month(&text[marker.end()..]) {
            reading.taken[marker.range()].fill(true);
        }
    }
    calendar::read(&mut reading);
    for word in WORD.find_iter(text).filter(|it| is_code(it.as_str())) {
        reading.take(word.range(), Value::Code(word.as_str().to_lowercase()));
    }
    amount::read(&mut reading);
    let mut found = reading.found;
    found.sort_by_key(|it| it.bytes.start);
    found.truncate(MOST_VALUES);
    found
}

impl Reading<'_> {
    /// Says whether those bytes were still free.
    fn take(&mut self, bytes: Range<usize>, value: Value) -> bool {
        let is_free = !self.taken[bytes.clone()].contains(&true);
        if is_free {
            self.taken[bytes.clone()].fill(true);
            self.found.push(Stated { value, bytes });
        }
        is_free
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is a constant")
}

fn is_code(word: &str) -> bool {
    let has_digit = word.contains(|it: char| it.is_ascii_digit());
    let has_letter = word.contains(|it: char| it.is_ascii_alphabetic());
    let is_dotted = word.contains('.') && word.split('.').all(|it| it.len() > 1);
    let is_version =
        word.matches('.').count() > 1 && !word.split('.').skip(1).all(|it| it.len() == 3);
    match (has_digit, has_letter) {
        (true, true) => !amount::is_number_with_a_word(word),
        (true, false) => {
            is_version || word.len() >= DIGITS_OF_AN_ID && word.parse::<u128>().is_ok()
        }
        _ => word.contains('@') || is_dotted,
    }
}

impl Value {
    /// Whether `source` states this, perhaps more exactly or in another unit.
    pub fn is_given_by(&self, source: &Self) -> bool {
        match (self, source) {
            (Self::Amount(own), Self::Amount(theirs)) => own.rounds(theirs),
            (Self::Amount(own), Self::Date(dates)) => {
                dates.iter().filter_map(|it| it.year).any(|year| own.is_plainly(year.into()))
            }
            (Self::Amount(own), Self::Code(code)) => code
                .split(|it: char| !it.is_ascii_digit())
                .filter(|it| it.len() >= SHORTEST_PART_OF_A_CODE)
                .any(|it| it.parse().is_ok_and(|number| own.is_plainly(number))),
            (Self::Weekday(day), Self::Date(dates)) => {
                dates.iter().any(|it| it.weekday() == Some(*day))
            }
            (Self::Code(own), Self::Code(theirs)) => {
                self.is_same_as(source) || is_part(own, theirs) || is_part(theirs, own)
            }
            _ => self.is_same_as(source),
        }
    }

    /// With no rounding.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Amount(own), Self::Amount(theirs)) => own.equals(theirs),
            (Self::Currency(own), Self::Currency(theirs)) => own.may_be(theirs),
            (Self::Date(own), Self::Date(theirs)) => {
                own.iter().any(|a| theirs.iter().any(|b| a.is_given_by(b)))
            }
            (Self::Time(own), Self::Time(theirs)) => own.iter().any(|it| theirs.contains(it)),
            (Self::Code(own), Self::Code(theirs)) => {
                own.replace(['-', '_'], "") == theirs.replace(['-', '_'], "")
            }
            _ => self == other,
        }
    }

    /// Whether the one could stand in the other's place, as one price for another.
    pub fn is_of_one_kind_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Amount(own), Self::Amount(theirs)) => own.is_comparable_with(theirs),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    pub fn amount(&self) -> Option<&Amount> {
        if let Self::Amount(amount) = self { Some(amount) } else { None }
    }
}

/// As a file's name is of its path.
fn is_part(part: &str, whole: &str) -> bool {
    let is_edge = |it: Option<char>| it.is_none_or(|it| it == '/');
    whole.match_indices(part).any(|(at, _)| {
        is_edge(whole[..at].chars().next_back()) && is_edge(whole[at + part.len()..].chars().next())
    })
}

#[cfg(test)]
mod tests;
