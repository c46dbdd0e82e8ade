//! Datasets, their pairs, and what the LLM replied to them.

pub mod copies;
pub mod groundings;
pub mod new_pair;
pub mod pairs;
pub mod replies;
pub mod sets;
pub(super) mod upgrade;
