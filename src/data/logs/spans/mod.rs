//! Calls to an LLM as OpenTelemetry records them, under any of the conventions in use.

mod ancestry;
mod conventions;
mod events;
mod indexed;
pub mod labels;
mod otlp;

pub use ancestry::Ancestry;
pub use conventions::{call, is_traced, names_a_prompt};
pub use events::Events;
pub use otlp::{NESTS, TracedSpan, resource_labels, span, within};
