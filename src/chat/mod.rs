//! The one [`Conversation`], and its forms on the wire.

mod body;
mod conversation;
mod envelope;
mod messages;
mod node;
mod plain;
mod providers;
mod reader;
pub mod schema;
pub mod sender;
pub mod thinking;
mod tools;
mod usage;
mod writer;

pub use body::{Body, Reading, Response, drop_unread, read_fields};
pub use conversation::{Call, Conversation, Fields, Kind, Message, Part, Place, usual_role};
pub use envelope::is_event_stream;
pub use plain::Text;

#[cfg(test)]
pub mod tests;
