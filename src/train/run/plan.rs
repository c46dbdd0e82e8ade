//! What a run is to do.

use anyhow::{Result, ensure};
use serde_json::json;
use tch::Device;

use crate::{
    files::sha256,
    json::sorted,
    model::{Asker, Bundle, Profile},
    problem::Problem,
    train::{
        data::corpus::Corpus,
        loss::objective::{Objective, Stage},
        settings::Settings,
    },
};

pub enum Start {
    Untrained(Profile),
    From(Box<Bundle>),
}

impl Start {
    pub fn profile(&self) -> Profile {
        match self {
            Self::Untrained(profile) => *profile,
            Self::From(bundle) => bundle.manifest.profile,
        }
    }

    /// One that has none takes that of a built-in model with its encoder, if there is such a model.
    pub fn asker(&self, device: Device) -> Result<Option<Asker>> {
        let encoder = match self {
            Self::From(bundle) if bundle.manifest.asker.is_some() => return bundle.asker(device),
            Self::From(bundle) => bundle.manifest.encoder.clone(),
            Self::Untrained(profile) => profile.encoder(),
        };
        Bundle::built_in_like(&encoder)?.map_or(Ok(None), |it| it.asker(device))
    }

    pub fn parent(&self) -> Option<String> {
        match self {
            Self::Untrained(_) => None,
            Self::From(bundle) => Some(bundle.reference().to_string()),
        }
    }
}

pub struct Plan {
    pub name: String,
    pub start: Start,
    pub stages: Vec<Stage>,
    /// Trains an asker from nothing. Otherwise the one that it starts with is adapted to any labelled calls.
    pub new_asker: bool,
    pub settings: Settings,
    /// Lets a checkpoint resume although pairs were added or erased, and so not exactly.
    pub pairs_may_change: bool,
}

impl Plan {
    /// Fails if the corpus gives the stage nothing to learn from.
    pub fn steps(&self, stage: Stage, corpus: &Corpus) -> Result<usize> {
        let settings = &self.settings;
        let epoch = Objective::new(stage.network(), &corpus.training, settings).steps_per_epoch();
        let labelled = corpus.training.iter().any(|example| !example.labels.is_empty());
        let (possible, steps, need) = match stage {
            Stage::Pretrain => (
                corpus.training.len() > 1,
                epoch * settings.energy_epochs,
                "Pre-training needs at least 2 pairs",
            ),
            Stage::Interpreter => (
                epoch > 0,
                epoch * settings.interpreter_epochs,
                "The interpreter needs a prompt of two or more sentences",
            ),
            Stage::FineTune => (
                labelled || corpus.calls().next().is_some(),
                if labelled { settings.fine_tune_steps } else { 0 },
                "Fine-tuning needs groundings (run a ground job) in which a removal changed the reply, or labels",
            ),
        };
        ensure!(
            possible,
            Problem::invalid(format!("{need}, outside the held-out prompts. Add pairs."))
        );
        Ok(steps.min(settings.max_steps.unwrap_or(usize::MAX)))
    }

    /// Equal only for runs that may share a checkpoint.
    pub fn fingerprint(&self, corpus: &Corpus) -> String {
        let Self { start, stages, settings, pairs_may_change, .. } = self;
        let pairs = (!pairs_may_change).then_some(&corpus.fingerprint);
        sha256(
            sorted(&json!([start.profile(), start.parent(), stages, settings, pairs]))
                .to_string()
                .as_bytes(),
        )
    }
}
