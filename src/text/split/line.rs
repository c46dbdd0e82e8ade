//! Finds lines and says what each is, judged alone.

use std::ops::Range;

use crate::text::split::chars::{self, has_word};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Empty, or without a word: a rule, a table separator, a closing brace.
    Wordless,
    /// A heading, a table row or a tag, which is never split or continued.
    Whole,
    /// Prose that opens with a list marker or a `key:` label, so continues nothing.
    Item,
    Plain,
}

pub(super) struct Line<'a> {
    /// The line without the blanks at its edges.
    pub range: Range<usize>,
    /// The same, less any block quote marks.
    pub body: &'a str,
    pub kind: Kind,
    pub quoted: bool,
    /// Whether it ends with the two spaces that force a line break in Markdown.
    pub hard_break: bool,
}

pub(super) fn lines(text: &str) -> Vec<Line<'_>> {
    let mut lines: Vec<Line> = Vec::new();
    let mut start = 0;
    let breaks = text.match_indices(['\n', '\r', '\x0b', '\x0c', '\u{85}', '\u{2028}', '\u{2029}']);
    for (end, mark) in breaks.chain([(text.len(), "")]) {
        let range = chars::trim(text, start..end);
        start = end + mark.len();
        let inside_crlf = mark == "\n" && text[..end].ends_with('\r');
        // One empty line stands for a run of them, which keeps memory down.
        let repeats = range.is_empty() && lines.last().is_none_or(|last| last.range.is_empty());
        if inside_crlf || repeats {
            continue;
        }
        let whole = &text[range.clone()];
        let body = whole.trim_start_matches(['>', ' ']);
        lines.push(Line {
            range,
            body,
            kind: kind(body),
            quoted: body.len() < whole.len(),
            hard_break: text[..end].ends_with("  "),
        });
    }
    lines
}

fn kind(body: &str) -> Kind {
    if !has_word(body) {
        Kind::Wordless
    } else if is_heading(body) || is_table_row(body) || is_tag(body) {
        Kind::Whole
    } else if marker_len(body) > 0 || has_label(body) || body.starts_with('<') {
        Kind::Item
    } else {
        Kind::Plain
    }
}

/// A longer line that opens with `#` is a paragraph whose line breaks were lost.
const MAX_HEADING: usize = 160;

fn is_heading(body: &str) -> bool {
    body.len() <= MAX_HEADING
        && body.starts_with('#')
        && body.trim_start_matches('#').starts_with([' ', '\t'])
}

fn is_table_row(body: &str) -> bool {
    body.starts_with('|') && body.ends_with('|')
}

/// Whether this is the `---|---` line under a table's header.
pub(super) fn is_table_separator(body: &str) -> bool {
    body.contains('|') && body.contains('-') && body.chars().all(|c| "|-:+ \t".contains(c))
}

fn is_tag(body: &str) -> bool {
    body.starts_with('<') && body.find('>') == Some(body.len() - 1)
}

/// Whether the line opens like `key: value` or `Speaker Name: words`.
fn has_label(body: &str) -> bool {
    let Some((label, rest)) = chars::head(body, 48).split_once([':', '：']) else {
        return false;
    };
    let words = label.split_whitespace().count();
    let spaced = rest.starts_with([' ', '\t', '*']) || !label.is_ascii();
    let named = words == 1 || (words <= 4 && !label.starts_with(char::is_lowercase));
    named && !label.contains(". ") && (spaced || (rest.is_empty() && label.contains('_')))
}

/// The length of the bullet or list number that opens `text` with the space after it, or zero.
pub(super) fn marker_len(text: &str) -> usize {
    let Some((token, _)) = chars::head(text, 16).split_once(char::is_whitespace) else {
        return 0;
    };
    let bullet = matches!(token, "-" | "*" | "+" | "•" | "◦" | "▪" | "‣" | "●" | "·" | "–");
    let numbered = token
        .trim_matches(['*', '_'])
        .trim_start_matches(['(', '['])
        .strip_suffix(['.', ')', ']'])
        .is_some_and(is_ordinal);
    if bullet || numbered { text.ceil_char_boundary(token.len() + 1) } else { 0 }
}

/// Whether `text` is just `1.` or `12)`, as pages converted to text put on a line of its own.
pub(super) fn is_list_number(text: &str) -> bool {
    matches!(text.as_bytes(), [b'1'..=b'9', b'.' | b')'] | [b'1', b'0'..=b'9', b'.' | b')'])
}

/// `3`, `2.1`, `b` or `iv`. Four digits are more likely a year that ends a wrapped sentence.
fn is_ordinal(label: &str) -> bool {
    let number =
        |part: &str| matches!(part.len(), 1..=3) && part.bytes().all(|b| b.is_ascii_digit());
    let roman = |digits: &str| label.len() > 1 && label.chars().all(|c| digits.contains(c));
    let letter = label.len() == 1 && label.bytes().all(|b| b.is_ascii_alphabetic());
    label.split('.').all(number) || letter || roman("ivx") || roman("IVX")
}

/// Whether it has lines that are numbered in a row, as a coding agent's file reader writes them.
pub(super) fn is_listing(text: &str) -> bool {
    let number = |line: &str| {
        let (number, _) = chars::head(line.trim_start(), 12).split_once(['→', '\t', '|', ':'])?;
        number.trim_end().parse::<u32>().ok().map(u64::from)
    };
    let numbers = Vec::from_iter(text.lines().take(12).map(number));
    numbers
        .windows(3)
        .any(|it| matches!(it, [Some(a), Some(b), Some(c)] if a + 1 == *b && b + 1 == *c))
}
