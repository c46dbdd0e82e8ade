//! A frozen small LM that reads an exchange once, and tells where its attention went for each target.
//!
//! It generates nothing, and it is local. The idea is AT2's (Cohen-Wang, Chuang and Madry).
//!
//! Attention depends on the whole prompt, so the energy model never sees it. Past the LM's window, a
//! turn is read against overlapping pieces of its prompt, so nothing is cut and cost stays linear.

mod lm;
mod prefixes;
mod transcript;
mod windows;

pub use lm::{LEVELS, Reader, Reuse};
pub use transcript::Transcript;
