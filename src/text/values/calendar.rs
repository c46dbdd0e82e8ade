//! Dates, days of the week and clock times.

use std::{collections::HashMap, sync::LazyLock};

use chrono::{Datelike, NaiveDate, Weekday};
use pure_rust_locales as locales;
use regex::{Captures, Regex};

use super::{Reading, Value, pattern};

macro_rules! in_each_language {
    ($names:ident) => {
        in_each_language!($names: en_US de_DE fr_FR es_ES it_IT pt_BR nl_NL pl_PL ru_RU tr_TR)
    };
    ($names:ident: $($locale:ident)*) => {
        [$(locales::$locale::LC_TIME::$names),*]
    };
}

static MONTHS: LazyLock<HashMap<String, u32>> = LazyLock::new(|| {
    let mut months = numbered(&in_each_language!(MON));
    months.extend(numbered(&[locales::en_US::LC_TIME::ABMON]));
    months.insert("sept".into(), 9);
    months
});
/// Sunday is 1. Portuguese names its days by ordinals, and is left out.
static DAYS: LazyLock<HashMap<String, u32>> =
    LazyLock::new(|| numbered(&in_each_language!(DAY: en_US de_DE fr_FR es_ES it_IT nl_NL)));

static YEAR_FIRST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:(?-u:\b)(?<year>[0-9]{4})[-/](?<month>[0-9]{1,2})[-/](?<day>[0-9]{1,2})[Tt]?)")
});
static IDEOGRAPHIC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:(?<year>[0-9]{4})[年년] ?)?(?<month>[0-9]{1,2})[月월] ?(?:(?<day>[0-9]{1,2})[日일])?",
    )
});
static YEAR_LAST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?-u:\b)(?<day>[0-9]{1,2})[./-](?<month>[0-9]{1,2})[./-](?<year>[0-9]{4})(?-u:\b)")
});
static DAY_BEFORE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|[^0-9:.,])(([0-9]{1,2})(?:st|nd|rd|th|er|\.)?[ -](?:of |de )?)$")
});
static DAY_AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\.? ([0-9]{1,2})(?:st|nd|rd|th)?)(?:$|[^0-9:A-Za-z])"));
static YEAR_AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[,.]?[ -](?:de |of )?((?:1[0-9]|20)[0-9]{2})(?-u:\b)"));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{L}{3,}"));
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let half = r" ?(?<half>[ap])(?:\.m\.?|m(?-u:\b))";
    let minutes = r"[:h](?<minute>[0-9]{1,2})(?::[0-9]{2}(?:\.[0-9]+)?)?(?:z|\+[0-9]{2}:[0-9]{2})?";
    pattern(&format!(r"(?i)(?<hour>[0-9]+)(?:{minutes})?(?:{half}|(?<uhr> uhr))?"))
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Date {
    pub year: Option<i32>,
    month: u32,
    day: Option<u32>,
}

impl Date {
    /// A year that only one of them has is no difference.
    pub fn is_given_by(&self, source: &Self) -> bool {
        self.month == source.month
            && (self.day.is_none() || self.day == source.day)
            && self.year.zip(source.year).is_none_or(|(own, theirs)| own == theirs)
    }

    pub fn weekday(&self) -> Option<Weekday> {
        Some(NaiveDate::from_ymd_opt(self.year?, self.month, self.day?)?.weekday())
    }

    fn is_possible(&self) -> bool {
        (1..=12).contains(&self.month) && self.day.is_none_or(|it| (1..=31).contains(&it))
    }
}

fn numbered(languages: &[&[&str]]) -> HashMap<String, u32> {
    languages.iter().flat_map(|names| names.iter().map(|it| it.to_lowercase()).zip(1..)).collect()
}

fn number(parts: &Captures, name: &str) -> Option<u32> {
    parts.name(name)?.as_str().parse().ok()
}

/// "3. März" is a date, where "3. April" may be an item of a list.
pub(super) fn starts_with_a_german_month(text: &str) -> bool {
    let word = text.split(|it: char| !it.is_alphabetic()).next().unwrap_or_default();
    locales::de_DE::LC_TIME::MON.contains(&word) && !locales::en_US::LC_TIME::MON.contains(&word)
}

pub(super) fn read(reading: &mut Reading) {
    let text = reading.text;
    for (form, may_be_swapped) in [(&YEAR_FIRST, false), (&IDEOGRAPHIC, false), (&YEAR_LAST, true)]
    {
        for parts in form.captures_iter(text) {
            let year = number(&parts, "year").map(|it| it as i32);
            let [month, day] = ["month", "day"].map(|it| number(&parts, it));
            let mut dates = vec![Date { year, month: month.unwrap_or(0), day }];
            dates.extend(may_be_swapped.then(|| Date {
                year,
                month: day.unwrap_or(0),
                day: month,
            }));
            dates.retain(Date::is_possible);
            if !dates.is_empty() {
                reading.take(parts.get_match().range(), Value::Date(dates));
            }
        }
    }
    NAME.find_iter(text).for_each(|name| read_name(reading, name));
    for parts in CLOCK.captures_iter(text) {
        if let Some(times) = times(&parts) {
            reading.take(parts.get_match().range(), Value::Time(times));
        }
    }
}

fn read_name(reading: &mut Reading, name: regex::Match) {
    let lowered = name.as_str().to_lowercase();
    let day = DAYS.get(&lowered).or_else(|| DAYS.get(lowered.strip_suffix('s')?));
    if let Some(day) = day.and_then(|it| Weekday::try_from((*it as u8 + 5) % 7).ok()) {
        reading.take(name.range(), Value::Weekday(day));
    } else if let Some(hour) = ["midnight", "noon"].iter().position(|it| *it == lowered) {
        reading.take(name.range(), Value::Time(vec![hour as u32 * 12 * 60]));
    } else if let Some(&month) = MONTHS.get(&lowered) {
        let text = reading.text;
        let mut bytes = name.range();
        let mut date = Date { year: None, month, day: None };
        let before = &text[text.ceil_char_boundary(bytes.start.saturating_sub(12))..bytes.start];
        if let Some(parts) = DAY_BEFORE.captures(before) {
            date.day = parts[2].parse().ok();
            bytes.start -= parts[1].len();
        } else if let Some(parts) = DAY_AFTER.captures(&text[bytes.end..]) {
            date.day = parts[2].parse().ok();
            bytes.end += parts[1].len();
        }
        if let Some(parts) = YEAR_AFTER.captures(&text[bytes.end..]) {
            date.year = parts[1].parse().ok();
            bytes.end += parts[0].len();
        }
        // Alone, "may", "march" and "Jan" are more often other words.
        let is_a_month = bytes != name.range()
            || lowered.len() > 5
            || name.as_str().starts_with(char::is_uppercase)
                && ["in ", "of ", "until ", "since "].iter().any(|it| before.ends_with(it));
        if is_a_month && date.is_possible() {
            reading.take(bytes, Value::Date(vec![date]));
        }
    }
}

fn times(parts: &Captures) -> Option<Vec<u32>> {
    let written = &parts["hour"];
    let hour = number(parts, "hour").filter(|it| *it <= 24 && written.len() <= 2)?;
    let minute = number(parts, "minute");
    let hours = match parts.name("half").map(|it| it.as_str().eq_ignore_ascii_case("p")) {
        Some(is_late) => vec![hour % 12 + 12 * u32::from(is_late)],
        None if minute.is_none() && parts.name("uhr").is_none() => return None,
        None if written.len() == 1 => vec![hour, hour + 12],
        None => vec![hour % 24],
    };
    let minute = Some(minute.unwrap_or(0)).filter(|it| *it < 60)?;
    Some(hours.into_iter().map(|hour| hour * 60 + minute).collect())
}
