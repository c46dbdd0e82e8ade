//! Chooses the version of the features that a model was trained on.

use serde::{Deserialize, Serialize};

use super::v1::{
    self,
    confidence::ConfidenceInputs,
    pairs::{Local, PromptContext},
    sentence::{EncodedPair, EncodedSentence, ResponseSentence},
};

use super::v2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Featuriser {
    /// That of a manifest which names none.
    #[default]
    V1,
    V2,
    /// Version 2, with a reader's attention.
    #[serde(rename = "v2_read")]
    V2Read,
    /// Version 2, and values that are compared as values. Its features have names.
    V3,
    #[serde(rename = "v3_read")]
    V3Read,
}

/// One pair's features.
pub enum Features<'a> {
    V1(PromptContext<'a>),
    V2(v2::pairs::Context<'a>),
}

impl Featuriser {
    /// Whether it takes a reader's attention.
    pub fn reads(self) -> bool {
        matches!(self, Self::V2Read | Self::V3Read)
    }

    pub fn has_names(self) -> bool {
        matches!(self, Self::V3 | Self::V3Read)
    }

    /// How many features the energy model gets for two sentences.
    pub fn energy_width(self) -> usize {
        v1::pairs::LOCAL
    }

    pub fn interpreter_width(self) -> usize {
        match self {
            Self::V1 => v1::pairs::ALL,
            Self::V2 => v2::pairs::ALL,
            Self::V2Read => v2::pairs::WITH_ATTENTION,
            Self::V3 => v2::pairs::ALL + 1,
            Self::V3Read => v2::pairs::WITH_ATTENTION + 1,
        }
    }

    /// A row for each prompt sentence, end to end. None may depend on another prompt sentence, or
    /// a masked one would show through it.
    pub fn for_energy(self, prompt: &[&EncodedSentence], said: &ResponseSentence) -> Vec<f32> {
        prompt.iter().flat_map(|cause| Local::of(cause, said).in_order()).collect()
    }

    pub fn of<'a>(self, pair: &'a EncodedPair<'a>) -> Features<'a> {
        match self {
            Self::V1 => Features::V1(PromptContext::new(&pair.prompt, &pair.response)),
            _ => Features::V2(v2::pairs::Context::new(pair, self)),
        }
    }
}

impl Features<'_> {
    /// A row for each prompt sentence, end to end.
    pub fn for_interpreter(&self, said: &ResponseSentence) -> Vec<f32> {
        match self {
            Self::V1(context) => context.features(said).into_flattened(),
            Self::V2(context) => context.features(said),
        }
    }

    /// The top candidate, and what speaks for it. `candidates` are places in the prompt, in
    /// ascending order; `None` if there are none.
    pub fn for_confidence(
        &self,
        said: &ResponseSentence,
        logits: &[f32],
        candidates: &[usize],
    ) -> Option<(usize, ConfidenceInputs)> {
        match self {
            Self::V1(context) => context.confidence_inputs(said, logits, candidates),
            Self::V2(context) => context.confidence_inputs(said, logits, candidates),
        }
    }

    /// What confidence in the top candidate is multiplied by.
    pub fn trust(&self, said: &ResponseSentence, top: usize) -> f32 {
        match self {
            Self::V1(_) => 1.0,
            Self::V2(context) => context.trust(said, top),
        }
    }
}
