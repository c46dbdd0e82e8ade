//! Bounds the memory of bodies that are still arriving. When it runs out, the body that has been
//! silent longest is dropped, so no number of stalled senders keeps out one that is sending.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use crate::metrics::METRICS;

pub struct Arriving {
    most_bytes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bodies: HashMap<u64, Partial>,
    bytes: usize,
    next_id: u64,
}

struct Partial {
    bytes: Vec<u8>,
    last_heard: Instant,
}

/// One body. Its memory is freed when this is dropped.
pub struct Arrival<'a> {
    all: &'a Arriving,
    id: u64,
}

impl Arriving {
    pub fn new(most_bytes: usize) -> Self {
        Self { most_bytes, state: Mutex::default() }
    }

    pub fn begin(&self) -> Arrival<'_> {
        let mut state = self.state();
        state.next_id += 1;
        let id = state.next_id;
        state.bodies.insert(id, Partial { bytes: Vec::new(), last_heard: Instant::now() });
        Arrival { all: self, id }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn remove(&mut self, id: u64) -> Option<Vec<u8>> {
        let bytes = self.bodies.remove(&id)?.bytes;
        self.bytes -= bytes.len();
        METRICS.arriving_bytes.sub(bytes.len() as i64);
        Some(bytes)
    }
}

impl Arrival<'_> {
    /// Does nothing once this body has been dropped.
    pub fn add(&self, chunk: &[u8]) {
        let mut state = self.all.state();
        let Some(own) = state.bodies.get_mut(&self.id) else { return };
        own.bytes.extend_from_slice(chunk);
        own.last_heard = Instant::now();
        state.bytes += chunk.len();
        METRICS.arriving_bytes.add(chunk.len() as i64);
        while state.bytes > self.all.most_bytes {
            let holders = state.bodies.iter().filter(|(_, body)| !body.bytes.is_empty());
            let Some((&stalest, _)) = holders.min_by_key(|(_, body)| body.last_heard) else {
                break;
            };
            state.remove(stalest);
        }
    }

    /// `None` if it was dropped to make room, or has been taken.
    pub fn take(&self) -> Option<Vec<u8>> {
        self.all.state().remove(self.id)
    }
}

impl Drop for Arrival<'_> {
    fn drop(&mut self) {
        self.take();
    }
}
