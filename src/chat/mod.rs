//! The one [`Conversation`], and its forms on the wire.

mod binary;
mod body;
mod conversation;
mod details;
mod envelope;
mod messages;
mod node;
mod plain;
mod providers;
mod reader;
pub mod schema;
pub mod sender;
mod settings;
pub mod thinking;
mod tools;
mod usage;
mod writer;
mod written;

pub use body::{Body, Reading, Response, drop_unread, read_fields};
pub use conversation::{Call, Conversation, Fields, Kind, Message, Part, Place, usual_role};
pub use details::CallDetails;
pub use envelope::is_event_stream;
pub use plain::Text;
pub use written::Passage;

#[cfg(test)]
pub mod tests;
