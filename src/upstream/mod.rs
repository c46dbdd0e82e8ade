//! The operator's LLM: any OpenAI-compatible server. Only the worker uses this module.

mod client;
mod completion;
mod failure;
mod options;
mod session;

pub use client::{Question, Upstream};
pub use options::UpstreamOptions;
pub use session::{Session, Spent};
