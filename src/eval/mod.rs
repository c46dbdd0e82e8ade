//! Measures a model beside its rivals. Knows nothing of Postgres or HTTP.

mod bootstrap;
mod labelled;
mod ranking;
mod report;

pub use labelled::{Labelled, evaluate};
pub use report::Report;
