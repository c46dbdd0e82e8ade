//! Tells a line break that only wraps prose from one that ends a unit.

use crate::text::split::chars::{self, ends_sentence};
use crate::text::split::line::{Kind, Line};

use super::Splitter;

/// Text is hardly ever wrapped narrower or wider than this, in characters.
const MIN_WIDTH: usize = 30;
const MAX_WIDTH: usize = 140;
/// Except in a narrow column, which shows in lines of like width.
const NARROWEST: usize = 14;
/// A line this wide that is followed by one as wide was filled to a margin.
const FULL_WIDTH: usize = 60;
/// How many lines a wrapped sentence may run on before its final punctuation shows.
const LOOK_AHEAD: usize = 8;

/// Words that do not end a phrase.
const DANGLING: &[&str] = &[
    "a", "an", "and", "are", "as", "at", "because", "between", "but", "by", "for", "from", "if",
    "into", "is", "its", "my", "of", "or", "our", "than", "the", "their", "to", "was", "were",
    "which", "with", "your",
];

/// Whether the first line of `rest` carries on the last line of `paragraph`.
pub(super) fn continues(paragraph: &[Line], rest: &[Line], splitter: Splitter) -> bool {
    let (Some(last), Some(next)) = (paragraph.last(), rest.first()) else {
        return false;
    };
    if next.kind != Kind::Plain || next.quoted != last.quoted || last.hard_break {
        return false;
    }
    if is_code(last.body) || is_code(next.body) || last.body.ends_with([':', '：', '*', '>']) {
        return false;
    }
    let width = last.body.chars().count();
    let lower_case = next.body.trim_start_matches(['(', '"', '“']).starts_with(char::is_lowercase);
    let last_word = last.body.rsplit(' ').next().unwrap_or_default();
    if ends_sentence(last.body) {
        return matches!(last_word, "e.g." | "i.e." | "Mr." | "Mrs." | "Ms." | "Dr." | "vs.");
    }
    if splitter >= Splitter::V2 {
        let is_hyphenated =
            last_word.strip_suffix('-').is_some_and(|it| it.ends_with(char::is_alphabetic));
        // A narrow column, as a PDF's text has, shows in a second wrapped line as wide as the first.
        let keeps_the_margin = paragraph.iter().nth_back(1).is_some_and(|above| {
            let margin = above.body.chars().count();
            margin.abs_diff(width) * 5 <= margin || (lower_case && above.body.ends_with('-'))
        });
        let is_unfinished = lower_case || last_word.chars().all(char::is_lowercase);
        if (is_hyphenated && lower_case) || (keeps_the_margin && is_unfinished && ends_ahead(rest))
        {
            return true;
        }
    }
    if splitter >= Splitter::V3 && last_word.chars().all(char::is_lowercase) && ends_ahead(rest) {
        let next_width = next.body.chars().count();
        let is_column =
            |other: usize| width >= NARROWEST && width.abs_diff(other) * 3 <= width.max(other);
        let goes_on = lower_case
            || next.body.starts_with(|it: char| it.is_ascii_digit() || "$€£".contains(it));
        let is_last_line = next_width <= width && ends_sentence(next.body);
        // A list of short phrases does not open with a capital and go on in lower case.
        let opens_a_sentence = paragraph.len() > 1 || last.body.starts_with(char::is_uppercase);
        if goes_on
            && opens_a_sentence
            && last.kind == Kind::Plain
            && (is_column(next_width) || is_column(width) && is_last_line)
        {
            return true;
        }
    }
    let dangles = DANGLING.contains(&last_word) && last.body.contains(' ');
    if dangles && (width >= MIN_WIDTH || (lower_case && ends_ahead(rest))) {
        return lower_case || ends_ahead(rest);
    }
    // A wrapper breaks a line only when the next word does not fit.
    let next_width = next.body.chars().count();
    let next_word = next.body.chars().take_while(|&c| c != ' ').count();
    let filled = (width + next_word) * 4 >= next_width * 3;
    if !filled || !(MIN_WIDTH..=MAX_WIDTH).contains(&width) || !ends_ahead(rest) {
        return false;
    }
    let wrapped_before = paragraph
        .iter()
        .nth_back(1)
        .is_some_and(|line| line.body.chars().count() <= width + next_word + 4);
    let mid_sentence = last.body.ends_with(',') || has_inner_stop(last.body);
    let at_margin = width >= FULL_WIDTH && width + next_word >= next_width;
    lower_case || (at_margin && (wrapped_before || (mid_sentence && last.kind == Kind::Plain)))
}

/// Whether a sentence ends in the next few plain lines. Lists, verse and chat often have none.
fn ends_ahead(lines: &[Line]) -> bool {
    lines.iter().take(LOOK_AHEAD).take_while(|line| line.kind == Kind::Plain).any(|line| {
        ends_sentence(chars::tail(line.body, 16))
            || line.body.ends_with(':')
            || has_inner_stop(chars::head(line.body, 4 * MAX_WIDTH))
    })
}

fn has_inner_stop(body: &str) -> bool {
    body.contains(". ")
}

/// Whether the line looks like a statement of code or a record, which a line break does end.
fn is_code(body: &str) -> bool {
    let symbols = body.bytes().filter(|b| b"=_{}[]()<>\\|\t".contains(b)).count();
    body.ends_with(['{', '}'])
        || body.ends_with(");")
        || (body.ends_with(')')
            && body.find('(').is_some_and(|at| at > 0 && !body[..at].contains(' ')))
        || ["(\"", "({", "=\"", " = \"", "\"$", "; //", "  # ", "()"]
            .iter()
            .any(|code| body.contains(code))
        || body.starts_with(['#', '/', '@'])
        || symbols * 10 > body.len()
        || body.split(' ').take(3).any(|word| word == "=")
}
