//! esci says which sentences of a prompt caused which sentences of an LLM's answer.
//!
//! Its interfaces are the `esci` command and its HTTP API; this library only holds their code.

mod blocking;
mod chat;
mod cli;
mod data;
mod duration;
mod eval;
mod explain;
mod files;
mod guard;
mod import;
mod jobs;
mod json;
mod llm;
mod memo;
mod metrics;
mod model;
mod notify;
mod observer;
mod problem;
mod progress;
mod random;
mod secrets;
mod serve;
mod size;
mod store;
mod table;
mod text;
mod train;
mod warning;

pub use cli::main;
