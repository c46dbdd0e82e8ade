//! Bundles, and the tensors that go in and out of their TorchScript modules.

mod batch;
mod built_in;
mod bundle;
mod cache;
mod confidence;
mod device;
mod encoder;
mod features;
mod hub;
mod lexicon;
mod loader;
pub mod memory;
mod networks;
mod profile;
mod reference;
mod script;
mod sentence;
pub mod tensors;
mod weights;

pub use batch::Row;
pub use bundle::{Bundle, Manifest, Provenance};
pub use confidence::{Calibration, SIGNS, Signs, logistic, softmax};
pub use device::{DeviceChoice, device_name};
pub use encoder::{Encoder, Tokens, Tuning};
pub use features::{Context, resemblance};
pub use hub::EncoderSource;
pub use lexicon::Lexicon;
pub use loader::{Loader, Model};
pub use networks::Networks;
pub use profile::Profile;
pub use reference::{BUILT_IN_NAMES, Reference, check_name};
pub use script::{Script, with_seed};
pub use sentence::{Answer, Encoded};
