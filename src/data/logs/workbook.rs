//! Streams the rows of an Excel workbook's sheets.

use std::{fs::File, io::BufReader};

use anyhow::Result;
use calamine::{Data, DataType, Reader, Xlsx};

use super::{
    detect::{Header, LINES_SEARCHED},
    found::Limits,
    workbook_size::{self, LARGEST, too_large, unreadable},
};
use crate::{chat::Fields, problem::Problem};

const MOST_COLUMNS: usize = 1024;

type Row = Result<Fields, Problem>;

/// Calls `emit` with each row's sheet, its number, and its cells by column name. Returns the names
/// of the sheets that have cells but no header.
pub fn rows(
    file: File,
    limits: Limits,
    emit: &mut dyn FnMut(&str, usize, Row) -> Result<()>,
) -> Result<Vec<String>> {
    let mut book = open(file, limits)?;
    let mut unread = Vec::new();
    let mut budget = LARGEST as usize * 4;
    for name in book.sheet_names() {
        let mut cells = book.worksheet_cells_reader(&name).map_err(unreadable)?;
        let mut sheet = Sheet::default();
        let mut next = cells.next_cell().map_err(unreadable)?;
        while let Some(row) = next.as_ref().map(|cell| cell.get_position().0) {
            let mut texts = Vec::new();
            let mut bytes = 0;
            while let Some(cell) = next.take_if(|cell| cell.get_position().0 == row) {
                let column = (cell.get_position().1 as usize).min(MOST_COLUMNS);
                let text = text(cell.get_value().clone().into());
                // One long string may be shared by any number of cells.
                budget = budget.checked_sub(text.len()).ok_or_else(too_large)?;
                bytes += text.len();
                if bytes <= limits.record_bytes {
                    texts.resize(texts.len().max(column + 1), String::new());
                    texts[column] = text;
                }
                next = cells.next_cell().map_err(unreadable)?;
            }
            if let Err(problem) = limits.check_record(bytes) {
                emit(&name, row as usize + 1, Err(problem))?;
            } else if let Some(fields) = sheet.read(texts)? {
                emit(&name, row as usize + 1, fields)?;
            }
        }
        unread.extend((sheet.header.is_none() && sheet.rows_above > 0).then_some(name.clone()));
    }
    Ok(unread)
}

#[derive(Default)]
struct Sheet {
    header: Option<Header>,
    rows_above: usize,
}

impl Sheet {
    fn read(&mut self, cells: Vec<String>) -> Result<Option<Result<Fields, Problem>>> {
        if let Some(header) = &self.header {
            return Ok((!header.is_furniture(&cells)).then(|| header.named(cells)));
        }
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        let header = Header { line: 0, end: 0, delimiter: b',', names: cells };
        let is_header = match header.has_prompt_and_response() {
            (true, has_response) => has_response || self.rows_above == 0 && filled > 1,
            _ => false,
        };
        if is_header && self.rows_above < LINES_SEARCHED {
            header.check()?;
            self.header = Some(header);
        }
        self.rows_above += usize::from(filled > 0);
        Ok(None)
    }
}

fn open(file: File, limits: Limits) -> Result<Xlsx<BufReader<File>>> {
    Ok(Xlsx::new(BufReader::new(workbook_size::measured(file, limits)?)).map_err(unreadable)?)
}

fn text(cell: Data) -> String {
    match cell.as_datetime().filter(|_| cell.is_datetime()) {
        Some(time) => time.format("%Y-%m-%dT%H:%M:%S").to_string(),
        None => cell.to_string().trim().replace("\r\n", "\n"),
    }
}
