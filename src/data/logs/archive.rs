//! Zip archives of logs: Inspect's `.eval`, and the exports of ChatGPT and Claude.

use std::{
    fs::File,
    io::{BufReader, Read},
};

use anyhow::Result;
use zip::ZipArchive;

use super::{found::Limits, workbook_size::unreadable};
use crate::files::Bounded;

fn is_a_log(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or_default();
    file.ends_with(".json") && (name.starts_with("samples/") || file.starts_with("conversations"))
}

/// Calls `read` with each log's name and text. Returns whether there was any.
pub fn logs(
    file: &File,
    limits: Limits,
    read: &mut dyn FnMut(&str, &mut dyn Read) -> Result<()>,
) -> Result<bool> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(unreadable)?;
    let mut unpacked = 0;
    let mut has_logs = false;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(unreadable)?;
        let name = entry.name().map_err(unreadable)?.into_owned();
        if is_a_log(&name) {
            has_logs = true;
            let mut entry = Bounded {
                inner: entry,
                read: unpacked,
                limit: limits.unpacked_bytes,
                flag: "--max-upload-bytes",
            };
            read(&name, &mut entry)?;
            unpacked = entry.read;
        }
    }
    Ok(has_logs)
}
