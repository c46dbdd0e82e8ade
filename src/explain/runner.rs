//! The thread that models run on. libtorch spreads one call over every core, so one is enough.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use tokio::sync::{mpsc, oneshot};

use super::{Explanation, Prepared};
use crate::problem::Problem;

/// Callers beyond this many wait their turn to join the queue.
const QUEUE: usize = 64;

type Task = (Prepared, oneshot::Sender<Result<Explanation>>);

pub struct Runner(mpsc::Sender<Task>);

impl Runner {
    pub fn start() -> Result<Self> {
        let (sender, mut tasks) = mpsc::channel::<Task>(QUEUE);
        std::thread::Builder::new().name("model".into()).spawn(move || {
            while let Some((prepared, reply)) = tasks.blocking_recv() {
                if !reply.is_closed() {
                    // tch reports many of libtorch's errors by panicking.
                    let result = catch_unwind(AssertUnwindSafe(|| prepared.explain()));
                    let _ =
                        reply.send(result.unwrap_or_else(|_| Err(anyhow!("the model panicked"))));
                }
            }
        })?;
        Ok(Self(sender))
    }

    pub async fn explain(&self, prepared: Prepared) -> Result<Explanation, Problem> {
        let (reply, result) = oneshot::channel();
        self.0.send((prepared, reply)).await.map_err(Problem::internal)?;
        result.await.map_err(Problem::internal)?.map_err(Problem::internal)
    }
}
