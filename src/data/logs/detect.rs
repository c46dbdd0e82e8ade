//! Tells JSON from a table by the first lines, and finds a table's header and delimiter.

use std::io::{self, BufRead, Read};

use super::{
    names::{PROMPT, RESPONSE, simplified},
    spans::names_a_prompt,
};
use crate::{chat::Fields, files::decode, problem::Problem};

pub const LINES_SEARCHED: usize = 50;
const LONGEST_LINE: u64 = 64 << 10;

const BINARY: [(&[u8], &str); 3] = [
    (b"\xd0\xcf\x11\xe0", "an old or encrypted Excel workbook. Save it as .xlsx or CSV"),
    (b"\x1f\x8b", "compressed twice. Unpack it"),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard. Unpack it, or use gzip"),
];

pub enum Layout {
    Json,
    Table(Header),
}

pub struct Header {
    pub line: usize,
    /// Where the rows start, in bytes.
    pub end: usize,
    pub delimiter: u8,
    pub names: Vec<String>,
}

/// Reads no further than it must, so that a pipe is answered line by line. What it read is in `head`.
pub fn detect(text: &mut impl BufRead, head: &mut Vec<u8>) -> io::Result<Result<Layout, Problem>> {
    let mut prompts_only = None;
    let mut first = None;
    for line in 1..=LINES_SEARCHED {
        let start = head.len();
        if text.take(LONGEST_LINE).read_until(b'\n', head)? == 0 {
            break;
        }
        if let Some((_, kind)) = BINARY.iter().find(|(magic, _)| head.starts_with(magic)) {
            return Ok(Err(Problem::invalid(format!("This is {kind}."))));
        }
        if head.get(..2).is_some_and(|first| first.contains(&0)) {
            let kind = "binary, or UTF-16 with no byte-order mark. Save it as UTF-8";
            return Ok(Err(Problem::invalid(format!("This is {kind}."))));
        }
        let row = decode(&head[start..]);
        let row = row.trim_start_matches('\u{feff}');
        if prompts_only.is_none() && starts_json(row) {
            return Ok(Ok(Layout::Json));
        }
        first = first.or((!row.trim().is_empty()).then_some(line));
        for delimiter in *b",\t;|" {
            let header = Header { line, end: head.len(), delimiter, names: cells(row, delimiter) };
            match header.has_prompt_and_response() {
                (true, true) => return Ok(Ok(Layout::Table(header))),
                (true, false) => prompts_only = prompts_only.or(Some(header)),
                _ => {}
            }
        }
    }
    Ok(match (prompts_only, first) {
        (Some(header), _) => Ok(Layout::Table(header)),
        (None, None) => Ok(Layout::Json),
        (None, Some(line)) => Err(Problem::invalid(format!(
            "What starts on line {line} is not JSON, and no header row names a prompt column. \
             Head a table's columns `prompt` and `response`, or `question` and `answer`."
        ))),
    })
}

fn starts_json(row: &str) -> bool {
    let inside = row.trim_start_matches(|c: char| c == '[' || c.is_whitespace());
    inside.starts_with('{') || (row.contains('[') && matches!(inside.trim_end(), "" | "]"))
}

fn cells(row: &str, delimiter: u8) -> Vec<String> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder.delimiter(delimiter).from_reader(row.as_bytes());
    let names = reader.headers().into_iter().flatten();
    names.map(|name| name.trim().trim_matches('"').to_owned()).collect()
}

impl Header {
    pub fn has_prompt_and_response(&self) -> (bool, bool) {
        // Split by the wrong delimiter, "input,text" must not pass for `input_text`.
        let whole = |name: &&str| !name.contains([',', '\t', ';', '|']);
        let names: Vec<&str> = self.names.iter().map(String::as_str).filter(whole).collect();
        if names.iter().any(|name| {
            names_a_prompt(name)
                || matches!(simplified(name).as_str(), "messages" | "conversations")
        }) {
            return (true, true);
        }
        (!matches!(PROMPT.find(&names), Ok(None)), !matches!(RESPONSE.find(&names), Ok(None)))
    }

    /// Refuses columns that would make every row ambiguous.
    pub fn check(&self) -> Result<(), Problem> {
        let names: Vec<&str> = self.names.iter().map(String::as_str).collect();
        PROMPT.find(&names).and(RESPONSE.find(&names)).map(drop)
    }

    /// An empty row, or the header again where two files were joined.
    pub fn is_furniture(&self, cells: &[String]) -> bool {
        cells.iter().all(String::is_empty) || cells == self.names
    }

    pub fn named(&self, cells: Vec<String>) -> Result<Fields, Problem> {
        let names = &self.names;
        let columns = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if cells.iter().skip(columns).any(|cell| !cell.is_empty()) {
            return Err(Problem::invalid(format!(
                "The row has {} cells, but the header names {columns}. Put any text that holds \
                 {:?} in double quotes.",
                cells.len(),
                char::from(self.delimiter)
            )));
        }
        let cells = cells.into_iter().chain(std::iter::repeat(String::new()));
        let named = names.iter().zip(cells).filter(|(name, _)| !name.is_empty());
        Ok(named.map(|(name, cell)| (name.clone(), cell.into())).collect())
    }
}
