//! A thread for each core, on which libtorch starts no others.
//!
//! libtorch spreads each operation over the cores, but ours are small, so most of them would wait.
//! Giving each core sentences or requests of its own keeps them all busy.

use anyhow::Result;
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

pub struct Cores(ThreadPool);

impl Cores {
    /// As many as libtorch has threads.
    pub fn start(niceness: i32) -> Result<Self> {
        let threads = tch::get_num_threads();
        let pool =
            ThreadPoolBuilder::new().num_threads(threads as usize).thread_name(|_| "core".into());
        let pool = pool.build()?;
        pool.broadcast(|_| {
            let _ = rustix::process::nice(niceness);
            // Asking first makes libtorch set this thread up now, which would later undo the change.
            tch::get_num_threads();
            tch::set_num_threads(1);
        });
        // The last number given is also the one that new threads start with.
        tch::set_num_threads(threads);
        Ok(Self(pool))
    }

    pub fn count(&self) -> usize {
        self.0.current_num_threads()
    }

    /// The results are in the items' order.
    pub fn map<T: Send, R: Send>(&self, items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
        self.0.install(|| items.into_par_iter().with_max_len(1).map(&work).collect())
    }

    /// Each thread gets its share of the items at once.
    pub fn share<T: Send, R: Send>(&self, items: Vec<T>, work: fn(Vec<T>) -> R) -> Vec<R> {
        let each = items.len().div_ceil(self.count());
        self.0.install(|| items.into_par_iter().chunks(each).map(work).collect())
    }
}
