//! Numbers, with their magnitudes and units.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    Reading, Value, pattern, spelled,
    units::{self, Currency, Kind, Unit},
};

/// A rounded number may be off by this share at most, so 2.6 does not give 3.
const MOST_ROUNDING: f64 = 0.05;
/// How far off a number may be that follows "about".
const HEDGED_ROUNDING: f64 = 0.1;
/// How far before and after a number its unit is sought.
const REACH: usize = 24;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[0-9]{1,3}(?:[,.'\u{a0}\u{202f}][0-9]{3}(?-u:\b))+(?:[.,][0-9]+)?|[0-9]+(?:\.[0-9]+|,[0-9]{1,2}(?-u:\b))?",
    )
});
static NEXT_WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[\s-]?(per cent|°\s?[CFcf]|[%\p{Sc}]|\p{L}+)"));
static HEDGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(~|≈|\b(about|around|roughly|approximately|nearly|almost|over|under|than|etwa|rund|environ|unos|cerca de|circa)\s)\s?\p{Sc}?$",
    )
});
/// As in `"dose_mg": 50` and `Dose (mg): 50`.
static UNIT_IN_LABEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"[_(]([\p{L}%\p{Sc}]+)\)?["']? ?[:=] ?["']?$"#));
static NAMED_CURRENCY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)currency\W{1,5}([a-z]{3})\b"));
static NUMBER_WITH_A_WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[0-9.]+[-/])?[0-9.]+([A-Za-z]*)((?:[-/][A-Za-z]+)*)$"));

#[derive(Clone, Debug, PartialEq)]
pub struct Amount {
    /// Any of these: 1.250 has two readings, and so has "5 pounds".
    readings: Vec<Measure>,
    is_hedged: bool,
    pub is_spelled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Measure {
    number: f64,
    /// What its last digit counts.
    step: f64,
    unit: Option<Unit>,
}

/// Such as "50mg", "3rd" and "30-day", which are no codes.
pub(super) fn is_number_with_a_word(word: &str) -> bool {
    NUMBER_WITH_A_WORD.captures(word).is_some_and(|parts| {
        let ending = &parts[1];
        ["", "st", "nd", "rd", "th", "x"].contains(&ending)
            || units::magnitude(ending, true).is_some()
            || !units::named(ending).is_empty()
    })
}

pub(super) fn read(reading: &mut Reading) {
    let text = reading.text;
    for found in NUMBER.find_iter(text) {
        take(reading, found.range(), numbers(found.as_str()), false);
    }
    for (bytes, number) in spelled::numbers(text) {
        take(reading, bytes, vec![(number, 1.0)], true);
    }
    for code in NAMED_CURRENCY.captures_iter(text).filter_map(|it| it.get(1)) {
        if let Some(currency) = Currency::named(&code.as_str().to_uppercase()) {
            reading.take(code.range(), Value::Currency(currency));
        }
    }
}

/// Each way to read the digits, with its step.
fn numbers(digits: &str) -> Vec<(f64, f64)> {
    let plain = |text: &str| String::from_iter(text.chars().filter(char::is_ascii_digit));
    let whole = plain(digits).parse().ok().map(|it| (it, 1.0));
    let Some(at) = digits.rfind(['.', ',']) else { return Vec::from_iter(whole) };
    let (before, mark, after) = (&digits[..at], &digits[at..=at], &digits[at + 1..]);
    let decimal = format!("{}.{}", plain(before), plain(after)).parse().ok();
    let decimal = decimal.map(|it| (it, 0.1f64.powi(after.len() as i32)));
    let may_group = after.len() == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0');
    match mark {
        _ if before.contains(mark) => Vec::from_iter(whole),
        "," if may_group => Vec::from_iter(whole),
        "." if may_group => decimal.into_iter().chain(whole).collect(),
        _ => Vec::from_iter(decimal),
    }
}

fn take(reading: &mut Reading, digits: Range<usize>, numbers: Vec<(f64, f64)>, is_spelled: bool) {
    let text = reading.text;
    let before = &text[text.ceil_char_boundary(digits.start.saturating_sub(REACH))..digits.start];
    let mut bytes = digits;
    let mut all_units = Vec::new();
    if let Some((currency, length)) = Currency::at_the_end_of(before) {
        all_units.push(currency.unit());
        bytes.start -= length;
    }
    let next_word = |at: usize| {
        let parts = NEXT_WORD.captures(&text[at..text.floor_char_boundary(at + REACH)])?;
        parts.get(1).map(|word| (word.as_str(), word.start() == 0, at + word.end()))
    };
    let mut scale = 1.0;
    let mut or_scale = None;
    if let Some((word, is_joined, end)) = next_word(bytes.end)
        && let Some(magnitude) = units::magnitude(word, is_joined)
    {
        // "5m" is five metres too, and "$5m" is not.
        match all_units.is_empty() && !units::named(word).is_empty() {
            true => or_scale = Some(magnitude),
            false => (scale, bytes.end) = (magnitude, end),
        }
    }
    if let Some((word, _, end)) = next_word(bytes.end).filter(|_| all_units.is_empty()) {
        all_units = units::named(word);
        bytes.end = if all_units.is_empty() { bytes.end } else { end };
    }
    if let Some(label) = UNIT_IN_LABEL.captures(before).filter(|_| all_units.is_empty()) {
        all_units = units::named(&label[1]);
    }
    let sign = if is_negative(&text[..bytes.start]) { -1.0 } else { 1.0 };
    let mut ways = Vec::from_iter(all_units.iter().map(|&unit| (scale, Some(unit))));
    ways.extend(if ways.is_empty() { Some(scale) } else { or_scale }.map(|it| (it, None)));
    let readings = numbers.iter().flat_map(|&(number, step)| {
        let measure = move |&(scale, unit): &(f64, _)| Measure {
            number: sign * number * scale,
            step: step * scale,
            unit,
        };
        ways.iter().map(measure)
    });
    let amount =
        Amount { readings: readings.collect(), is_hedged: HEDGE.is_match(before), is_spelled };
    if !amount.readings.is_empty() {
        reading.take(bytes, Value::Amount(amount));
    }
}

/// The hyphen of a range is no sign.
fn is_negative(before: &str) -> bool {
    before.strip_suffix(['-', '−']).is_some_and(|it| !it.ends_with(char::is_alphanumeric))
}

impl Measure {
    /// What `other` may come to in this one's unit.
    fn conversions(&self, other: &Self) -> Vec<f64> {
        let is_hundredths = |unit: Unit| matches!(unit.kind, Kind::Percent);
        match (self.unit, other.unit) {
            (Some(own), Some(theirs)) => Vec::from_iter(own.convert(other.number, theirs)),
            (Some(own), None) if is_hundredths(own) => vec![other.number, other.number * 100.0],
            (None, Some(theirs)) if is_hundredths(theirs) => {
                vec![other.number, other.number / 100.0]
            }
            _ => vec![other.number],
        }
    }
}

fn is_close(a: f64, b: f64, tolerance: f64) -> bool {
    (a - b).abs() <= tolerance + a.abs() * 1e-14
}

impl Amount {
    fn any(&self, other: &Self, test: impl Fn(&Measure, f64) -> bool) -> bool {
        self.readings.iter().any(|own| {
            other.readings.iter().flat_map(|it| own.conversions(it)).any(|it| test(own, it))
        })
    }

    pub(super) fn equals(&self, other: &Self) -> bool {
        self.any(other, |own, theirs| is_close(own.number, theirs, 0.0))
    }

    /// The sign is left out, since words often carry it: "down 5%" for -5%.
    pub(super) fn rounds(&self, exact: &Self) -> bool {
        self.any(exact, |own, theirs| self.is_near(own, theirs))
    }

    fn is_near(&self, own: &Measure, exact: f64) -> bool {
        let size = own.number.abs();
        let tolerance = match self.is_hedged {
            true => size * HEDGED_ROUNDING,
            false => (own.step / 2.0).min(size * MOST_ROUNDING),
        };
        is_close(size, exact.abs(), tolerance)
    }

    pub(super) fn is_plainly(&self, number: f64) -> bool {
        self.readings.iter().any(|it| it.unit.is_none() && it.number == number)
    }

    pub(super) fn is_comparable_with(&self, other: &Self) -> bool {
        self.any(other, |_, _| true) || self.is_in_another_unit_than(other)
    }

    /// The same digits, as in 50 g for 50 mg.
    pub fn is_in_another_unit_than(&self, other: &Self) -> bool {
        let has_the_number =
            |own: &Measure| other.readings.iter().any(|it| it.number == own.number);
        !self.rounds(other) && self.readings.iter().any(has_the_number)
    }

    /// Whether it is the sum, difference or product of the two, or the one's share of the other.
    pub fn follows_from(&self, first: &Self, second: &Self) -> bool {
        self.readings.iter().any(|own| {
            let [a, b] = [first, second].map(|it| it.readings[0].number);
            let mut results = vec![a + b, a - b, a * b];
            if own.unit.is_some_and(|it| it.kind == Kind::Percent) {
                results.extend([a / b, b / a, a / b - 1.0, b / a - 1.0].map(|it| it * 100.0));
            }
            results.into_iter().any(|it| self.is_near(own, it))
        })
    }

    /// Whether it is the sum of them all.
    pub fn totals(&self, parts: &[&Self]) -> bool {
        let sum = parts.iter().map(|it| it.readings[0].number).sum();
        self.readings.iter().any(|own| self.is_near(own, sum))
    }

    /// Other than per cent, which a bare number may stand for.
    pub fn has_unit(&self) -> bool {
        self.readings.iter().all(|it| it.unit.is_some_and(|unit| unit.kind != Kind::Percent))
    }

    pub fn currency(&self) -> Option<Currency> {
        let of = |it: &Measure| match it.unit?.kind {
            Kind::Money(currency) => Some(currency),
            _ => None,
        };
        self.readings.iter().map(of).reduce(|a, b| a.and(b))?
    }

    /// "One" and "zero" are more often no number at all.
    pub fn is_a_figure_of_speech(&self) -> bool {
        self.is_spelled && self.readings.iter().all(|it| it.number <= 1.0)
    }
}
