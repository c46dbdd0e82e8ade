//! Streams the JSON records of a file as people save it: JSON Lines, an array, or indented
//! objects; in UTF-8, UTF-16 or Windows-1252; with any line ends.
//!
//! serde_json's own stream cannot go on after a broken line, or read an array item by item.

use std::{
    fs::File,
    io::{self, BufRead, Bytes, Read},
    iter::Peekable,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use super::text::{decode, normalised};
use crate::problem::{Code, Problem};

/// One may wrap many, as an export of spans does.
const LARGEST_RECORD: usize = 64 << 20;
/// Text in another encoding is held twice, and may treble in size.
const LARGEST_TO_DECODE: usize = 16 << 20;

/// One record's text, which may yet prove not to be JSON, and the line it starts on.
#[derive(Debug, PartialEq)]
pub struct Record {
    pub line: usize,
    pub json: String,
    /// An array opens just before it.
    pub opens_a_list: bool,
}

/// The paths, with each folder replaced by its own visible `.jsonl` and `.json` files in name order.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    expand_to(paths, &[".jsonl", ".json"], 1)
}

/// The same for files with one of these endings, at most `depth` folders down.
pub fn expand_to(paths: &[PathBuf], endings: &[&str], depth: usize) -> Result<Vec<PathBuf>> {
    let name = |entry: &DirEntry| entry.file_name().to_string_lossy().to_lowercase();
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let walk = WalkDir::new(path).min_depth(1).max_depth(depth).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(|it| !name(it).starts_with('.')) {
            let entry = entry.with_context(|| format!("cannot list {}", path.display()))?;
            if !entry.file_type().is_dir() && endings.iter().any(|it| name(&entry).ends_with(it)) {
                files.push(entry.into_path());
            }
        }
    }
    Ok(files)
}

/// Opens a file, or standard input for `-`.
pub fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot open {}", path.display()))?))
}

/// Every record of a file, or an error that names the first bad line.
pub fn parse_all<T>(path: &Path, parse: impl Fn(&str) -> Result<T, Problem>) -> Result<Vec<T>> {
    let parsed = |record: io::Result<Record>| {
        let record = record.with_context(|| format!("cannot read {}", path.display()))?;
        parse(&record.json).with_context(|| format!("{}, line {}", path.display(), record.line))
    };
    records(normalised(open(path)?)).map(parsed).collect()
}

/// `text` must be [`normalised`].
pub fn records(text: impl BufRead) -> impl Iterator<Item = io::Result<Record>> {
    let mut scanner = Scanner { bytes: text.bytes().peekable(), line: 1 };
    std::iter::from_fn(move || scanner.record().transpose())
}

struct Scanner<R: Read> {
    bytes: Peekable<Bytes<R>>,
    line: usize,
}

impl<R: Read> Scanner<R> {
    fn peek(&mut self) -> Option<u8> {
        self.bytes.peek().and_then(|byte| byte.as_ref().ok().copied())
    }

    fn next(&mut self) -> io::Result<Option<u8>> {
        let byte = self.bytes.next().transpose()?;
        self.line += usize::from(byte == Some(b'\n'));
        Ok(byte)
    }

    fn record(&mut self) -> io::Result<Option<Record>> {
        // Between records lie white space, an enclosing array's punctuation, and the byte-order
        // marks of files that were joined end to end.
        let mut opens_a_list = false;
        while self.peek().is_some_and(|byte| {
            byte.is_ascii_whitespace() || b"[],\x1a\xef\xbb\xbf".contains(&byte)
        }) {
            opens_a_list |= self.next()? == Some(b'[');
        }
        let line = self.line;
        let mut bytes = Vec::new();
        let mut depth = 0usize;
        let mut quoted = false;
        let mut escaped = false;
        let mut expects_value = false;
        while let Some(byte) = self.next()? {
            // A broken record ends with its line, so that it spoils no other: JSON has no line
            // end in a string, and an object that starts a line is the next record unless this
            // one is plainly waiting for it.
            let next_starts = self.peek() == Some(b'{') && !expects_value;
            if byte == b'\n' && (quoted || depth == 0 || next_starts) {
                break;
            }
            if bytes.len() == LARGEST_RECORD {
                return Err(too_large(line, LARGEST_RECORD, "Save it as JSON Lines"));
            }
            bytes.push(byte);
            match byte {
                _ if escaped => escaped = false,
                b'\\' if quoted => escaped = true,
                b'"' => quoted = !quoted,
                b'{' | b'[' if !quoted && bytes[0] == b'{' => depth += 1,
                b'}' | b']' if !quoted && depth == 1 => break,
                b'}' | b']' if !quoted => depth = depth.saturating_sub(1),
                _ => {}
            }
            if !byte.is_ascii_whitespace() {
                expects_value = depth > 1 && matches!(byte, b'[' | b',');
            }
        }
        let json = match String::from_utf8(bytes) {
            Ok(json) => json,
            Err(other) if other.as_bytes().len() <= LARGEST_TO_DECODE => decode(other.as_bytes()),
            Err(_) => return Err(too_large(line, LARGEST_TO_DECODE, "Save it as UTF-8")),
        };
        Ok((!json.is_empty()).then_some(Record { line, json, opens_a_list }))
    }
}

fn too_large(line: usize, limit: usize, remedy: &str) -> io::Error {
    let detail = format!("The record on line {line} is over the limit of {limit} bytes. {remedy}.");
    io::Error::other(Problem::new(Code::LimitExceeded, detail))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(bytes: &[u8]) -> Vec<(usize, Option<Value>)> {
        let parsed = |record: Record| (record.line, serde_json::from_str(&record.json).ok());
        records(normalised(bytes)).map(|record| parsed(record.unwrap())).collect()
    }

    #[test]
    fn every_way_of_saving_gives_the_same_records() {
        let lines = "{\"a\": \"café }\\\"\"}\n{\"b\": [{\"c\": 1}]}\n";
        let utf16: Vec<u8> =
            format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let expected = [json!({"a": "café }\""}), json!({"b": [{"c": 1}]})];
        for file in [
            lines.into(),
            format!("\u{feff}\r\n{}", lines.replace('\n', "\r\n\r\n\u{feff}")).into(),
            lines.replace('\n', "\r").into(),
            utf16,
            encoding_rs::WINDOWS_1252.encode(lines).0.into_owned(),
            serde_json::to_vec(&expected).unwrap(),
            serde_json::to_vec_pretty(&expected).unwrap(),
            format!("{:#}\n{:#}", expected[0], expected[1]).replace("  ", "").into(),
        ] {
            let values: Vec<_> = read(&file).into_iter().map(|(_, value)| value.unwrap()).collect();
            assert_eq!(values, expected, "{}", String::from_utf8_lossy(&file));
        }
    }

    #[test]
    fn a_broken_line_spoils_no_other() {
        let file = b"title {\n{\"a\": \"cut\n{\"a\": 1}\n{\"a\": [2\n\n{\"a\": 3,\n{\"a\": 4}";
        let good = |a: i32| Some(json!({"a": a}));
        assert_eq!(
            read(file),
            [(1, None), (2, None), (3, good(1)), (4, None), (6, None), (7, good(4))]
        );
    }
}
