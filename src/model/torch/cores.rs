//! Threads that score the requests of one batch side by side.
//!
//! Features are plain Rust and the networks are small, so one request cannot keep several cores
//! busy, nor a GPU.

use anyhow::Result;
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

pub struct Scorers(ThreadPool);

impl Scorers {
    /// One for each of libtorch's threads.
    pub fn start() -> Result<Self> {
        let threads = tch::get_num_threads();
        let pool =
            ThreadPoolBuilder::new().num_threads(threads as usize).thread_name(|_| "scorer".into());
        let pool = pool.build()?;
        pool.broadcast(|_| {
            // Asking first makes libtorch set this thread up now, which would later undo the change.
            tch::get_num_threads();
            tch::set_num_threads(1);
        });
        // The last number given is also the one that new threads start with.
        tch::set_num_threads(threads);
        Ok(Self(pool))
    }

    /// Each thread gets its share of the items at once.
    pub fn share<T: Send, R: Send>(&self, items: Vec<T>, work: fn(Vec<T>) -> R) -> Vec<R> {
        let each = items.len().div_ceil(self.0.current_num_threads());
        self.0.install(|| items.into_par_iter().chunks(each).map(work).collect())
    }
}
