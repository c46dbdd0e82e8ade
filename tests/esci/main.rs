//! Tests that run the real binary. They are one crate, because each further one links libtorch.

mod audit;
mod commands;
mod datasets;
mod errors;
mod evaluation;
mod explain;
mod inputs;
mod jobs;
mod layering;
mod learning;
mod operations;
mod postgres;
mod registry;
mod support;
mod training;
mod upstream;
