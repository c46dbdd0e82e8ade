//! Grounding for the gate. It finds every sentence that a target cannot do without, in an order
//! that owes nothing to any model, so that the labels favour none.

use anyhow::Result;
use rand::seq::{IndexedRandom, SliceRandom};

use super::{ablations::Ablations, likeness::Said};
use crate::random::random;

/// So many of the reply's sentences and calls are followed.
const TARGETS: usize = 2;
/// In a smaller group, each sentence is removed by itself.
const SMALLEST_HALVED: usize = 9;
/// A prompt that needs more is one where nearly any removal changes the reply.
const MOST_CALLS: usize = 96;

#[derive(Clone, Copy)]
enum Target {
    Sentence(usize),
    Call(usize),
}

/// Halves the prompt, and looks further only where a target was lost. Returns whether it got to the end.
pub async fn survey(ablations: &Ablations<'_>, seed: u64) -> Result<bool> {
    let Some(control) = ablations.ask(&[], 0).await? else { return Ok(false) };
    let answer = &control.1;
    let said = (0..answer.statements.len()).filter(|&at| !answer.statements[at].is_filler);
    let calls = (0..answer.calls.len()).map(Target::Call);
    let all = Vec::from_iter(said.map(Target::Sentence).chain(calls));
    let random = &mut random(seed, "survey", 0);
    let targets = Vec::from_iter(all.sample(random, TARGETS).copied());
    let is_lost = |reply: &Said| {
        targets.iter().any(|target| match *target {
            Target::Sentence(at) => !reply.states(&answer.statements[at]),
            Target::Call(at) => !reply.makes(&answer.calls[at]),
        })
    };

    let mut order = ablations.removable();
    order.shuffle(random);
    let mut suspects = Vec::from_iter((!targets.is_empty()).then_some(order));
    let mut calls = 0;
    while let Some(group) = suspects.pop() {
        let size = if group.len() < SMALLEST_HALVED { 1 } else { group.len().div_ceil(2) };
        for part in group.chunks(size) {
            let mut removed = part.to_vec();
            removed.sort_unstable();
            calls += 1;
            if calls > MOST_CALLS {
                return Ok(false);
            }
            let Some(reply) = ablations.ask(&removed, 0).await? else { return Ok(false) };
            if part.len() > 1 && is_lost(&reply.1) {
                suspects.push(part.to_vec());
            }
        }
    }
    Ok(true)
}
