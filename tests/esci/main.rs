//! Tests that run the real binary. They are one crate, because each further one links libtorch.

mod commands;
mod errors;
mod explain;
mod inputs;
mod layering;
mod operations;
mod support;
mod training;
