//! From a conversation to sentences that know where they came from.

mod action;
mod arguments;
mod boilerplate;
mod digest;
mod filler;
pub mod grams;
mod masking;
mod offsets;
mod sentence;
mod span;
pub mod split;
pub mod values;

pub use action::{action_text, argument_values, in_words, name_text};
pub use arguments::ToolCall;
pub use digest::{PromptDigest, leading_number, text_digest};
pub use filler::is_filler;
pub use offsets::Offsets;
pub use sentence::{Sentence, sentences};
pub use span::Span;

#[cfg(test)]
mod tests;
pub use boilerplate::is_boilerplate;
