//! The audit record.

pub mod aggregates;
mod as_pair;
pub mod asked;
mod by_metadata;
pub mod checks;
pub mod corrections;
pub(super) mod deflated;
pub mod entry;
pub mod erasure;
pub mod expiry;
pub mod explained;
pub mod facts;
pub mod filter;
pub mod links;
mod masked;
pub mod pending;
pub mod piece;
pub mod pieces;
pub mod recorder;
pub mod records;
pub mod row;
mod stored;
pub mod traces;
