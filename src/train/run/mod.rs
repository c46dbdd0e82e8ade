//! A run from its plan to its bundle.

mod asker;
pub mod calibrate;
pub mod checkpoint;
pub mod comparison;
mod earlier;
pub mod encoder;
pub mod learning_rate;
pub mod optimizer;
pub mod plan;
mod regression;
pub mod trainer;
