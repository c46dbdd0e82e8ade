//! Keeps tokens, private keys and passwords out of what is stored.

mod labels;
mod mask;
mod scanner;

#[cfg(test)]
mod tests;

pub use labels::{names_a_credential, safe_label};
pub use mask::{Secrets, masked};
