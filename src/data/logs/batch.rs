//! Joins the input and output lines of OpenAI's or Anthropic's batches on `custom_id`, in any order.

use std::{collections::HashMap, fs::File, io, os::unix::fs::FileExt};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{completion, found::Location, names::PROMPT};
use crate::{chat::Fields, problem::Problem};

/// OpenAI takes 50,000 requests in a batch, and Anthropic 100,000.
const MOST_WAITING: usize = 250_000;

/// A line waits for its other half in a nameless temporary file, so memory holds only where it is.
#[derive(Default)]
pub struct Batch {
    spool: Option<File>,
    spooled: u64,
    waiting: HashMap<[u8; 32], Half>,
}

struct Half {
    place: Location,
    is_input: bool,
    /// The id came twice on this side, so nothing can be joined to it.
    repeated: bool,
    start: u64,
    length: usize,
}

pub fn is_half(fields: &Fields) -> bool {
    let answered = ["response", "result", "error"].iter().any(|name| fields.contains_key(*name));
    fields.contains_key("custom_id")
        && if answered { !PROMPT.is_in(fields) } else { is_input(fields) }
}

fn is_input(half: &Fields) -> bool {
    half.contains_key("body") || half.contains_key("params")
}

impl Batch {
    /// The whole record, once `half` completes one.
    pub fn join(
        &mut self,
        place: &Location,
        mut half: Fields,
    ) -> io::Result<Option<Result<Fields, Problem>>> {
        let is_input = is_input(&half);
        let id = Sha256::digest(half.get("custom_id").unwrap_or(&Value::Null).to_string()).into();
        half.retain(|name, _| {
            ["custom_id", "body", "params", "response", "result", "error"].contains(&name.as_str())
        });
        if self.waiting.len() == MOST_WAITING && !self.waiting.contains_key(&id) {
            return Ok(Some(Err(Problem::invalid(format!(
                "{MOST_WAITING} Batch lines wait for their other half. Import one batch at a time."
            )))));
        }
        let spool = match &self.spool {
            Some(spool) => spool,
            None => self.spool.insert(tempfile::tempfile()?),
        };
        let Some(other) = self.waiting.get_mut(&id) else {
            let json = serde_json::to_vec(&half)?;
            spool.write_all_at(&json, self.spooled)?;
            let place = place.clone();
            let start = self.spooled;
            let length = json.len();
            self.waiting.insert(id, Half { place, is_input, repeated: false, start, length });
            self.spooled += length as u64;
            return Ok(None);
        };
        if other.repeated || other.is_input == is_input {
            other.repeated = true;
            return Ok(Some(Err(repeated())));
        }
        let mut json = vec![0; other.length];
        spool.read_exact_at(&mut json, other.start)?;
        self.waiting.remove(&id);
        half.extend(serde_json::from_slice::<Fields>(&json)?);
        Ok(Some(half.remove("error").map_or(Ok(half), |error| Err(completion::failed(&error)))))
    }

    /// The lines that found no other half, in the order they came.
    pub fn unmatched(self) -> impl Iterator<Item = (Location, Problem)> {
        let mut halves: Vec<Half> = self.waiting.into_values().collect();
        halves.sort_by_key(|half| half.start);
        halves.into_iter().map(|half| {
            let other = if half.is_input { "output" } else { "input" };
            let alone = Problem::invalid(format!(
                "No Batch {other} line has this `custom_id`. Give the input and output files \
                 together: in one command, or one after the other in one upload."
            ));
            (half.place, if half.repeated { repeated() } else { alone })
        })
    }
}

fn repeated() -> Problem {
    Problem::invalid(
        "This `custom_id` is used twice, so its request and response cannot be matched. Import one batch at a time.",
    )
}
