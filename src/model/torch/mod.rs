//! Calls into libtorch.

pub mod cores;
pub mod device;
pub mod memory;
pub mod script;
pub mod tensors;
