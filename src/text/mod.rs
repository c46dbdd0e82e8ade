//! From what callers send to sentences that know where they came from.

mod exchange;
mod filler;
mod input;
mod masking;
mod offsets;
mod passage;
pub mod split;
mod warning;

pub use exchange::{Exchange, Prompt, Sentences, prompt_digest};
pub use filler::is_filler;
pub use input::{Message, Text};
pub use offsets::Offsets;
pub use passage::{Origin, Sentence};
pub use warning::{Warning, WarningCode};

#[cfg(test)]
mod tests;
