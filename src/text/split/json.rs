//! Splits JSON by field and record.

use super::{Splitter, pieces, python};
use std::ops::Range;

use serde::de::IgnoredAny;

use crate::text::split::chars;

/// A flat object or array of up to this many bytes is one unit.
pub const MAX_RECORD: usize = 240;
/// A string of more than this many bytes is split into sentences.
pub const MAX_STRING: usize = 120;

/// The fields and records of a JSON object or array, as byte ranges into `text`.
///
/// Gives `None` for any other text, and for `{}` and `[]`. The ranges keep the promises of
/// [`sentences`](super::sentences), but may leave out brackets, braces and commas. The key of a
/// value that is split stays with the value's first unit.
pub fn fields(text: &str, splitter: Splitter) -> Option<Vec<Range<usize>>> {
    let root = chars::trim(text, 0..text.len());
    if !text[root.clone()].starts_with(['{', '[']) {
        return None;
    }
    // Neither this check nor the scan below recurses, so any depth of nesting is safe.
    serde_json::from_str::<IgnoredAny>(&text[root.clone()]).ok()?;
    fields_by_shape(text, text.as_bytes(), splitter)
}

/// `shape` is as long as `text`, and has JSON's punctuation where `text` has its own.
pub fn fields_by_shape(text: &str, shape: &[u8], splitter: Splitter) -> Option<Vec<Range<usize>>> {
    let root = chars::trim(text, 0..text.len());
    let bytes = &shape[..root.end];
    let mut units = Vec::new();
    // Where the outermost key that is in no unit yet starts.
    let mut key = None;
    let mut at = root.start + 1;
    while let Some(&byte) = bytes.get(at) {
        let end = match byte {
            b'"' => Some(string_end(bytes, at)),
            b'{' | b'[' => record_end(bytes, at),
            b'}' | b']' | b',' | b':' | b' ' | b'\t' | b'\n' | b'\r' => None,
            _ => Some(scalar_end(bytes, at)),
        };
        let Some(end) = end else {
            at += 1;
            continue;
        };
        if bytes[end..].trim_ascii_start().starts_with(b":") {
            key.get_or_insert(at);
        } else {
            let mut start = key.take().unwrap_or(at);
            if byte == b'"' && end - at > MAX_STRING {
                for cut in string_cuts(&text[at + 1..end - 1], splitter) {
                    units.push(chars::trim(text, start..at + 1 + cut));
                    start = at + 1 + cut;
                }
            }
            units.push(start..end);
        }
        at = end;
    }
    (!units.is_empty()).then_some(units)
}

/// The offset after the string that opens at `start`, or the end of `bytes` if it is cut off.
fn string_end(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    bytes.len()
}

fn scalar_end(bytes: &[u8], start: usize) -> usize {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    start + 1 + bytes[start + 1..].iter().take_while(is_part).count()
}

/// The offset after the container that opens at `start`, if it is small and flat. An object that
/// holds arrays of plain values counts as flat.
fn record_end(bytes: &[u8], start: usize) -> Option<usize> {
    let bytes = &bytes[..bytes.len().min(start + MAX_RECORD)];
    let mut in_array = bytes[start] == b'[';
    let mut at = start + 1;
    loop {
        match *bytes.get(at)? {
            b'"' => at = string_end(bytes, at) - 1,
            b'[' if !in_array => in_array = true,
            b'[' | b'{' => return None,
            b']' if bytes[start] == b'{' => in_array = false,
            b']' | b'}' => return Some(at + 1),
            _ => {}
        }
        at += 1;
    }
}

fn records(text: &str, splitter: Splitter) -> Option<Vec<Range<usize>>> {
    fields(text, splitter).or_else(|| python::fields(text, splitter))
}

/// As [`fields`], for records that are written out within one JSON string.
pub fn quoted_fields(text: &str, splitter: Splitter) -> Option<Vec<Range<usize>>> {
    let root = chars::trim(text, 0..text.len());
    let inside = text[root.clone()].strip_prefix('"')?.strip_suffix('"')?;
    records(&serde_json::from_str::<String>(&text[root.clone()]).ok()?, splitter)?;
    let cuts = string_cuts(inside, splitter).into_iter().map(|cut| cut + 1).collect();
    Some(pieces(root, cuts).map(|it| chars::trim(text, it)).collect())
}

/// Where the second and later sentences start in the inside of a JSON string.
pub fn string_cuts(raw: &str, splitter: Splitter) -> Vec<usize> {
    let decoded: String = unescape(raw).map(|(_, c)| c).collect();
    // Each layer of quoting doubles the backslashes, so this cannot recurse far.
    let inner =
        (splitter >= Splitter::V3 && raw.contains(['{', '['])).then(|| records(&decoded, splitter));
    let units = inner.flatten().unwrap_or_else(|| splitter.prose(&decoded));
    let mut starts = units.into_iter().skip(1).peekable();
    let mut cuts = Vec::new();
    let mut position = 0;
    for (at, c) in unescape(raw) {
        if starts.next_if(|unit| unit.start == position).is_some() {
            cuts.push(at);
        }
        position += c.len_utf8();
    }
    cuts
}

/// The characters that `raw` stands for, each with the offset of its spelling.
fn unescape(raw: &str) -> impl Iterator<Item = (usize, char)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = raw.get(at..)?;
        let (c, len) = match rest.as_bytes() {
            [b'\\', b'u', ..] => unicode_escape(rest),
            [b'\\', b'n', ..] => ('\n', 2),
            [b'\\', b'r', ..] => ('\r', 2),
            [b'\\', b't' | b'b' | b'f', ..] => ('\t', 2),
            [b'\\', other, ..] => (char::from(*other), 2),
            _ => rest.chars().next().map(|c| (c, c.len_utf8()))?,
        };
        at += len;
        Some((at - len, c))
    })
}

/// The character spelt by the `\u` escape or surrogate pair that opens `text`, and its length.
fn unicode_escape(text: &str) -> (char, usize) {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    match char::decode_utf16([0, 6].into_iter().map_while(unit)).next() {
        Some(Ok(c)) => (c, 6 * c.len_utf16()),
        _ => (char::REPLACEMENT_CHARACTER, 6),
    }
}
