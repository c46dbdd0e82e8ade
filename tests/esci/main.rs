//! Tests that run the real binary. They are one crate, because each further one links libtorch.

mod access;
mod aggregates;
mod audit;
mod cluster;
mod commands;
mod datasets;
mod errors;
mod evaluation;
mod explain;
mod faults;
mod formats;
mod inputs;
mod jobs;
mod layering;
mod learning;
mod load;
mod models;
mod operations;
mod postgres;
mod registry;
mod setup;
mod support;
mod training;
mod upstream;
