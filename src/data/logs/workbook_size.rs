//! Measures a workbook before it is opened. The sizes that an archive states may be false, so it
//! is unpacked once to count.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
};

use anyhow::{Result, ensure};
use quick_xml::{Reader, events::Event};
use zip::ZipArchive;

use super::found::Limits;
use crate::problem::{Code, Problem};

/// What it may unpack to.
pub const LARGEST: u64 = 256 << 20;
/// Cells are streamed. The rest, above all its table of strings, is held in memory.
const MOST_HELD: u64 = 64 << 20;
const BYTES_PER_ELEMENT: u64 = 24;
const MOST_ENTRIES: usize = 10_000;
const DEEPEST: usize = 64;
/// Each entry of a zip archive's directory starts with this.
const ENTRY: u32 = u32::from_be_bytes(*b"PK\x01\x02");

/// A zip archive in a nameless temporary file.
pub fn spooled(upload: impl Read) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    ensure!(io::copy(&mut upload.take(LARGEST + 1), &mut file)? <= LARGEST, too_large());
    file.rewind()?;
    ensure!(entries(&file)? <= MOST_ENTRIES, over(format!("has over {MOST_ENTRIES} files in it")));
    Ok(file)
}

/// The workbook, if it is within the limits.
pub fn measured(mut file: File, limits: Limits) -> Result<File> {
    let mut archive = ZipArchive::new(BufReader::new(&file)).map_err(unreadable)?;
    let mut unpacked = 0;
    let mut held = 0;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(unreadable)?;
        let (bytes, tags) = count(entry.take(LARGEST + 1 - unpacked)).map_err(unreadable)?;
        unpacked += bytes;
        ensure!(unpacked <= LARGEST, too_large());
        // Any entry may be named as a sheet, so one that is no plain XML counts as if it were all
        // held, parsed and copied.
        let entry = archive.by_index(index).map_err(unreadable)?;
        held += held_of(entry, limits).unwrap_or(3 * bytes + tags * BYTES_PER_ELEMENT);
        ensure!(held <= MOST_HELD, over(format!("would take over {MOST_HELD} bytes of memory")));
    }
    drop(archive);
    file.rewind()?;
    Ok(file)
}

fn entries(file: &File) -> io::Result<usize> {
    let mut last_four = 0;
    BufReader::new(file).bytes().try_fold(0, |count, byte| {
        last_four = last_four << 8 | u32::from(byte?);
        Ok(count + usize::from(last_four == ENTRY))
    })
}

/// Its bytes, and how many of them could start a tag.
fn count(entry: impl Read) -> io::Result<(u64, u64)> {
    let mut entry = BufReader::new(entry);
    let (mut bytes, mut tags) = (0, 0);
    while let chunk @ [_, ..] = entry.fill_buf()? {
        let length = chunk.len();
        tags += chunk.iter().filter(|&&byte| byte == b'<').count() as u64;
        bytes += length as u64;
        entry.consume(length);
    }
    Ok((bytes, tags))
}

/// About what stays in memory. `None` if it is not well-formed, or a cell or a string is too long.
fn held_of(entry: impl Read, limits: Limits) -> Option<u64> {
    let longest = limits.record_bytes as u64;
    let mut xml = Reader::from_reader(BufReader::new(entry).take(longest));
    let mut buffer = Vec::new();
    // For each open element, whether it is or is within a cell or a string, and a sheet's cells.
    let mut open: Vec<(bool, bool)> = Vec::new();
    let mut held = 0;
    loop {
        let (in_text, in_cells) = open.last().copied().unwrap_or_default();
        if !in_text {
            xml.get_mut().set_limit(longest);
        }
        buffer.clear();
        let start = xml.buffer_position();
        let event = xml.read_event_into(&mut buffer).ok()?;
        let is_element = matches!(event, Event::Start(_) | Event::Empty(_));
        match event {
            Event::Start(tag) => {
                let name = tag.local_name().into_inner();
                let is_cells = name == "sheetData" && open.len() == 1;
                let is_string = name == "si";
                open.push((
                    in_text || is_string || name == "c",
                    (in_cells || is_cells) && !is_string,
                ));
            }
            Event::End(_) => drop(open.pop()),
            Event::Eof if xml.get_ref().limit() > 0 => return open.is_empty().then_some(held),
            _ => {}
        }
        if xml.get_ref().limit() == 0 || open.len() > DEEPEST {
            return None;
        }
        if !in_cells {
            held += xml.buffer_position() - start + u64::from(is_element) * BYTES_PER_ELEMENT;
        }
    }
}

pub fn unreadable(error: impl std::fmt::Display) -> Problem {
    Problem::invalid(format!(
        "This zip archive is no workbook or export that esci can read ({error}). Unpack it, or save it as CSV."
    ))
}

pub fn too_large() -> Problem {
    over(format!("unpacks to over {LARGEST} bytes"))
}

fn over(limit: String) -> Problem {
    Problem::new(Code::LimitExceeded, format!("The workbook {limit}. Save it as CSV."))
}
