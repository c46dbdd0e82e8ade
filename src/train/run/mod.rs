//! A run from its plan to its bundle.

mod asker;
pub mod calibrate;
pub mod checkpoint;
pub mod comparison;
pub mod learning_rate;
pub mod optimizer;
pub mod plan;
mod regression;
pub mod trainer;
