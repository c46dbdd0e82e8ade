//! The training loop: schedule, step, validate, checkpoint.

use std::{path::Path, sync::Arc};

use anyhow::{Result, bail, ensure};
use rand::RngExt;
use serde_json::json;

use super::{
    Corpus, Interrupted, Observer, Pair, Point, Settings, Stage, Supervisor,
    ablation::Agreement,
    checkpoint::State,
    corpus,
    embeddings::Embeddings,
    objective::{Network, Objective},
    optimizer::Rates,
    schedule,
};
use crate::{
    files::sha256,
    model::{Bundle, Encoded, Encoder, Lexicon, Loader, Networks, Profile, Provenance, with_seed},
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

    fn parent(&self) -> Option<String> {
        match self {
            Self::Untrained(_) => None,
            Self::From(bundle) => Some(bundle.reference()),
        }
    }
}

pub struct Plan {
    pub name: String,
    pub start: Start,
    pub stages: Vec<Stage>,
    pub settings: Settings,
}

pub struct Trainer {
    plan: Plan,
    encoder: Arc<Encoder>,
    /// A model trained from nothing counts its own, from its first pairs.
    lexicon: Option<Lexicon>,
    state: State,
}

impl Trainer {
    pub fn new(plan: Plan, loader: &Loader) -> Result<Self> {
        let (source, lexicon, networks) = match &plan.start {
            Start::Untrained(profile) => (
                profile.encoder(),
                None,
                Networks::untrained(*profile, loader.device, plan.settings.seed)?,
            ),
            Start::From(bundle) => (
                bundle.manifest.encoder.clone(),
                Some(bundle.lexicon()?),
                bundle.networks(loader.device)?,
            ),
        };
        Ok(Self { encoder: loader.encoder(&source)?, lexicon, state: State::new(networks)?, plan })
    }

    pub fn networks(&self) -> &Networks {
        &self.state.networks
    }

    /// Embeds the pairs. With a `cache` folder, the vectors are kept there for later runs.
    pub fn prepare(
        &mut self,
        mut pairs: Vec<Pair>,
        cache: Option<&Path>,
        observer: &mut dyn Observer,
    ) -> Result<Corpus> {
        let (settings, share) = (&self.plan.settings, self.plan.settings.validation_share);
        pairs.iter_mut().for_each(|pair| corpus::trim(pair, self.plan.start.profile(), settings));
        let lexicon = &*self.lexicon.get_or_insert_with(|| {
            Lexicon::count(
                pairs.iter().filter(|pair| !pair.is_held_out(share)).flat_map(Pair::sentences),
            )
        });
        let embeddings = Embeddings::compute(
            pairs.iter().flat_map(Pair::sentences),
            &self.encoder,
            cache,
            observer,
        )?;
        Corpus::new(&pairs, share, &|text| Encoded::new(text, embeddings.vector(text), lexicon))
    }

    /// Returns false if the checkpoint came from other pairs or another plan.
    pub fn resume(&mut self, checkpoint: &[u8], corpus: &Corpus) -> Result<bool> {
        self.state.restore(checkpoint, &self.fingerprint(corpus))
    }

    pub fn train(&mut self, corpus: &Corpus, observer: &mut dyn Supervisor) -> Result<()> {
        // Find a stage that cannot run before spending hours on the one before it.
        for &stage in &self.plan.stages {
            self.steps(stage, corpus)?;
        }
        while let Some(&stage) = self.plan.stages.get(self.state.position.stage) {
            self.train_stage(stage, corpus, observer)?;
            self.state.finish_stage()?;
        }
        Ok(())
    }

    fn train_stage(
        &mut self,
        stage: Stage,
        corpus: &Corpus,
        observer: &mut dyn Supervisor,
    ) -> Result<()> {
        let (settings, total) = (self.plan.settings.clone(), self.steps(stage, corpus)?);
        let training = Objective::new(stage.network(), &corpus.training, &settings);
        let validation = Objective::new(stage.network(), &corpus.validation, &settings);
        if self.state.position.history.last().is_none_or(|point| point.stage != stage) {
            self.validate(stage, &validation, observer)?;
        }
        for step in self.state.position.step..total {
            observer.progress(stage.name(), step, total);
            let loss = self.update(&training, step, schedule::rate(&settings, step, total))?;
            self.state.position.recent_losses.extend(loss);
            self.state.position.step = step + 1;

            let due = (step + 1) % settings.validation_steps == 0;
            if due || step + 1 == total {
                self.validate(stage, &validation, observer)?;
            }
            let stopping = observer.wants_stop();
            if due || stopping {
                observer.save(self.state.to_bytes(&self.fingerprint(corpus))?)?;
            }
            ensure!(!stopping, Interrupted);
        }
        Ok(())
    }

    /// One step of one network, with the other frozen.
    fn update(&mut self, objective: &Objective, step: usize, share: f64) -> Result<Option<f64>> {
        let (settings, State { networks, optimizers, .. }) = (&self.plan.settings, &mut self.state);
        let (optimizer, rate) = match objective.network {
            Network::Energy => (&mut optimizers[0], settings.energy_learning_rate),
            Network::Interpreter => (&mut optimizers[1], settings.interpreter_learning_rate),
        };
        networks.energy.set_training(objective.network == Network::Energy)?;
        networks.interpreter.set_training(objective.network == Network::Interpreter)?;
        let mut random = schedule::random(settings.seed, &format!("{:?}", objective.network), step);
        let loss = with_seed(random.random(), || objective.loss(networks, step, &mut random))?;
        if let Some(loss) = &loss {
            let evidence = share * settings.evidence_learning_rate;
            optimizer.minimise(
                loss,
                &Rates { main: share * rate, evidence, weight_decay: settings.weight_decay },
            )?;
        }
        networks.energy.set_training(false)?;
        networks.interpreter.set_training(false)?;
        Ok(loss.map(|loss| loss.double_value(&[])))
    }

    fn validate(
        &mut self,
        stage: Stage,
        objective: &Objective,
        observer: &mut dyn Supervisor,
    ) -> Result<()> {
        let validation_loss = objective.validate(&self.state.networks)?;
        if let Some(loss) = validation_loss {
            ensure!(
                loss.is_finite(),
                "training diverged: the loss is not finite. Lower the learning rates"
            );
            if self.state.position.best_loss.is_none_or(|best| loss < best) {
                self.state.keep_as_best(loss)?;
            }
        }
        let position = &mut self.state.position;
        let recent = std::mem::take(&mut position.recent_losses);
        let training_loss =
            (!recent.is_empty()).then(|| recent.iter().sum::<f64>() / recent.len() as f64);
        let point = Point { stage, step: position.step, training_loss, validation_loss };
        observer.validated(&point);
        position.history.push(point);
        Ok(())
    }

    fn steps(&self, stage: Stage, corpus: &Corpus) -> Result<usize> {
        let settings = &self.plan.settings;
        let epoch = Objective::new(stage.network(), &corpus.training, settings).steps_per_epoch();
        let steps = match stage {
            Stage::Pretrain if corpus.training.len() < 2 => {
                bail!("pre-training needs at least 2 pairs outside the validation split. Add pairs")
            }
            Stage::Interpreter if epoch == 0 => bail!(
                "the interpreter needs a prompt of two or more sentences outside the validation split. Add pairs"
            ),
            Stage::Pretrain => epoch * settings.energy_epochs,
            Stage::Interpreter => epoch * settings.interpreter_epochs,
        };
        Ok(steps.min(settings.max_steps.unwrap_or(usize::MAX)))
    }

    fn fingerprint(&self, corpus: &Corpus) -> String {
        let Plan { start, stages, settings, .. } = &self.plan;
        sha256(
            json!([start.profile(), start.parent(), stages, settings, corpus.fingerprint])
                .to_string()
                .as_bytes(),
        )
    }

    pub fn bundle(&self, corpus: &Corpus) -> Result<Bundle> {
        let networks = &self.state.networks;
        let provenance = Provenance {
            name: self.plan.name.clone(),
            parent: self.plan.start.parent(),
            hyperparameters: serde_json::to_value(&self.plan.settings)?,
            figures: json!({
                "training_pairs": corpus.training.len(),
                "validation_pairs": corpus.validation.len(),
                "energy_parameters": networks.energy.parameter_count()?,
                "interpreter_parameters": networks.interpreter.parameter_count()?,
                "held_out": Agreement::measure(networks, &corpus.validation)?,
                "history": self.state.position.history,
            }),
        };
        Bundle::new(
            networks,
            &self.lexicon.clone().unwrap_or_default(),
            &self.encoder.source,
            provenance,
        )
    }
}

#[cfg(test)]
mod tests;
