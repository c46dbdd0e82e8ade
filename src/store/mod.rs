//! All that is kept in Postgres.

pub mod aggregates;
pub mod audit;
pub mod budget;
mod database;
pub mod datasets;
pub mod entry;
pub mod erasure;
pub mod explained;
mod facts;
mod filter;
pub mod groundings;
pub mod import;
pub mod job_spec;
pub mod jobs;
pub mod lease;
mod page;
mod private;
pub mod queue;
pub mod recorder;
pub mod registry;
pub mod schedules;

pub use database::Database;
pub use page::{Page, Paging};
pub use private::PrivatePostgres;

use crate::problem::Problem;

pub type Result<T> = std::result::Result<T, Problem>;

/// Text as a searchable column holds it.
fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

pub type Metadata = std::collections::BTreeMap<String, String>;

fn metadata_json(metadata: &Metadata) -> serde_json::Value {
    metadata.iter().map(|(key, value)| (without_nul(key), without_nul(value))).collect()
}
