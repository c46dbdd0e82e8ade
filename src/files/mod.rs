//! Reading users' files and writing ours.

mod disk;
mod records;

pub use disk::{cache_home, sha256, write_atomically, write_folder_atomically};
pub use records::{expand, open, parse_all, records};
