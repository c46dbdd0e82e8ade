//! Tells people of findings: at least once, and only at the addresses that the operator set.

mod courier;
mod tracer;
mod webhook;

pub use courier::{Courier, NotifyOptions};
