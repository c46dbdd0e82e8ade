//! What goes into the reader, and what comes out.

use std::{fmt, io::Read, sync::Arc};

use crate::{
    chat::Fields,
    problem::{Code, Problem},
};

pub struct Source {
    /// An upload has none.
    pub name: Option<Arc<str>>,
    pub reader: Box<dyn Read + Send>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// What a gzipped file may unpack to.
    pub unpacked_bytes: usize,
    /// A line, a row or one of a wrapper's records.
    pub record_bytes: usize,
}

impl Limits {
    pub(super) fn check_record(self, bytes: usize) -> Result<(), Problem> {
        if bytes <= self.record_bytes { Ok(()) } else { Err(self.record_too_large()) }
    }

    pub(super) fn record_too_large(self) -> Problem {
        let detail = format!(
            "The record is over the limit of {} bytes. Send less, or raise --max-body-bytes.",
            self.record_bytes
        );
        Problem::new(Code::LimitExceeded, detail)
    }
}

#[derive(Debug)]
pub enum Found {
    Pair(Fields),
    /// This record is left out. It spoils no other.
    Bad(Problem),
    /// Something was passed over. Each note is given once, at the first place it applies.
    Note(String),
}

#[derive(Clone, Debug)]
pub struct Location {
    pub file: Option<Arc<str>>,
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.file {
            Some(file) => write!(out, "{file}, line {}", self.line),
            None => write!(out, "Line {}", self.line),
        }
    }
}
