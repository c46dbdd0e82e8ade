//! A model as files, and how models are named.

pub mod built_in;
pub mod files;
mod needs;
pub mod reference;
