//! Periodic grounding and fine-tuning.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::{
    spec::{JobKind, JobRequest},
    submission,
};
use crate::{
    model::check_name,
    problem::Problem,
    store::{
        Database, Result,
        jobs::{
            queue::NewJob,
            schedules::{self, Schedule},
        },
    },
};

const LONGEST_SECONDS: u64 = 366 * 24 * 3600;

/// Grounds a dataset, fine-tunes the active model on it, and activates the result if it is better.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"name": "support", "dataset": "support", "every": "24h", "max_calls": 500}))]
pub struct ScheduleSpec {
    /// The name of the schedule, and of the models it makes
    pub name: String,
    /// The dataset to work on
    pub dataset: String,
    /// The period, such as 12h or 7d. The first run starts at once
    #[arg(long)]
    pub every: String,
    /// The most upstream calls in one run. Default: 1,000
    #[arg(long)]
    #[schema(format = Int64, maximum = 4_294_967_295u32)]
    pub max_calls: Option<u32>,
    /// The most upstream tokens in one run
    #[arg(long)]
    pub max_tokens: Option<u64>,
    /// Start each run by adding the newest live traffic in the audit record to the dataset
    #[arg(long)]
    #[serde(default)]
    pub from_audit: bool,
    /// Hyperparameters to change, by name
    #[arg(skip)]
    #[serde(default)]
    pub settings: Map<String, Value>,
}

impl ScheduleSpec {
    fn ground(&self) -> JobRequest {
        let Self { max_calls, max_tokens, from_audit, .. } = *self;
        JobRequest {
            max_calls,
            max_tokens,
            from_audit,
            ..JobRequest::new(JobKind::Ground, &self.dataset)
        }
    }

    fn jobs(&self) -> Result<Vec<NewJob<'static>>> {
        let fine_tune = JobRequest {
            name: Some(self.name.clone()),
            settings: self.settings.clone(),
            activate: true,
            ..JobRequest::new(JobKind::FineTune, &self.dataset)
        };
        [self.ground(), fine_tune].iter().map(submission::checked).collect()
    }

    pub async fn create(&self, database: &Database) -> Result<Schedule> {
        check_name("`name`", &self.name)?;
        let seconds = humantime::parse_duration(&self.every).map_or(0, |every| every.as_secs());
        if !(1..=LONGEST_SECONDS).contains(&seconds) {
            return Err(Problem::invalid(
                "`every` must be a period from 1s to 366d, such as 12h or 7d.",
            ));
        }
        self.jobs()?;
        submission::check_runnable(database, &self.ground(), true).await?;
        schedules::add(database, &self.name, &self.dataset, json!(self), seconds).await
    }
}

/// A schedule that only a newer release understands is left to it.
pub async fn start_due(database: &Database) -> Result<()> {
    for schedule in schedules::due(database).await? {
        if let Ok(Ok(jobs)) = ScheduleSpec::deserialize(&schedule.spec).map(|spec| spec.jobs()) {
            schedules::start(database, &schedule.name, jobs).await?;
        }
    }
    Ok(())
}
