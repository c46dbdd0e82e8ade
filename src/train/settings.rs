//! Hyperparameters, with our reading of each that the paper leaves open.

use std::{fmt::Display, ops::RangeInclusive};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{data::sampler::Sampler, loss::formulas::GapLoss};
use crate::{
    model::Profile,
    problem::{Problem, abridge},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub seed: u64,

    /// The share of prompts held out, chosen by their hash.
    pub validation_share: f64,
    /// How many sentences of each response are read.
    pub response_sentences: usize,
    /// How many human answers, and how many other models' answers, are read for each pair.
    pub alternatives: usize,

    pub batch_size: usize,
    pub energy_epochs: usize,
    pub interpreter_epochs: usize,
    /// Ends each stage early.
    pub max_steps: Option<usize>,
    /// Steps from one validation and checkpoint to the next.
    pub validation_steps: usize,

    pub energy_learning_rate: f64,
    pub interpreter_learning_rate: f64,
    /// For the residual path over the pair features, which is small and starts far from its goal.
    pub evidence_learning_rate: f64,
    /// For the bilinear path over the embeddings, which learns a cause unlike its effect.
    pub association_learning_rate: f64,
    pub warmup_steps: usize,
    /// After warm-up, whether the rate falls linearly to zero or stays.
    pub decay: bool,
    pub weight_decay: f64,

    /// Equation 1's weight on the dependency losses.
    pub lambda: f64,
    /// InfoNCE's τ.
    pub temperature: f64,
    /// Added to a positive's energy inside InfoNCE, so that it has to win by this much. We take
    /// that to be the paper's missing equation 2.
    pub margin: f64,
    /// Table 3's K: negatives for each positive. The fidelity samplers take turns to fill it.
    pub negatives: usize,
    pub samplers: Vec<Sampler>,
    /// The share of a prompt's or response's sentences in a partial, rounded up. Half is enough to
    /// keep the topic, and little enough to vary.
    pub partial_share: f64,

    /// Appendix C's K: relaxed samples in a mask. Most targets have one or two causes, and a larger
    /// K covers the whole of a short prompt.
    pub selection_size: usize,
    pub gumbel_temperature: f64,
    /// `info_nce` is softplus(−gap/τ), which reconciles equation 3 with table 4.
    pub gap_loss: GapLoss,
    pub gap_weight: f64,
    /// The weight on measured ablations, for pairs that have them.
    pub ablation_weight: f64,
    /// Within that, the weight of `only` and `without` against that of `drop`. Drops reward copied
    /// words, and regenerated answers reward the sentence that sets the subject.
    pub regenerated_weight: f64,
    /// The weight on `labels`, for pairs that have them and no ablations.
    pub citation_weight: f64,

    pub fine_tune_steps: usize,
    /// Appendix D.1's N_ground: interpreter steps for each step of the energy model. Groundings are
    /// stored, so such a step costs no call and can be frequent.
    pub ground_every: usize,
    /// In fine-tuning, the weight on keeping the parent's scores for unfamiliar sentences.
    pub anchor_weight: f64,
    /// How far the cosine of a prompt vector to its true self may fall, for the ablation loss.
    pub blur: f64,
}

impl Settings {
    pub fn of(profile: Profile) -> Self {
        let paper = Self {
            seed: 0,
            validation_share: 0.1,
            response_sentences: 16,
            alternatives: 5,
            batch_size: 16,
            energy_epochs: 50,
            interpreter_epochs: 50,
            max_steps: None,
            validation_steps: 1000,
            energy_learning_rate: 3e-5,
            interpreter_learning_rate: 1e-5,
            evidence_learning_rate: 0.0,
            association_learning_rate: 0.0,
            warmup_steps: 200,
            decay: false,
            weight_decay: 0.01,
            lambda: 0.9,
            temperature: 0.1,
            margin: 0.5,
            negatives: 5,
            samplers: Sampler::HYBRID.into(),
            partial_share: 0.5,
            selection_size: 2,
            gumbel_temperature: 1.0,
            gap_loss: GapLoss::InfoNce,
            gap_weight: 1.0,
            ablation_weight: 0.0,
            regenerated_weight: 0.5,
            citation_weight: 0.0,
            fine_tune_steps: 600,
            ground_every: 4,
            anchor_weight: 0.0,
            blur: 0.0,
        };
        match profile {
            Profile::Paper => paper,
            Profile::Default | Profile::Fast | Profile::Deep => Self {
                response_sentences: 64,
                energy_epochs: 2,
                interpreter_epochs: 3,
                validation_steps: 400,
                energy_learning_rate: 5e-4,
                interpreter_learning_rate: 5e-5,
                evidence_learning_rate: 4e-3,
                association_learning_rate: 2e-4,
                warmup_steps: 50,
                decay: true,
                samplers: Sampler::ALL.into(),
                selection_size: 1,
                gap_weight: 0.1,
                ablation_weight: 1.0,
                citation_weight: 0.3,
                weight_decay: 2.0,
                ..paper
            },
        }
    }

    pub fn for_fine_tuning(profile: Profile) -> Self {
        let mut settings = Self {
            ablation_weight: 1.0,
            validation_steps: 50,
            warmup_steps: 20,
            ..Self::of(profile)
        };
        for sampler in
            settings.samplers.iter_mut().filter(|sampler| **sampler == Sampler::ResponseHuman)
        {
            *sampler = Sampler::ResponseOtherLmStochastic;
        }
        match profile {
            Profile::Paper => settings,
            Profile::Default | Profile::Fast | Profile::Deep => Self {
                interpreter_learning_rate: 1e-4,
                evidence_learning_rate: 1e-4,
                association_learning_rate: 5e-3,
                anchor_weight: 5.0,
                blur: 0.7,
                ..settings
            },
        }
    }

    /// These settings with some changed by name.
    pub fn with(&self, changes: &Map<String, Value>) -> Result<Self, Problem> {
        let mut all = serde_json::to_value(self)?;
        changes.iter().for_each(|(name, value)| all[name] = value.clone());
        let changed: Self = serde_path_to_error::deserialize(all).map_err(|error| {
            Problem::invalid(format!(
                "Setting `{}`: {}.",
                abridge(&error.path().to_string()),
                abridge(&error.inner().to_string())
            ))
        })?;
        changed.check()?;
        Ok(changed)
    }

    fn check(&self) -> Result<(), Problem> {
        for (name, value, least, most) in [
            ("response_sentences", self.response_sentences, 1, 512),
            ("batch_size", self.batch_size, 2, 1024),
            ("energy_epochs", self.energy_epochs, 0, 100_000),
            ("interpreter_epochs", self.interpreter_epochs, 0, 100_000),
            ("validation_steps", self.validation_steps, 1, 1_000_000_000),
            ("fine_tune_steps", self.fine_tune_steps, 0, 1_000_000_000),
            ("ground_every", self.ground_every, 1, 1_000_000_000),
            ("negatives", self.negatives, 1, 64),
            ("selection_size", self.selection_size, 1, 64),
        ] {
            within(name, value, least..=most)?;
        }
        for (name, value, least, most) in [
            ("validation_share", self.validation_share, 0.0, 0.9),
            ("energy_learning_rate", self.energy_learning_rate, 0.0, 1.0),
            ("interpreter_learning_rate", self.interpreter_learning_rate, 0.0, 1.0),
            ("evidence_learning_rate", self.evidence_learning_rate, 0.0, 1.0),
            ("association_learning_rate", self.association_learning_rate, 0.0, 1.0),
            ("anchor_weight", self.anchor_weight, 0.0, 100.0),
            ("blur", self.blur, 0.0, 0.9),
            ("weight_decay", self.weight_decay, 0.0, 100.0),
            ("lambda", self.lambda, 0.0, 1.0),
            ("temperature", self.temperature, 0.001, 100.0),
            ("margin", self.margin, 0.0, 100.0),
            ("partial_share", self.partial_share, 0.01, 1.0),
            ("gumbel_temperature", self.gumbel_temperature, 0.001, 100.0),
            ("gap_weight", self.gap_weight, 0.0, 100.0),
            ("ablation_weight", self.ablation_weight, 0.0, 100.0),
            ("regenerated_weight", self.regenerated_weight, 0.0, 100.0),
            ("citation_weight", self.citation_weight, 0.0, 100.0),
        ] {
            within(name, value, least..=most)?;
        }
        if self.samplers.is_empty() {
            return Err(Problem::invalid("Setting `samplers` must name at least one."));
        }
        Ok(())
    }
}

fn within<T: PartialOrd + Display>(
    name: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Problem> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Problem::invalid(format!(
        "Setting `{name}` must be from {} to {}.",
        range.start(),
        range.end()
    )))
}
