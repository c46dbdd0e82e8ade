//! Decides whether an answer's tool calls may run.

mod policy;
mod ruling;

pub use policy::{Decision, Policy};
pub use ruling::Ruling;
