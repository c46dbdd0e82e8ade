//! esci says which sentences of a prompt caused which sentences of an LLM's answer.
//!
//! Its interfaces are the `esci` command and its HTTP API; this library only holds their code.

mod blocking;
mod catalog;
mod cli;
mod duration;
mod eval;
mod explain;
mod files;
mod http;
mod logs;
mod metrics;
mod model;
mod problem;
mod progress;
mod service;
mod store;
mod text;
mod train;
mod upkeep;
mod upstream;
mod worker;

pub use cli::main;
