//! Streams the rows of a Parquet file.

use std::{
    io::{self, Read},
    panic::{AssertUnwindSafe, catch_unwind},
};

use anyhow::{Result, ensure};
use parquet::{
    file::reader::{FileReader, SerializedFileReader},
    record::reader::RowIter,
};
use serde_json::Value;

use super::found::Limits;
use crate::{
    chat::Fields,
    problem::{Code, Problem, abridge},
    size,
};

/// Rows are read so many at a time. The library's own number suits rows far smaller than chats.
const BATCH: usize = 32;

type Emit<'a> = &'a mut dyn FnMut(usize, Result<Fields, Problem>) -> Result<()>;

/// Calls `emit` with each row and its number.
pub fn rows(upload: impl Read, limits: Limits, emit: Emit) -> Result<()> {
    let too_large = || {
        let most = limits.unpacked_bytes;
        let detail =
            format!("It unpacks to over {most} bytes. Send less, or raise --max-upload-bytes.");
        Problem::new(Code::LimitExceeded, detail)
    };
    let mut file = tempfile::tempfile()?;
    let most = limits.unpacked_bytes as u64;
    ensure!(io::copy(&mut upload.take(most.saturating_add(1)), &mut file)? <= most, too_large());
    let reader = guarded(|| SerializedFileReader::new(file))?;
    let sizes = reader.metadata().row_groups().iter().map(|it| it.total_byte_size().unsigned_abs());
    ensure!(sizes.fold(0, u64::saturating_add) <= most, too_large());

    let mut rows =
        guarded(|| Ok(RowIter::from_file_into(Box::new(reader)).with_batch_size(BATCH)))?;
    // A dictionary lets one long text stand in any number of rows.
    let mut room = limits.unpacked_bytes;
    for number in 1.. {
        let Some(row) = guarded(|| rows.next().transpose())? else { break };
        let row = guarded(|| Ok(row.to_json_value()))?;
        let bytes = size::bytes_held(&row);
        room = room.checked_sub(bytes).ok_or_else(too_large)?;
        let fields = if let Value::Object(fields) = row { fields } else { Fields::new() };
        emit(number, limits.check_record(bytes).map(|()| fields))?;
    }
    Ok(())
}

/// The library panics on some damaged files.
fn guarded<T>(work: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, Problem> {
    let result = catch_unwind(AssertUnwindSafe(work)).map_err(|_| "it is damaged".to_owned());
    result.and_then(|it| it.map_err(|error| error.to_string())).map_err(|cause| {
        Problem::invalid(format!(
            "This Parquet file cannot be read ({}). Save it with Snappy, gzip or Zstandard, or as JSON Lines.",
            abridge(&cause)
        ))
    })
}
