//! Splits a list or dict as Python prints it, by giving it the shape of JSON.

use std::ops::Range;

use super::{Splitter, chars, json};

/// `None` for any other text. Otherwise as [`json::fields`].
pub fn fields(text: &str, splitter: Splitter) -> Option<Vec<Range<usize>>> {
    let root = chars::trim(text, 0..text.len());
    if !text[root.clone()].starts_with(['{', '[']) {
        return None;
    }
    let bytes = &text.as_bytes()[..root.end];
    let mut shape = bytes.to_vec();
    let mut closers = Vec::new();
    // Within parentheses, as of a tuple or of `date(2024, 5, 1)`, everything is one plain value.
    let mut parentheses = 0usize;
    let mut has_string = false;
    let mut at = root.start;
    while at < root.end {
        let byte = bytes[at];
        let end = if matches!(byte, b'\'' | b'"') { string_end(bytes, at)? } else { at + 1 };
        parentheses += usize::from(byte == b'(');
        match byte {
            _ if parentheses > 0 => shape[at..end].fill(b'x'),
            b'\'' | b'"' => {
                shape[at..end].fill(b'x');
                shape[at] = b'"';
                shape[end - 1] = b'"';
            }
            b'[' => closers.push(b']'),
            b'{' => closers.push(b'}'),
            b']' | b'}' if closers.pop()? != byte || closers.is_empty() != (end == root.end) => {
                return None;
            }
            b']' | b'}' | b',' | b':' | b' ' | b'\n' | b'\r' | b'\t' => {}
            _ if byte.is_ascii_alphanumeric() || b"+-._<>".contains(&byte) => shape[at] = b'x',
            _ => return None,
        }
        parentheses = parentheses.saturating_sub(usize::from(byte == b')'));
        has_string |= end > at + 1;
        at = end;
    }
    (has_string && closers.is_empty()).then(|| json::fields_by_shape(text, &shape, splitter))?
}

/// The offset after the string that opens at `start`. An apostrophe within a word opens none.
fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    if !b"[{(,:= \n".contains(&bytes[start - 1]) {
        return None;
    }
    let mut at = start + 1;
    while *bytes.get(at)? != bytes[start] {
        at += 1 + usize::from(bytes[at] == b'\\');
    }
    b",:]})> \r\n".contains(bytes.get(at + 1)?).then_some(at + 1)
}
