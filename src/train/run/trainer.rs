//! The training loop: schedule, step, validate, checkpoint.

use std::{path::Path, sync::Arc};

use anyhow::{Result, ensure};
use rand::RngExt;
use serde_json::json;

use super::{
    asker, calibrate,
    checkpoint::State,
    earlier, learning_rate,
    optimizer::Rates,
    plan::{Plan, Start},
};
use crate::{
    model::{
        Asker, Bundle, Calibration, Encoder, Lexicon, Loader, Networks, Provenance, Reader,
        with_seed,
    },
    observer::{Interrupted, Observer, Point, Supervisor},
    problem::Problem,
    random,
    train::{
        data::{
            context::Contexts,
            corpus::{self, Corpus},
            embeddings::Embeddings,
            texts::PairTexts,
        },
        loss::{
            ablation::Agreement,
            objective::{Network, Objective, Stage},
        },
    },
};

pub struct Trainer {
    plan: Plan,
    encoder: Arc<Encoder>,
    reader: Option<Arc<Reader>>,
    contexts: Contexts,
    /// A model trained from nothing counts its own, from its first pairs.
    lexicon: Option<Lexicon>,
    embeddings: Embeddings,
    asker: Option<Asker>,
    state: State,
}

impl Trainer {
    pub fn new(plan: Plan, loader: &Loader) -> Result<Self> {
        let (encoder, lexicon, networks) = match &plan.start {
            Start::Untrained(profile) => (
                loader.encoder(&profile.encoder())?,
                None,
                Networks::untrained(*profile, loader.device, plan.settings.seed)?,
            ),
            Start::From(bundle) => (
                loader.encoder_of(bundle)?,
                Some(bundle.lexicon()?),
                bundle.networks(loader.device)?,
            ),
        };
        Ok(Self {
            encoder,
            reader: loader.reader(networks.featuriser)?,
            contexts: Contexts::default(),
            lexicon,
            embeddings: Embeddings::default(),
            asker: match plan.new_asker {
                true => Some(Asker::untrained(loader.device, plan.settings.seed)?),
                false => plan.start.asker(loader.device)?,
            },
            state: State::new(networks)?,
            plan,
        })
    }

    /// Embeds the pairs. With a `cache` folder, the vectors are kept there for later runs.
    pub fn prepare(
        &mut self,
        mut pairs: Vec<PairTexts>,
        cache: Option<&Path>,
        observer: &mut dyn Observer,
    ) -> Result<Corpus> {
        let settings = &self.plan.settings;
        let share = self.plan.settings.validation_share;
        pairs.iter_mut().for_each(|pair| corpus::trim(pair, self.plan.start.profile(), settings));
        let lexicon = &*self.lexicon.get_or_insert_with(|| {
            Lexicon::count(
                pairs.iter().filter(|pair| !pair.is_held_out(share)).flat_map(PairTexts::sentences),
            )
        });
        self.embeddings.add(
            pairs.iter().flat_map(PairTexts::sentences),
            &self.encoder,
            cache,
            observer,
        )?;
        // The asker has no use for a reader.
        let reader = self.reader.as_deref().filter(|_| !self.plan.stages.is_empty());
        self.contexts.attach(&mut pairs, reader, observer)?;
        let asker = self.asker.as_ref().map(|it| (it, lexicon));
        Corpus::new(&pairs, share, asker, &|text| self.embeddings.encoded(text, lexicon))
    }

    /// Returns false if the checkpoint came from other pairs or another plan.
    pub fn resume(&mut self, checkpoint: &[u8], corpus: &Corpus) -> Result<bool> {
        let fingerprint = self.plan.fingerprint(corpus);
        let upgraded = match self.plan.start {
            Start::Untrained(profile) => {
                let device = self.state.networks.device;
                earlier::upgrade(checkpoint, profile, device, self.plan.settings.seed)?
            }
            Start::From(_) => None,
        };
        let resumed = match upgraded {
            Some((mut state, checkpoint)) => {
                let resumed = state.restore(&checkpoint, &fingerprint)?;
                if resumed {
                    self.state = state;
                }
                resumed
            }
            None => self.state.restore(checkpoint, &fingerprint)?,
        };
        if resumed {
            tracing::info!("resuming at step {}", self.state.position.step);
        }
        Ok(resumed)
    }

    pub fn train(&mut self, corpus: &Corpus, observer: &mut dyn Supervisor) -> Result<()> {
        // Find a stage that cannot run before spending hours on the one before it.
        for &stage in &self.plan.stages {
            self.plan.steps(stage, corpus)?;
        }
        while let Some(&stage) = self.plan.stages.get(self.state.position.stage) {
            self.train_stage(stage, corpus, 1.0, observer)?;
            self.state.finish_stage()?;
        }
        let teach = if self.plan.new_asker { asker::train } else { asker::adapt };
        self.asker.iter_mut().try_for_each(|it| teach(it, corpus, &self.plan.settings, observer))
    }

    /// Trains the current stage up to `share` of its steps, on a corpus that has just grown.
    /// The best weights so far are forgotten: they were judged on other labels.
    pub fn train_until(
        &mut self,
        share: f64,
        corpus: &Corpus,
        observer: &mut dyn Supervisor,
    ) -> Result<()> {
        self.state.position.best_loss = None;
        match self.plan.stages.get(self.state.position.stage) {
            // With nothing to learn from yet, a later call takes these steps.
            Some(&stage) if self.plan.steps(stage, corpus).is_ok() => {
                self.train_stage(stage, corpus, share, observer)
            }
            _ => Ok(()),
        }
    }

    fn train_stage(
        &mut self,
        stage: Stage,
        corpus: &Corpus,
        share: f64,
        observer: &mut dyn Supervisor,
    ) -> Result<()> {
        let settings = self.plan.settings.clone();
        let total = self.plan.steps(stage, corpus)?;
        let parent = match &self.plan.start {
            Start::From(bundle) if settings.anchor_weight > 0.0 => {
                Some(bundle.networks(self.state.networks.device)?)
            }
            _ => None,
        };
        let training = Objective::new(stage.network(), &corpus.training, &settings)
            .anchored_to(parent.as_ref());
        let validation = Objective::new(stage.network(), &corpus.validation, &settings);
        let grounded = Objective::new(Network::Energy, &corpus.training, &settings)
            .on_fresh_pairs(&corpus.fresh);
        if self.state.position.history.last().is_none_or(|point| point.stage != stage.name()) {
            self.validate(stage, &validation, observer)?;
        }
        for step in self.state.position.step..(total as f64 * share) as usize {
            observer.progress(stage.name(), step, total);
            let rate = learning_rate::share(&settings, step, total);
            let loss = self.update(&training, step, rate)?;
            if stage == Stage::FineTune && step % settings.ground_every == 0 {
                self.update(&grounded, step / settings.ground_every, rate)?;
            }
            self.state.position.recent_losses.extend(loss);
            self.state.position.step = step + 1;

            let due = (step + 1) % settings.validation_steps == 0;
            if due || step + 1 == total {
                self.validate(stage, &validation, observer)?;
            }
            let stopping = observer.wants_stop();
            if due || stopping {
                observer.save(self.state.to_bytes(&self.plan.fingerprint(corpus))?)?;
            }
            ensure!(!stopping, Interrupted);
        }
        Ok(())
    }

    /// One step of one network, with the other frozen.
    fn update(&mut self, objective: &Objective, step: usize, share: f64) -> Result<Option<f64>> {
        let settings = &self.plan.settings;
        let State { networks, optimizers, .. } = &mut self.state;
        let (optimizer, rate) = match objective.network {
            Network::Energy => (&mut optimizers.energy, settings.energy_learning_rate),
            Network::Interpreter => {
                (&mut optimizers.interpreter, settings.interpreter_learning_rate)
            }
        };
        networks.energy.set_training(objective.network == Network::Energy)?;
        networks.interpreter.set_training(objective.network == Network::Interpreter)?;
        let mut random = random::random(settings.seed, &format!("{:?}", objective.network), step);
        let loss = with_seed(random.random(), || objective.loss(networks, step, &mut random))?;
        if let Some(loss) = &loss {
            let rates = Rates {
                main: rate,
                evidence: settings.evidence_learning_rate,
                association: settings.association_learning_rate,
                weight_decay: settings.weight_decay,
            };
            optimizer.minimise(loss, &rates.times(share))?;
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
                Problem::invalid(
                    "Training diverged: the loss is not finite. Lower the learning rates."
                )
            );
            if self.state.position.best_loss.is_none_or(|best| loss < best) {
                self.state.keep_as_best(loss)?;
            }
        }
        let position = &mut self.state.position;
        let recent = std::mem::take(&mut position.recent_losses);
        let training_loss =
            (!recent.is_empty()).then(|| recent.iter().sum::<f64>() / recent.len() as f64);
        let point = Point {
            stage: stage.name().into(),
            step: position.step,
            training_loss,
            validation_loss,
        };
        position.history.push(point);
        observer.validated(&position.history);
        Ok(())
    }

    pub fn bundle(&self, corpus: &Corpus) -> Result<Bundle> {
        let networks = &self.state.networks;
        let inherited = match &self.plan.start {
            Start::Untrained(_) => Calibration::default(),
            Start::From(parent) => parent.manifest.calibration.clone(),
        };
        let provenance = Provenance {
            name: self.plan.name.clone(),
            parent: self.plan.start.parent(),
            hyperparameters: serde_json::to_value(&self.plan.settings)?,
            figures: json!({
                "training_pairs": corpus.training.len(),
                "validation_pairs": corpus.validation.len(),
                "labelled_calls": corpus.calls().count(),
                "energy_parameters": networks.energy.parameter_count()?,
                "interpreter_parameters": networks.interpreter.parameter_count()?,
                "validation": Agreement::measure(networks, &corpus.validation)?,
                "history": self.state.position.history,
            }),
        };
        let bundle = Bundle::new(
            networks,
            self.asker.as_ref(),
            &self.lexicon.clone().unwrap_or_default(),
            &self.encoder,
            calibrate::fit(networks, corpus, inherited)?,
            provenance,
        )?;
        let judge = match &self.plan.start {
            Start::Untrained(_) => bundle.judge_of_support()?.clone(),
            Start::From(parent) => parent.judge_of_support()?.clone(),
        };
        bundle.with_support_of(&judge)
    }
}

#[cfg(test)]
mod tests;
