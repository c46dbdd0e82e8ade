//! From pairs to batches of examples.

pub mod batches;
pub mod blur;
pub mod calls;
pub mod context;
pub mod contrasts;
pub mod corpus;
pub mod embeddings;
pub mod labels;
pub mod sampler;
pub mod texts;
