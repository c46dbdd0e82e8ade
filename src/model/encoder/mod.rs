//! The sentence encoder, its weights and its cache.

pub mod cache;
pub mod embed;
pub mod hub;
pub mod languages;
mod tokens;
pub mod tunable;
pub mod weights;
