//! HTML, whose block elements end a sentence as a line break does.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{Splitter, chars::has_word, json::MAX_RECORD};

const BLOCKS: &str = "article|aside|blockquote|body|br|caption|dd|div|dl|dt|figcaption|footer|form|\
    h[1-6]|head|header|hr|html|li|main|nav|ol|p|pre|script|section|style|table|tbody|thead|title|tr|ul";
const OTHERS: &str =
    "a|b|button|code|em|i|img|input|label|link|meta|small|span|strong|td|th|!doctype";

fn tags(names: &str) -> Regex {
    Regex::new(&format!(r"(?i)<(?<closes>/)?(?<name>{names})(?:\s[^<>]*)?/?>"))
        .expect("they are constants")
}

static BLOCK_TAG: LazyLock<Regex> = LazyLock::new(|| tags(BLOCKS));
/// Prompts also mark their parts with tags of their own, which say something and are not these.
static ANY_TAG: LazyLock<Regex> = LazyLock::new(|| tags(&format!("{BLOCKS}|{OTHERS}")));

/// Prose that only speaks of a tag, such as `<p>`, does not also close one or break a line.
pub fn has_blocks(text: &str) -> bool {
    BLOCK_TAG.captures_iter(text).any(|tag| {
        !is_quoted(text, tag.get_match().start())
            && (tag.name("closes").is_some() || &tag["name"] == "br")
    })
}

fn is_quoted(text: &str, start: usize) -> bool {
    text[..start].ends_with('`')
}

/// Ascending offsets: before each opening block tag, and after each closing one.
pub fn breaks(text: &str) -> Vec<usize> {
    let tags =
        BLOCK_TAG.captures_iter(text).filter(|tag| !is_quoted(text, tag.get_match().start()));
    let edge = |tag: regex::Captures| match tag.name("closes").is_some() || &tag["name"] == "br" {
        true => tag.get_match().end(),
        false => tag.get_match().start(),
    };
    tags.map(edge).collect()
}

/// A unit of nothing but tags joins the text that they open or close, and the lines of a script or a
/// style sheet join each other.
pub fn with_markup_joined(
    text: &str,
    units: Vec<Range<usize>>,
    splitter: Splitter,
) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    // Whether the last unit is waiting for its words, or for the end of its code.
    let mut is_open = false;
    let mut in_code = false;
    for unit in units {
        let piece = &text[unit.clone()];
        let is_markup = !has_word(&ANY_TAG.replace_all(piece, ""));
        let only_closes = is_markup && (piece.starts_with("</") || piece.starts_with("<br"));
        let has_room =
            |last: &Range<usize>| splitter < Splitter::V3 || unit.end - last.start <= MAX_RECORD;
        match joined.last_mut() {
            Some(last) if is_open || in_code && has_room(last) || only_closes => {
                last.end = unit.end
            }
            _ => joined.push(unit),
        }
        is_open = is_markup && (is_open || !only_closes);
        let may_hold_tags = piece.starts_with('<') || in_code;
        for tag in BLOCK_TAG.captures_iter(piece).filter(|_| may_hold_tags) {
            if ["script", "style"].iter().any(|code| tag["name"].eq_ignore_ascii_case(code)) {
                in_code = tag.name("closes").is_none();
            }
        }
    }
    if is_open && let [.., before, last] = joined.as_mut_slice() {
        before.end = last.end;
        joined.pop();
    }
    joined
}
