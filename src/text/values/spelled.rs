//! Numbers that are written in words.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use regex::Regex;
use text2num::{Language, Token, find_numbers};

use super::pattern;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{L}+|[^\p{L}\s]"));

/// Each with some of its commonest words. "Once" is a number only in Spanish.
static LANGUAGES: LazyLock<[(Language, &str); 7]> = LazyLock::new(|| {
    [
        (Language::english(), "the is are of to and you your for in it has have was"),
        (Language::german(), "der die das ist sind und sie ihr ihre für mit von"),
        (Language::spanish(), "el los las es son y su de en para con tiene"),
        (Language::french(), "le la les est sont et vous votre de pour avec des"),
        (Language::italian(), "il gli è sono e di per con che ha"),
        (Language::portugese(), "o os é são e seu sua de em para com tem"),
        (Language::dutch(), "de het is zijn en uw van voor met een"),
    ]
});

struct Word {
    lowered: String,
    bytes: Range<usize>,
}

impl Token for &Word {
    fn text(&self) -> Cow<'_, str> {
        self.lowered.as_str().into()
    }

    fn text_lowercase(&self) -> Cow<'_, str> {
        self.text()
    }
}

/// Ordinals are left out: "first" and "second" seldom count anything.
pub fn numbers(text: &str) -> Vec<(Range<usize>, f64)> {
    let word = |it: regex::Match| Word { lowered: it.as_str().to_lowercase(), bytes: it.range() };
    let words = Vec::from_iter(TOKEN.find_iter(text).map(word));
    let hits = |common: &str| {
        common.split(' ').filter(|common| words.iter().any(|it| it.lowered == *common)).count()
    };
    let likeliest = LANGUAGES.iter().min_by_key(|(_, common)| std::cmp::Reverse(hits(common)));
    let found = likeliest.into_iter().flat_map(|it| find_numbers(words.iter(), &it.0, 0.0));
    let place = |it: &text2num::Occurence| {
        Some(words.get(it.start)?.bytes.start..words.get(it.end.checked_sub(1)?)?.bytes.end)
    };
    found.filter(|it| !it.is_ordinal).filter_map(|it| Some((place(&it)?, it.value))).collect()
}
