//! What the networks are told about sentences, by version.

pub mod featuriser;
pub mod names;
pub mod v1;
pub mod v2;
