//! Bundles, and the tensors that go in and out of their TorchScript modules.

mod asker;
mod bundle;
mod encoder;
mod encoding;
mod features;
mod loader;
mod networks;
mod reader;
mod scorer;
mod shortlist;
mod support;
pub mod torch;

pub use asker::{Asker, AskerCalibration, EncodedCall, Question};
pub use bundle::files::{Bundle, Provenance};
pub use bundle::reference::{BUILT_IN_NAMES, Reference, check_name};
pub use encoder::embed::{Encoder, Tokens, Tuning};
pub use encoder::tunable::TunableEncoder;
pub use encoding::Unfinished;
pub use features::featuriser::Featuriser;
pub use features::v1::confidence::{Calibration, ConfidenceInputs, logistic, softmax};
pub use features::v1::lexicon::Lexicon;
pub use features::v1::pairs::{PromptContext, resemblance};
pub use features::v1::sentence::{EncodedPair, EncodedSentence, ResponseSentence};
pub use features::{
    v1::lexicon::{Key, keys},
    v2::cues::{Placement, Role},
};
pub use loader::{Loader, Model};
pub use networks::calls::Networks;
pub use networks::profile::Profile;
pub use reader::{Reader, Reuse, Transcript};
pub use scorer::{Inquiry, Sources};
pub use support::{Entailer, Supporter};
pub use torch::device::{DeviceChoice, device_name};
pub use torch::script::{Script, with_seed};
