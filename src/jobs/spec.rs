//! The kinds of job: how each is asked for, and which code runs it.

use std::{mem::take, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::{
    attempt::Attempt,
    collect::Collect,
    eval::Eval,
    explain::Explain,
    ground::Ground,
    prune::Prune,
    training::Training,
    verify::{Checked, Verify},
};
use crate::{
    eval::EvalOptions,
    explain::Turns,
    model::{Profile, check_name},
    problem::Problem,
    store::jobs::budget::Budget,
    train::Stage,
};

const DEFAULT_CALLS: u32 = 1000;
const DEFAULT_CALLS_TO_VERIFY: u32 = 200;
const NO_CHECK: &str =
    "`check` is missing. POST /explanations/{id}/verify starts this kind of job.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum JobKind {
    /// Ask the LLM to answer the dataset's prompts
    Collect,
    /// Ask the LLM again with prompt sentences removed
    Ground,
    /// Train an energy model
    Pretrain,
    /// Train an interpreter against an energy model
    TrainInterpreter,
    /// Fit a model to the stored groundings
    FineTune,
    /// Measure a model on the dataset
    Eval,
    /// Explain the dataset's pairs into the audit record
    Explain,
    /// Find the system-prompt sentences that can go without changing the LLM's answers
    Prune,
    /// Check one record's explanation against the LLM
    #[value(skip)]
    Verify,
}

/// A field that the kind does not use is refused.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"kind": "ground", "dataset": "support", "max_calls": 1000}))]
#[schema(as = JobSpec)]
pub struct JobRequest {
    pub kind: JobKind,
    /// The dataset to work on. A verify job has none, so there it is empty
    pub dataset: String,
    /// The most upstream calls, retries included. Default: 1,000, but 200 for verify, 0 for fine_tune, and eval
    /// asks no LLM without it
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = Int64, maximum = 4_294_967_295u32)]
    pub max_calls: Option<u32>,
    /// The most upstream tokens. Default: only the daily budget applies
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    /// For ground: first add the newest live traffic in the audit record to the dataset
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_audit: bool,
    /// For ground, which is always focused: it spends its calls where the model is unsure
    #[arg(long, hide = true)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub focus: bool,
    /// For verify: what to check
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Checked>,
    /// The model to start from, to measure, or to choose masks with. Default: the active one; for pretrain, none
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// For pretrain from nothing: the architecture
    #[arg(long, value_enum)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// The new model's name. Default: the dataset's
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// For fine_tune: activate the result if it beats the active model on held-out groundings
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub activate: bool,
    /// For explain: the last of the assistant's turns, which is the default, or all
    #[arg(long, value_enum)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turns: Option<Turns>,
    /// For explain: judge whether the prompt supports each sentence
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub support: bool,
    /// Hyperparameters to change, by name
    #[arg(skip)]
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub settings: Map<String, Value>,
    /// For eval: other models to compare it with
    #[arg(long, value_name = "MODEL")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub against: Vec<String>,
    #[command(flatten)]
    #[serde(default, skip_serializing_if = "EvalOptions::is_default")]
    pub evaluation: EvalOptions,
}

/// A job with only the fields that its kind has. It is stored as its [`JobRequest`].
pub enum JobSpec {
    Collect(Collect),
    Ground(Ground),
    /// `pretrain`, `train_interpreter` or `fine_tune`.
    Train(Training),
    Eval(Eval),
    Explain(Explain),
    Prune(Prune),
    Verify(Verify),
}

impl JobSpec {
    /// Fails for a request that is wrong, as one from a newer release may seem to be.
    pub fn new(mut request: JobRequest) -> Result<Self, Problem> {
        if request.kind != JobKind::Verify || !request.dataset.is_empty() {
            check_name("`dataset`", &request.dataset)?;
        }
        request.focus &= request.kind != JobKind::Ground;
        let dataset = request.dataset.clone();
        let spec = match request.kind {
            JobKind::Collect => {
                Self::Collect(Collect { dataset, budget: request.take_budget(DEFAULT_CALLS)? })
            }
            JobKind::Ground => Self::Ground(Ground {
                dataset,
                budget: request.take_budget(DEFAULT_CALLS)?,
                from_audit: take(&mut request.from_audit),
                from: request.from.take(),
            }),
            JobKind::Pretrain => Self::Train(Training {
                profile: request.profile.take(),
                ..request.take_training(Stage::Pretrain)
            }),
            JobKind::TrainInterpreter => Self::Train(request.take_training(Stage::Interpreter)),
            JobKind::FineTune => Self::Train(Training {
                budget: request.take_budget(0)?,
                activate: take(&mut request.activate),
                ..request.take_training(Stage::FineTune)
            }),
            JobKind::Eval => Self::Eval(Eval {
                dataset,
                budget: request.max_calls.is_some().then_some(request.take_budget(0)?),
                from: request.from.take(),
                against: take(&mut request.against),
                options: take(&mut request.evaluation),
            }),
            JobKind::Prune => {
                Self::Prune(Prune { dataset, budget: request.take_budget(DEFAULT_CALLS)? })
            }
            JobKind::Verify => Self::Verify(Verify {
                checked: request.check.take().ok_or_else(|| Problem::invalid(NO_CHECK))?,
                budget: request.take_budget(DEFAULT_CALLS_TO_VERIFY)?,
            }),
            JobKind::Explain => Self::Explain(Explain {
                dataset,
                from: request.from.take(),
                turns: request.turns.take().unwrap_or_default(),
                support: take(&mut request.support),
            }),
        };
        request.refuse_leftovers()?;
        match &spec {
            Self::Train(training) => training.check()?,
            Self::Eval(eval) => eval.check()?,
            _ => {}
        }
        Ok(spec)
    }

    pub fn needs_upstream(&self) -> bool {
        match self {
            Self::Collect(_) | Self::Ground(_) | Self::Prune(_) | Self::Verify(_) => true,
            Self::Train(training) => training.budget.calls > 0,
            // With no calls to spend, an evaluation still reads the LLM's cached replies.
            Self::Eval(eval) => eval.budget.is_some(),
            Self::Explain(_) => false,
        }
    }

    /// After this, a job that was asked to stop is left part way through a step.
    pub fn time_to_stop(&self) -> Duration {
        // Training has a checkpoint to write.
        Duration::from_secs(if matches!(self, Self::Train(_)) { 10 } else { 2 })
    }

    pub async fn run(&self, attempt: &Attempt<'_>) -> anyhow::Result<()> {
        match self {
            Self::Collect(job) => job.run(attempt).await,
            Self::Ground(job) => job.run(attempt).await,
            Self::Train(job) => job.run(attempt).await,
            Self::Eval(job) => job.run(attempt).await,
            Self::Explain(job) => job.run(attempt).await,
            Self::Prune(job) => job.run(attempt).await,
            Self::Verify(job) => job.run(attempt).await,
        }
    }
}

impl JobRequest {
    pub fn new(kind: JobKind, dataset: &str) -> Self {
        serde_json::from_value(json!({"kind": kind, "dataset": dataset}))
            .expect("the rest is optional")
    }

    pub fn to_verify(checked: Checked, max_calls: Option<u32>) -> Self {
        Self { check: Some(checked), max_calls, ..Self::new(JobKind::Verify, "") }
    }

    fn take_budget(&mut self, default_calls: u32) -> Result<Budget, Problem> {
        if self.max_tokens.is_some_and(|most| i64::try_from(most).is_err()) {
            return Err(Problem::invalid("`max_tokens` is too large. Leave it out for no limit."));
        }
        let calls = self.max_calls.take().unwrap_or(default_calls).into();
        Ok(Budget { calls, tokens: self.max_tokens.take().unwrap_or(u64::MAX) })
    }

    fn take_training(&mut self, stage: Stage) -> Training {
        Training {
            stage,
            dataset: self.dataset.clone(),
            name: self.name.take().unwrap_or_else(|| self.dataset.clone()),
            from: self.from.take(),
            settings: take(&mut self.settings),
            profile: None,
            budget: Budget::default(),
            activate: false,
        }
    }

    /// A field that is absent is not serialised, so any but these two is one that the kind left.
    fn refuse_leftovers(&self) -> Result<(), Problem> {
        let fields: Map<String, Value> = serde_json::from_value(json!(self))?;
        match fields.keys().find(|field| !["kind", "dataset"].contains(&field.as_str())) {
            Some(field) => Err(Problem::invalid(format!(
                "`{field}` does not apply to this kind of job. Leave it out."
            ))),
            None => Ok(()),
        }
    }
}
