//! The sentence encoder, its weights and its cache.

pub mod cache;
pub mod embed;
pub mod hub;
pub mod languages;
pub mod tunable;
pub mod weights;
