//! `pretrain`, `train_interpreter` and `fine_tune`: the trainer, fed from Postgres.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::{attempt::Attempt, gate::Gate, ground::Ground, reporter::Reporter};
use crate::{
    blocking,
    model::{BUILT_IN_NAMES, Bundle, Profile, Reference, check_name},
    problem::Problem,
    store::{
        datasets::{groundings, pairs},
        jobs::budget::Budget,
        models::{activations, registry},
    },
    train::{Corpus, PairTexts, Plan, Settings, Stage, Start, Trainer, compare},
};

/// A live fine-tune spends its calls in this many rounds, each masking with the model so far.
const LIVE_ROUNDS: u64 = 4;

/// The trainer and its data, which move to a background thread for each stretch of work.
struct Run {
    trainer: Trainer,
    corpus: Corpus,
    reporter: Reporter,
}

pub struct Training {
    pub stage: Stage,
    pub dataset: String,
    /// The new model's.
    pub name: String,
    pub from: Option<String>,
    /// For pre-training from nothing.
    pub profile: Option<Profile>,
    pub settings: Map<String, Value>,
    /// For a fine-tune that grounds as it goes.
    pub budget: Budget,
    pub activate: bool,
}

impl Training {
    pub fn check(&self) -> Result<(), Problem> {
        if self.profile.is_some() && self.from.is_some() {
            return Err(Problem::invalid("Give `profile` or `from`, not both."));
        }
        check_name("`name`", &self.name)?;
        if BUILT_IN_NAMES.contains(&self.name.as_str()) {
            let detail =
                format!("{:?} is kept for a built-in model. Give another `name`.", self.name);
            return Err(Problem::invalid(detail));
        }
        self.settings_for(self.profile.unwrap_or_default()).map(drop)
    }

    fn settings_for(&self, profile: Profile) -> Result<Settings, Problem> {
        match self.stage {
            Stage::FineTune => Settings::for_fine_tuning(profile).with(&self.settings),
            _ => Settings::of(profile).with(&self.settings),
        }
    }

    pub async fn run(&self, attempt: &Attempt<'_>) -> Result<()> {
        let mut run = Run::start(self, attempt).await?;
        let mut result = json!({});
        if self.budget.calls == 0 {
            run = run.reload(self.pairs(attempt, false).await?).await?;
        } else {
            for round in 1..=LIVE_ROUNDS {
                let (paused, bundle) = run.work(|run| run.trainer.bundle(&run.corpus)).await?;
                let calls = (self.budget.calls * round).div_ceil(LIVE_ROUNDS);
                let budget = Budget { calls, ..self.budget };
                let ground =
                    Ground { dataset: self.dataset.clone(), budget, from_audit: false, from: None };
                result["upstream"] =
                    json!(ground.with(attempt, attempt.load(bundle).await?).await?.upstream);
                run = paused.reload(self.pairs(attempt, false).await?).await?;
                run = run.train_until(round as f64 / LIVE_ROUNDS as f64).await?;
            }
        }
        let mut bundle = run.finish().await?;
        let mut beaten = None;
        if self.stage == Stage::FineTune {
            let active = activations::active(attempt.database).await?;
            let gate = self.judge(attempt, &active, &bundle).await?;
            beaten = (self.activate && gate.passed).then_some(active);
            result["gate"] = json!(gate);
            bundle = blocking::run(move || bundle.with_figure("gate", json!(gate))).await?;
        }
        result["model"] = bundle.reference().to_string().into();
        attempt.reporter.renew().await?;
        Ok(activations::publish(attempt.lease(), &bundle, beaten.as_ref(), result).await?)
    }

    async fn judge(
        &self,
        attempt: &Attempt<'_>,
        active: &Reference,
        bundle: &Bundle,
    ) -> Result<Gate> {
        let rival = attempt.load(registry::bundle(attempt.database, active).await?).await?;
        let candidate = attempt.load(bundle.clone()).await?;
        let held_out = self.pairs(attempt, true).await?;
        let mut reporter = attempt.reporter.clone();
        let agreements =
            blocking::in_background(move || compare(&rival, &candidate, held_out, &mut reporter));
        Ok(Gate::judge(active.to_string(), &agreements.await?))
    }

    /// The dataset's pairs on one side of the gate's split. A fine-tune reads only those with labels.
    async fn pairs(&self, attempt: &Attempt<'_>, for_the_gate: bool) -> Result<Vec<PairTexts>> {
        let all = pairs::answered(attempt.database, &self.dataset).await?;
        let mut groundings = groundings::of_dataset(attempt.database, &self.dataset).await?;
        let measured_only = self.stage == Stage::FineTune;
        blocking::run(move || {
            let side = all.iter().filter(|stored| stored.pair.is_for_the_gate() == for_the_gate);
            let texts = side.map(|it| {
                let mut own = groundings.remove(&it.id).unwrap_or_default();
                own.retain(|grounding| grounding.is_blind || !for_the_gate);
                PairTexts::new(&it.pair, &own)
            });
            let is_measured = |it: &PairTexts| {
                !it.groundings.is_empty()
                    || !it.labels.drop.is_empty()
                    || it.labels.citations.is_some()
                    || !it.labels.shares.is_empty()
                    || !it.labels.uncaused.is_empty()
            };
            Ok(texts.filter(|it| !measured_only || is_measured(it)).collect())
        })
        .await
    }
}

impl Run {
    /// With no pairs yet, but at the job's checkpoint if it has one.
    async fn start(job: &Training, attempt: &Attempt<'_>) -> Result<Self> {
        let start = match (job.stage, &job.from) {
            (Stage::Pretrain, None) => Start::Untrained(job.profile.unwrap_or_default()),
            (_, from) => Start::From(Box::new(attempt.base(from.as_deref()).await?)),
        };
        let plan = Plan {
            name: job.name.clone(),
            settings: job.settings_for(start.profile())?,
            stages: vec![job.stage],
            new_asker: false,
            start,
            pairs_may_change: true,
        };
        let loader = attempt.loader.clone();
        let reporter = attempt.reporter.clone();
        let checkpoint = attempt.lease().checkpoint().await?;
        blocking::in_background(move || {
            let mut trainer = Trainer::new(plan, &loader)?;
            let corpus = Corpus::default();
            if !checkpoint.is_empty() && !trainer.resume(&checkpoint.concat(), &corpus)? {
                tracing::warn!(
                    "starting again: the checkpoint is from another base model or other settings"
                );
            }
            Ok(Self { trainer, corpus, reporter })
        })
        .await
    }

    async fn reload(self, pairs: Vec<PairTexts>) -> Result<Self> {
        // No embedding cache: erasure could not reach a worker's disk.
        let (run, corpus) =
            self.work(|run| run.trainer.prepare(pairs, None, &mut run.reporter)).await?;
        Ok(Self { corpus, ..run })
    }

    async fn train_until(self, share: f64) -> Result<Self> {
        let train =
            move |run: &mut Self| run.trainer.train_until(share, &run.corpus, &mut run.reporter);
        Ok(self.work(train).await?.0)
    }

    async fn finish(mut self) -> Result<Bundle> {
        blocking::in_background(move || {
            self.trainer.train(&self.corpus, &mut self.reporter)?;
            self.trainer.bundle(&self.corpus)
        })
        .await
    }

    async fn work<T: Send + 'static>(
        mut self,
        work: impl FnOnce(&mut Self) -> Result<T> + Send + 'static,
    ) -> Result<(Self, T)> {
        blocking::in_background(move || work(&mut self).map(|value| (self, value))).await
    }
}
