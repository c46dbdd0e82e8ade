//! Reads logs as they come. Whatever their format, each pair leaves in the form that /explain takes.

mod agents;
mod archive;
mod batch;
mod completion;
mod describe;
mod detect;
mod embedded;
mod exports;
mod found;
mod frameworks;
mod names;
mod pair;
mod parquet;
mod reader;
mod retrieved;
pub mod spans;
mod stream;
mod table;
mod time;
mod workbook;
mod workbook_size;
mod wrapper;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::{files, progress};

pub use agents::claude_code;
pub use found::{Found, Limits, Location, Source};
pub use pair::pairs;
pub use reader::{is_foreign_field, is_request_field, read};

const ENDINGS: [&str; 10] =
    [".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".gz", ".parquet", ".traj", ".eval"];
const DEEPEST_FOLDER: usize = 16;

/// The logs at `paths`, which may be folders. Each is opened when its turn comes.
pub fn sources(
    paths: &[PathBuf],
    show_progress: bool,
) -> Result<impl Iterator<Item = Result<Source>> + Send + use<>> {
    let mut found = files::expand_to(paths, &ENDINGS, DEEPEST_FOLDER)?;
    found.retain(|it| paths.contains(it) || !agents::is_beside_a_log(it));
    ensure!(!found.is_empty(), "found no files that end in {}", ENDINGS.join(", "));
    let paths = found;
    Ok(paths.into_iter().map(move |path| {
        let name = path.display().to_string();
        let mut reader = files::open(&path)?;
        if show_progress {
            let size = path.metadata().map_or(0, |file| file.len());
            reader = Box::new(progress::bytes(&name, size).wrap_read(reader));
        }
        Ok(Source { name: Some(name.into()), reader })
    }))
}

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;
