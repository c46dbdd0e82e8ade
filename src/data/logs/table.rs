//! Streams the rows of a CSV or TSV file, each as its cells by column name.

use std::{
    io::{self, BufRead},
    iter::repeat_n,
};

use csv_core::ReadRecordResult;

use super::{detect::Header, found::Limits};
use crate::{chat::Fields, files::decode, problem::Problem};

/// As in a spreadsheet.
const MOST_CELLS: usize = 16_384;
const BUFFER_BYTES: usize = 8 << 10;

pub type NumberedRow = (usize, Result<Fields, Problem>);

/// `text` starts after the header.
pub fn rows(
    header: Header,
    text: impl BufRead,
    limits: Limits,
) -> impl Iterator<Item = io::Result<NumberedRow>> {
    let parser = csv_core::ReaderBuilder::new().delimiter(header.delimiter).build();
    let mut table = Table { line: header.line + 1, header, text, parser, limits };
    std::iter::from_fn(move || table.row().transpose())
}

struct Table<R> {
    header: Header,
    text: R,
    parser: csv_core::Reader,
    limits: Limits,
    /// The line that is read next.
    line: usize,
}

/// Of a row that is over a limit, only the start.
#[derive(Default)]
struct Row {
    /// As it was written. The parser forgives stray quotes in silence, so they are checked here.
    raw: Vec<u8>,
    /// Its cells end to end, and where each ends.
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl<R: BufRead> Table<R> {
    fn row(&mut self) -> io::Result<Option<NumberedRow>> {
        loop {
            let start = self.line;
            let Some(row) = self.read()? else { return Ok(None) };
            let blank_lines = row.raw.iter().take_while(|&&byte| byte == b'\n').count();
            let line = start + blank_lines;
            if row.ends.len() > MOST_CELLS {
                let detail = format!("The row is over the limit of {MOST_CELLS} cells.");
                return Ok(Some((line, Err(Problem::invalid(detail)))));
            }
            if let Err(Problem { code, detail, .. }) = self.limits.check_record(row.raw.len()) {
                let last = (self.line - 1).max(line);
                let detail = format!("{detail} It runs to line {last}; a quote may be left open.");
                return Ok(Some((line, Err(Problem::new(code, detail)))));
            }
            let starts = [0].iter().chain(&row.ends);
            let record = Vec::from_iter(starts.zip(&row.ends).map(|(&a, &b)| &row.text[a..b]));
            let raw = &row.raw[blank_lines..];
            match self.cells(&record, raw.strip_suffix(b"\n").unwrap_or(raw), line) {
                Ok(cells) if self.header.is_furniture(&cells) => {}
                cells => return Ok(Some((line, cells.and_then(|cells| self.header.named(cells))))),
            }
        }
    }

    /// A row that is too large is still read to its end, so that it spoils no other.
    fn read(&mut self) -> io::Result<Option<Row>> {
        let mut row = Row::default();
        let mut text = [0; BUFFER_BYTES];
        let mut ends = [0; 64];
        loop {
            let input = self.text.fill_buf()?;
            let (result, read, written, ended) =
                self.parser.read_record(input, &mut text, &mut ends);
            if row.raw.len() <= self.limits.record_bytes && row.ends.len() <= MOST_CELLS {
                row.raw.extend(&input[..read]);
                row.text.extend(&text[..written]);
                row.ends.extend(&ends[..ended]);
            }
            self.line += input[..read].iter().filter(|&&byte| byte == b'\n').count();
            self.text.consume(read);
            match result {
                ReadRecordResult::Record => return Ok(Some(row)),
                ReadRecordResult::End => return Ok(None),
                _ => {}
            }
        }
    }

    fn cells(&self, record: &[&[u8]], raw: &[u8], line: usize) -> Result<Vec<String>, Problem> {
        let text = |cell: &[u8]| {
            let cell = decode(cell);
            cell.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\x1a".contains(c)).to_owned()
        };
        if is_quoted_properly(record, raw) {
            return Ok(record.iter().copied().map(text).collect());
        }
        // Many writers of TSV never quote, so a cell may simply start with a quotation.
        let plain: Vec<String> =
            raw.split(|&byte| byte == self.header.delimiter).take(MOST_CELLS).map(text).collect();
        let more_lines = raw.trim_ascii_end().iter().filter(|&&byte| byte == b'\n').count();
        let balanced = |cell: &String| cell.matches('"').count().is_multiple_of(2);
        if more_lines == 0 && plain.len() == self.header.names.len() && plain.iter().all(balanced) {
            return Ok(plain);
        }
        Err(Problem::invalid(format!(
            "A quote is left open or is out of place, so all up to line {} is left out. Put the \
             cell in double quotes, and double those inside it.",
            line + more_lines
        )))
    }
}

/// Whether each cell that starts with a quote ends with it, with those inside doubled (RFC 4180).
fn is_quoted_properly(record: &[&[u8]], mut raw: &[u8]) -> bool {
    record.iter().all(|cell| {
        let written = match raw.first() {
            Some(b'"') => {
                let doubled = cell.iter().flat_map(|&it| repeat_n(it, 1 + usize::from(it == b'"')));
                [b'"'].into_iter().chain(doubled).chain([b'"']).collect()
            }
            _ => cell.to_vec(),
        };
        let rest = raw.strip_prefix(written.as_slice());
        raw = rest.and_then(|rest| rest.get(1..)).unwrap_or_default();
        rest.is_some()
    })
}
