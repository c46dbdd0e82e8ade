//! The chance that a target's top candidate is a true source.
//!
//! It is the product of two logistic models: that the prompt has to do with the target at all, and
//! that the top candidate is then the right one. Scores alone cannot say the first, since they
//! sum to 1 whatever the prompt.

use serde::{Deserialize, Serialize};

use super::{
    pairs::{Local, PromptContext},
    sentence::ResponseSentence,
};

/// Bundles store a weight for each.
pub const CONFIDENCE_INPUTS: usize = 13;
pub type ConfidenceInputs = [f32; CONFIDENCE_INPUTS];

/// Beyond this, log-odds tell nothing more.
const SUREST: f32 = 5.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Calibration {
    pub related: ConfidenceInputs,
    pub right: ConfidenceInputs,
}

impl Default for Calibration {
    /// Confidence is about the top score.
    fn default() -> Self {
        let only = |place, weight| std::array::from_fn(|at| f32::from(at == place) * weight);
        Self { related: only(0, SUREST), right: only(1, 1.0) }
    }
}

impl Calibration {
    pub fn confidence(&self, inputs: &ConfidenceInputs) -> f32 {
        logistic(&self.related, inputs) * logistic(&self.right, inputs)
    }
}

pub fn logistic(weights: &[f32], inputs: &[f32]) -> f32 {
    1.0 / (1.0 + (-weights.iter().zip(inputs).map(|(w, x)| w * x).sum::<f32>()).exp())
}

pub fn softmax(logits: impl Iterator<Item = f32> + Clone) -> impl Iterator<Item = f32> {
    let largest = logits.clone().fold(f32::MIN, f32::max);
    let weights = logits.map(move |logit| f64::from(logit - largest).exp());
    let total: f64 = weights.clone().sum();
    weights.map(move |weight| (weight / total) as f32)
}

impl PromptContext<'_> {
    pub fn confidence_inputs(
        &self,
        answer: &ResponseSentence,
        logits: &[f32],
        candidates: &[usize],
    ) -> Option<(usize, ConfidenceInputs)> {
        let top =
            candidates.iter().copied().reduce(|a, b| if logits[b] > logits[a] { b } else { a })?;
        let rivals: f32 = candidates
            .iter()
            .filter(|&&at| at != top)
            .map(|&at| (logits[at] - logits[top]).exp())
            .sum();
        // The request is often left out for citations. Any other likely cause left out is a warning.
        let mut request_left_out = 0.0;
        let mut others_left_out = 0.0;
        for (at, share) in softmax(logits.iter().copied()).enumerate() {
            match candidates.binary_search(&at) {
                Ok(_) => {}
                Err(_) if at == self.request => request_left_out += share,
                Err(_) => others_left_out += share,
            }
        }
        let best =
            |of: &dyn Fn(usize) -> f32| candidates.iter().map(|&at| of(at)).fold(-1.0, f32::max);
        let local = Local::of(self.prompt[top], answer);
        let inputs = [
            1.0,
            (-rivals.ln()).clamp(-SUREST, SUREST),
            (others_left_out / (1.0 - others_left_out - request_left_out).max(1e-6))
                .ln_1p()
                .min(SUREST),
            request_left_out,
            (logits[top] / 4.0).clamp(-SUREST, SUREST),
            4.0 * local.cosine,
            4.0 * local.word_recall.sqrt(),
            4.0 * local.bigram_recall,
            4.0 * local.effect_length,
            local.earliness,
            4.0 * best(&|at| self.prompt[at].cosine(&answer.sentence)),
            4.0 * best(&|at| self.subject[at]),
            (candidates.len() as f32).ln().min(SUREST),
        ];
        Some((top, inputs))
    }
}
