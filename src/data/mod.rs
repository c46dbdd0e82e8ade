//! The one [`Pair`], what is known of it, and the logs that it comes from.

mod grounding;
mod labels;
pub mod logs;
pub mod metadata;
mod pair;
mod renumber;

pub use grounding::{Grounding, Outcome, Reply, ToolUse};
pub use labels::{Citation, Labels, Table};
pub use metadata::Metadata;
pub use pair::Pair;
pub use renumber::Numbering;
