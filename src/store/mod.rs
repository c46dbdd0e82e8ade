//! All that is kept in Postgres.

pub mod audit;
pub mod datasets;
pub mod findings;
pub mod jobs;
pub mod models;
pub mod postgres;
pub mod scrub;
pub mod waiting_prompts;

pub use postgres::database::Database;
pub use postgres::page::{Page, Paging};
pub use postgres::private::PrivatePostgres;

use crate::{
    data::{Metadata, metadata::spellings},
    problem::Problem,
};

pub type Result<T> = std::result::Result<T, Problem>;

/// Text as a searchable column holds it.
fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

fn metadata_json(metadata: &Metadata) -> serde_json::Value {
    metadata.iter().map(|(key, value)| (without_nul(key), without_nul(value))).collect()
}

/// Stored metadata has what is `wanted` if it contains any of these.
fn metadata_patterns(wanted: &Metadata) -> Vec<serde_json::Value> {
    let mut patterns = Vec::from_iter(spellings(wanted).iter().map(metadata_json));
    patterns.dedup();
    patterns
}
