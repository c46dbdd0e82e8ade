//! Finds where the sentences of one prose block end.
//!
//! `sentencex` finds the candidate punctuation and judges it (see [`stop`]). Its whole-text
//! driver is not used: that is quadratic in a paragraph's length, and never splits inside a
//! quotation, brackets or a list item, where prompts hold whole documents.

use std::sync::LazyLock;

use super::Splitter;
use regex::Regex;
use sentencex::languages::{English, Language};

use crate::text::split::chars::{self, is_closer};
use crate::text::split::{inline_list, line, spans, stop};

/// Ascending offsets at which to cut `text`.
pub(super) fn cuts(text: &str, splitter: Splitter) -> Vec<usize> {
    let mut cuts = Vec::new();
    let mut start = 0;
    for item in inline_list::item_starts(text) {
        cut_item(&text[start..item], start, splitter, &mut cuts);
        cuts.push(item);
        start = item;
    }
    cut_item(&text[start..], start, splitter, &mut cuts);
    cuts
}

fn cut_item(text: &str, offset: usize, splitter: Splitter, cuts: &mut Vec<usize>) {
    let mut marks = English {}.get_sentence_break_regex().find_iter(text).peekable();
    if marks.peek().is_none() {
        return;
    }
    let mut spans = spans::protected(text).into_iter().peekable();
    // Punctuation before this offset is part of a list marker or of the last sentence's end.
    let mut settled = after_markers(text, 0);
    for mark in marks {
        if mark.start() < settled {
            continue;
        }
        let end = after_closers(text, mark.end(), splitter);
        while spans.next_if(|span| span.end <= end).is_some() {}
        let protected = spans.peek().is_some_and(|span| span.start < mark.start());
        if end < text.len() && !protected && stop::ends_sentence(text, mark.range(), end) {
            cuts.push(offset + end);
            settled = after_markers(text, end);
        }
    }
}

/// Skips the quote marks, bullet and number that open a sentence, as in `> - 2. Stir`.
fn after_markers(text: &str, start: usize) -> usize {
    let mut rest = &text[start..];
    for _ in 0..2 {
        rest = rest.trim_start_matches(|c| chars::is_blank(c) || c == '>' || c == '#');
        rest = &rest[line::marker_len(rest)..];
    }
    text.len() - rest.len()
}

/// Skips the closing marks and citations that belong to a sentence, as in `done." [3]`.
fn after_closers(text: &str, start: usize, splitter: Splitter) -> usize {
    let mut rest = &text[start..];
    loop {
        let next = after_source(rest)
            .filter(|_| splitter >= Splitter::V3)
            .or_else(|| rest.strip_prefix(is_closer))
            .or_else(|| rest.strip_prefix("\\)"))
            .or_else(|| rest.strip_prefix("\\]"))
            .or_else(|| after_end_tag(rest))
            .or_else(|| after_citation(rest))
            .or_else(|| after_emoticon(rest))
            .or_else(|| after_footnote(rest).filter(|_| splitter >= Splitter::V2));
        match next {
            Some(next) => rest = next,
            None => return text.len() - rest.len(),
        }
    }
}

/// A raised mark in HTML, ChatGPT's private-use marks, or a link that only cites.
fn after_source(text: &str) -> Option<&str> {
    static SOURCE: LazyLock<Regex> = LazyLock::new(|| {
        let raised = r"<sup[^<>]*>(?:[^<]|</?(?:a|span)\b[^<>]*>)*</sup>";
        let private = r" ?\u{e200}[^\u{e201}]*\u{e201}";
        let link = r"\[[^\[\]\n]*\]\([^\s()]*\)";
        let numbered = r" ?\[\[?\^?[0-9]+\]?\]\([^\s()]*\)";
        let pattern =
            format!(r"^(?:{raised}|{private}|{numbered}|{link}| ?\({link}(?:, {link})*\))");
        Regex::new(&pattern).expect("the pattern is a constant")
    });
    let may_be_one = text.trim_start_matches(' ').starts_with(['<', '[', '(', '\u{e200}']);
    let found = may_be_one.then(|| SOURCE.find(chars::head(text, 600)))??;
    Some(&text[found.end()..])
}

fn after_end_tag(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("</")?;
    rest.trim_start_matches(char::is_alphanumeric).strip_prefix('>')
}

fn after_citation(text: &str) -> Option<&str> {
    let inside = text.strip_prefix(' ').unwrap_or(text).strip_prefix('[')?;
    let rest = inside.trim_start_matches(|c: char| c.is_ascii_digit() || "^,-– ".contains(c));
    rest.strip_prefix(']').filter(|_| rest.len() < inside.len())
}

/// A raised number, or a source's name in brackets that touches the sentence, as in `six.[doc1]`.
fn after_footnote(text: &str) -> Option<&str> {
    if let Some(rest) = text.strip_prefix(|c| "⁰¹²³⁴⁵⁶⁷⁸⁹†".contains(c)) {
        return Some(rest);
    }
    let inside = text.strip_prefix(['[', '【'])?;
    let end = chars::head(inside, 40).find([']', '】'])?;
    let rest = &inside[inside.ceil_char_boundary(end + 1)..];
    // Before a bracket, it is the text of a link.
    (!rest.starts_with('(')).then_some(rest)
}

fn after_emoticon(text: &str) -> Option<&str> {
    let text = text.strip_prefix(' ')?;
    [":)", ":-)", ":(", ":-(", ";)", ";-)", ":D", ":P"]
        .iter()
        .find_map(|face| text.strip_prefix(face))
}
