//! The HTTP service: its routes, its loaded models and its chores.

pub mod catalog;
mod guard;
pub mod http;
pub mod litellm;
pub mod otlp;
pub mod pasted;
pub mod service;
pub mod traces;
pub mod upkeep;
