//! The architectures that training can start from. models/export.py writes their graphs.
//!
//! `paper` has all-mpnet-base-v2 and a width of 768, and multiplies embeddings by its masks. The
//! others have a width of 64, and add log(mask) to attention, so that 0 equals deletion.

use serde::{Deserialize, Serialize};

use crate::model::{encoder::hub::EncoderSource, features::featuriser::Featuriser};

impl EncoderSource {
    pub fn graph(&self) -> &'static [u8] {
        match self.words_only {
            true => include_bytes!("../../../models/graphs/words.pt"),
            false => include_bytes!("../../../models/graphs/encoder.pt"),
        }
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    utoipa::ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    /// Small, with pair features, for prompts of any length
    #[default]
    Default,
    /// The default's networks over static word vectors, with no transformer
    Fast,
    /// The default's networks, also fed by a small LM that reads the whole exchange
    Deep,
    /// The paper's tables 3 and 4; training it in full needs a GPU
    Paper,
}

impl Profile {
    /// The energy model's graph and the interpreter's.
    pub fn graphs(self) -> [&'static [u8]; 2] {
        match self {
            Self::Deep => [
                include_bytes!("../../../models/graphs/default-energy.pt"),
                include_bytes!("../../../models/graphs/deep-interpreter.pt"),
            ],
            Self::Default | Self::Fast => [
                include_bytes!("../../../models/graphs/default-energy.pt"),
                include_bytes!("../../../models/graphs/default-interpreter.pt"),
            ],
            Self::Paper => [
                include_bytes!("../../../models/graphs/paper-energy.pt"),
                include_bytes!("../../../models/graphs/paper-interpreter.pt"),
            ],
        }
    }

    /// For a model that is trained from nothing. A fine-tune keeps its parent's.
    pub fn featuriser(self) -> Featuriser {
        match self {
            Self::Default | Self::Fast => Featuriser::V3,
            Self::Deep => Featuriser::V3Read,
            Self::Paper => Featuriser::V1,
        }
    }

    /// The most sentences of a prompt or response that its networks read.
    pub fn max_sentences(self) -> usize {
        match self {
            Self::Default | Self::Fast | Self::Deep => usize::MAX,
            Self::Paper => 16,
        }
    }

    /// Whether its interpreter has learned to read a target of several sentences in one go.
    pub fn reads_sets(self) -> bool {
        self == Self::Paper
    }

    pub fn encoder(self) -> EncoderSource {
        let (name, revision, window, checksums) = match self {
            Self::Default | Self::Fast | Self::Deep => (
                "all-MiniLM-L6-v2",
                "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
                256,
                [
                    "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
                    "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
                    "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
                ],
            ),
            Self::Paper => (
                "all-mpnet-base-v2",
                "e8c3b32edf5434bc2275fc9bab85f82640a19130",
                384,
                [
                    "d46a3e04ded82bba22528424480697d394eeda6a27484e08c5bb2bdf5906cfa0",
                    "b8be2c30ba5dd723a6d5ee26d013da103d5408d92ddcb23747622f9e48f1d842",
                    "78c0197b6159d92658e319bc1d72e4c73a9a03dd03815e70e555c5ef05615658",
                ],
            ),
        };
        EncoderSource {
            words_only: self == Self::Fast,
            other_languages: matches!(self, Self::Default | Self::Deep),
            eight_bits: matches!(self, Self::Default | Self::Deep),
            ..EncoderSource::new(
                &format!("sentence-transformers/{name}"),
                revision,
                window,
                checksums,
            )
        }
    }
}
