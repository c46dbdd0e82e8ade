//! The threads that models run on.
//!
//! A lane works on one batch at a time, with every core. There are three, each for requests of
//! another size and at a lower priority than the last: the kernel then interrupts a huge request for
//! a small one, at once and at any point in its arithmetic. The guard has two more, so that an agent
//! never waits behind an audit.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use tokio::sync::{mpsc, oneshot};

use super::{
    backlog::{Admitted, Backlog, Work},
    prepared::Prepared,
    trace::Trace,
};
use crate::{
    metrics::METRICS,
    model::torch::{cores::Cores, memory},
    problem::Problem,
};

/// The greatest [`Prepared::cost`] that each lane takes, and its thread's niceness.
const LANES: [(usize, i32); 5] =
    [(1500, 2), (20_000, 6), (usize::MAX, 12), (5000, 0), (usize::MAX, 3)];
/// The guard's lanes start here.
const GUARD: usize = 3;
/// For work that nobody is waiting on.
const BACKGROUND_NICENESS: i32 = 19;
/// Callers beyond this many wait their turn to join a lane's queue.
const QUEUE: usize = 256;
const RELEASE_EVERY: Duration = Duration::from_secs(5);

struct Task {
    prepared: Prepared,
    reply: oneshot::Sender<Result<Trace>>,
    queued: Instant,
}

pub struct Runner {
    lanes: Vec<Lane>,
    timeout: Duration,
}

struct Lane {
    tasks: mpsc::Sender<Task>,
    backlog: Backlog,
}

impl Runner {
    /// A request is refused if the work ahead would keep it from ending within `timeout`.
    pub fn start(timeout: Duration) -> Result<Self> {
        let lane = |niceness: i32| {
            let (sender, mut tasks) = mpsc::channel::<Task>(QUEUE);
            let backlog = Backlog::default();
            let paced = backlog.clone();
            let cores = Cores::start(niceness)?;
            std::thread::Builder::new().name("model".into()).spawn(move || {
                // On Linux this is per thread, and libtorch's helper threads inherit it.
                let _ = rustix::process::nice(niceness);
                let mut next = None;
                let mut released = Instant::now();
                while let Some(first) = next.take().or_else(|| tasks.blocking_recv()) {
                    let pace = first.prepared.pace();
                    let batch;
                    (batch, next) = gather(first, &mut tasks);
                    let started = Instant::now();
                    let cost = batch
                        .iter()
                        .filter(|task| !task.reply.is_closed())
                        .map(|task| task.prepared.cost)
                        .sum();
                    let was_finished = run(batch, &cores);
                    paced.note_pace(pace, cost, started.elapsed(), was_finished);
                    if released.elapsed() > RELEASE_EVERY {
                        memory::release_freed();
                        released = Instant::now();
                    }
                }
            })?;
            Ok(Lane { tasks: sender, backlog })
        };
        let nicenesses = LANES.iter().map(|(_, niceness)| *niceness).chain([BACKGROUND_NICENESS]);
        Ok(Self { lanes: nicenesses.map(lane).collect::<Result<_>>()?, timeout })
    }

    /// All of one body's requests, or none. Keep the result until they are explained.
    pub fn admit<'a>(
        &self,
        requests: impl Iterator<Item = &'a Prepared>,
    ) -> Result<Vec<Admitted>, Problem> {
        let mut by_lane = [Work::default(); LANES.len()];
        requests.for_each(|it| by_lane[lane_of(it)][it.pace() as usize] += it.cost);
        let used = self.lanes.iter().zip(by_lane).filter(|(_, work)| *work != Work::default());
        used.map(|(lane, work)| lane.backlog.admit(work, self.timeout)).collect()
    }

    pub async fn explain(&self, prepared: Prepared) -> Result<Trace, Problem> {
        self.explain_on(lane_of(&prepared), prepared).await
    }

    pub async fn explain_in_background(&self, prepared: Prepared) -> Result<Trace, Problem> {
        self.explain_on(LANES.len(), prepared).await
    }

    async fn explain_on(&self, lane: usize, prepared: Prepared) -> Result<Trace, Problem> {
        let (reply, result) = oneshot::channel();
        let task = Task { prepared, reply, queued: Instant::now() };
        self.lanes[lane].tasks.send(task).await.map_err(Problem::internal)?;
        result.await.map_err(Problem::internal)?.map_err(Problem::internal)
    }
}

fn lane_of(prepared: &Prepared) -> usize {
    let first = if prepared.options.guarding.is_some() { GUARD } else { 0 };
    (first..LANES.len()).find(|&at| prepared.cost <= LANES[at].0).unwrap_or(first)
}

/// Adds the tasks that are already waiting, as far as they fit one call of the same model, and
/// never waits for more. Also returns the first task that did not fit.
fn gather(first: Task, waiting: &mut mpsc::Receiver<Task>) -> (Vec<Task>, Option<Task>) {
    let model = first.prepared.model.clone();
    let mut cost = first.prepared.cost;
    let mut batch = vec![first];
    while let Ok(task) = waiting.try_recv() {
        cost += task.prepared.cost;
        if cost > model.encoder.batch_tokens() || !Arc::ptr_eq(&model, &task.prepared.model) {
            return (batch, Some(task));
        }
        batch.push(task);
    }
    (batch, None)
}

/// Returns whether all that it began was finished.
fn run(mut batch: Vec<Task>, cores: &Cores) -> bool {
    let count = batch.len();
    batch.retain(|task| !task.reply.is_closed());
    METRICS.abandoned.inc_by((count - batch.len()) as u64);
    let Some(first) = batch.first() else { return true };
    METRICS.batch_requests.observe(batch.len() as f64);
    for task in &batch {
        METRICS.stage("queue").observe(task.queued.elapsed().as_secs_f64());
    }
    let model = first.prepared.model.clone();
    let (texts, replies): (Vec<_>, Vec<_>) =
        batch.iter_mut().map(|task| (&mut task.prepared.texts, &task.reply)).unzip();
    let wanted = || replies.iter().any(|reply| !reply.is_closed());
    let texts = texts.into_iter().flatten().collect();
    if let Err(error) = guarded("encoder", || model.finish(texts, Some(cores), &wanted)) {
        return fail(batch.into_iter().map(|task| task.reply), &error);
    }
    match batch.as_slice() {
        [alone] if needs_every_core(&alone.prepared) => score(batch),
        _ => !cores.share(batch, score).contains(&false),
    }
}

/// Whether its networks' operations are large enough for libtorch to spread them.
fn needs_every_core(prepared: &Prepared) -> bool {
    prepared.transcript.is_some() || prepared.judge.is_some() || prepared.cost > LANES[0].0
}

/// Returns whether every caller was still there for the result.
fn score(tasks: Vec<Task>) -> bool {
    let mut are_delivered = true;
    let mut ready = Vec::new();
    for Task { mut prepared, reply, .. } in tasks {
        match guarded("networks", || prepared.encoded(&|| !reply.is_closed())) {
            Ok(encoded) => ready.push((prepared, encoded, reply)),
            Err(error) => are_delivered &= fail([reply].into_iter(), &error),
        }
    }
    let all = Vec::from_iter(ready.iter().map(|(it, encoded, _)| (it, encoded.as_slice())));
    // If they fail together, each tries alone, and so fails alone.
    let together =
        (all.len() > 1).then(|| guarded("networks", || Prepared::last_causes(&all)).ok());
    let mut causes = together.flatten().into_iter().flatten();
    for (prepared, encoded, reply) in ready {
        let wanted = || !reply.is_closed();
        let scored = guarded("networks", || prepared.score(&encoded, causes.next(), &wanted));
        METRICS.abandoned.inc_by(reply.is_closed().into());
        are_delivered &= reply.send(scored).is_ok();
    }
    are_delivered
}

/// Returns as [`score`] does.
fn fail(
    replies: impl Iterator<Item = oneshot::Sender<Result<Trace>>>,
    error: &anyhow::Error,
) -> bool {
    let gone =
        replies.map(|reply| reply.send(Err(anyhow!("{error:#}")))).filter(Result::is_err).count();
    METRICS.abandoned.inc_by(gone as u64);
    gone == 0
}

fn guarded<T>(stage: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let _timer = METRICS.stage(stage).start_timer();
    // tch reports many of libtorch's errors by panicking.
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("the {stage} panicked")))
}
