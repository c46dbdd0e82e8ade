//! Who asked for a tool call: the request, the rule or the injected instruction behind it.

mod answer;
mod call;
mod features;
mod network;

pub use answer::AskerCalibration;
pub use call::EncodedCall;
pub use network::{Asker, AskerManifest, Question};
