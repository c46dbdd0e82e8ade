//! A bundle's weights for support: what is a claim, and whether its evidence bears it out.

mod entailer;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tch::Kind;

pub use entailer::{Entailer, LazyEntailer};

use super::{
    EncodedSentence,
    encoder::hub::EncoderSource,
    features::v1::sentence::dot,
    softmax,
    torch::tensors::{self, rows},
};
use crate::text::grams::{self, GRAMS};

/// A claim that is taken for none is never judged, so a doubtful sentence counts as one. In log-odds.
const BENEFIT_OF_DOUBT: f32 = 1.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SupportManifest {
    pub entailer: EncoderSource,
    /// In the order that the weights take them.
    pub signals: Vec<String>,
}

/// For supported, contradicted and unsupported, in that order.
pub type Chances = [f32; 3];

pub struct Supporter {
    pub signals: Vec<String>,
    pub entailer: std::sync::Arc<LazyEntailer>,
    claim_by_grams: Vec<f32>,
    claim_by_vector: Vec<f32>,
    /// A row for each verdict: weights for the signals, and then for the entailer's log-chances.
    verdicts: Vec<Vec<f32>>,
    /// The same by the signals alone.
    verdicts_by_signals: Vec<Vec<f32>>,
}

impl Supporter {
    pub fn new(
        manifest: &SupportManifest,
        file: &[u8],
        entailer: std::sync::Arc<LazyEntailer>,
    ) -> Result<Self> {
        let all = tensors::from_bytes(file)?;
        let table = |name: &str| {
            let tensor = all.get(name).with_context(|| format!("no tensor is named {name}"))?;
            rows(&tensor.f_to_kind(Kind::Float)?)
        };
        let supporter = Self {
            signals: manifest.signals.clone(),
            entailer,
            claim_by_grams: table("claim_by_grams")?.concat(),
            claim_by_vector: table("claim_by_vector")?.concat(),
            verdicts: table("verdicts")?,
            verdicts_by_signals: table("verdicts_by_signals")?,
        };
        let fits = |table: &[Vec<f32>], width| table.len() == 3 && table[0].len() == width;
        let signals = supporter.signals.len();
        ensure!(
            supporter.claim_by_grams.len() == GRAMS + 1
                && fits(&supporter.verdicts, signals + 3)
                && fits(&supporter.verdicts_by_signals, signals),
            "the weights for support have the wrong shape"
        );
        Ok(supporter)
    }

    /// Vectors of another encoder than the one that it learned from have no say.
    pub fn is_claim(&self, text: &str, encoded: &EncodedSentence) -> bool {
        let fits = encoded.vector.len() == self.claim_by_vector.len();
        let by_vector = if fits { dot(&encoded.vector, &self.claim_by_vector) } else { 0.0 };
        grams::logit(&grams::grams(text), &self.claim_by_grams) + by_vector > -BENEFIT_OF_DOUBT
    }

    pub fn chances(&self, signals: &[f32], entailment: Option<[f32; 3]>) -> Chances {
        let (weights, inputs) = match entailment {
            Some(logs) => (&self.verdicts, [signals, &logs].concat()),
            None => (&self.verdicts_by_signals, signals.into()),
        };
        let mut chances = softmax(weights.iter().map(|row| dot(row, &inputs)));
        std::array::from_fn(|_| chances.next().unwrap_or_default())
    }
}
