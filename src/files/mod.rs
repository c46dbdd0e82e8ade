//! Reading users' files and writing ours.

mod disk;
mod packed;
mod records;
mod text;

pub use disk::{cache_home, sha256, write_atomically, write_folder_atomically};
pub use packed::{Bounded, gunzipped, peek};
pub use records::{expand, expand_to, open, parse_all, records};
pub use text::{decode, normalised};
