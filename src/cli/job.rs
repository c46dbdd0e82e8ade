//! `esci job`.

use std::time::Duration;

use anyhow::{Result, bail};
use uuid::Uuid;

use super::{
    options::Changes,
    terminal::{Display, print, print_json, print_table},
};
use crate::{
    problem::Code,
    store::{
        Database, Paging,
        job_spec::JobSpec,
        jobs::{self, JobState},
    },
    train::Observer,
};

const POLL_EVERY: Duration = Duration::from_millis(500);
/// Polls after which a job that has not started is remarked on.
const LONG_WAIT: usize = 10;

#[derive(clap::Subcommand)]
pub enum Job {
    /// Queue a job and follow it. Ctrl-C leaves it running
    Start {
        #[command(flatten)]
        spec: JobSpec,
        #[command(flatten)]
        changes: Changes,
        /// Print the job's id and return at once
        #[arg(long)]
        detach: bool,
    },
    /// List the newest jobs
    List,
    /// Print a job as JSON
    Show { id: Uuid },
    /// Follow a job to its end, and print its result
    Watch { id: Uuid },
    /// Cancel a job
    Cancel { id: Uuid },
}

impl Job {
    pub async fn run(self, database: &Database) -> Result<()> {
        match self {
            Self::Start { spec, changes, detach } => {
                let id =
                    jobs::submit(database, &JobSpec { settings: changes.by_name(), ..spec }, None)
                        .await?
                        .id;
                tracing::info!("queued job {id}");
                if detach { print(id) } else { watch(database, id).await }
            }
            Self::List => {
                let columns = [
                    "/id",
                    "/kind",
                    "/spec/dataset",
                    "/state",
                    "/progress/done",
                    "/progress/total",
                    "/calls",
                ];
                print_table(&jobs::list(database, None, Paging::default()).await?.items, &columns)
            }
            Self::Show { id } => print_json(&jobs::fetch(database, id).await?),
            Self::Watch { id } => watch(database, id).await,
            Self::Cancel { id } => print_table(
                &[jobs::cancel(database, id).await?],
                &["/id", "/state", "/cancel_requested"],
            ),
        }
    }
}

async fn watch(database: &Database, id: Uuid) -> Result<()> {
    let (mut display, mut points, mut waited) = (Display::default(), 0, 0);
    loop {
        tokio::time::sleep(POLL_EVERY).await;
        let job = match jobs::fetch(database, id).await {
            Err(problem) if problem.code == Code::DatabaseUnavailable => continue,
            fetched => fetched?,
        };
        if let Some(progress) = job.progress.filter(|progress| !progress.stage.is_empty()) {
            progress.losses.iter().skip(points).for_each(|point| display.point(point));
            points = points.max(progress.losses.len());
            display.progress(&progress.stage, progress.done, progress.total);
        }
        match job.state {
            JobState::Queued => {
                waited += 1;
                if waited == LONG_WAIT {
                    tracing::info!(
                        "waiting for a worker: `esci serve` or `esci worker` must be running"
                    );
                }
            }
            JobState::Running => {}
            JobState::Succeeded => {
                drop(display);
                return print_json(&job.result);
            }
            JobState::Failed => bail!("the job failed: {}", job.error.unwrap_or_default()),
            JobState::Cancelled => bail!("the job was cancelled"),
        }
    }
}
