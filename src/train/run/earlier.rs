//! Resumes a run from nothing that began when interpreters had a correcting head, or not even that.
//! It goes on with the networks that it began with.

use anyhow::Result;
use tch::Device;

use super::checkpoint::State;
use crate::model::{
    Featuriser, Networks, Profile, Script,
    torch::tensors::{self, Named},
};

const DEFAULT: &[u8] = include_bytes!("../../../models/earlier/default-interpreter.pt");
const DEEP: &[u8] = include_bytes!("../../../models/earlier/deep-interpreter.pt");

/// A state that the checkpoint fits, and the checkpoint with all that this state needs. `None` if it
/// fits today's networks.
pub fn upgrade(
    checkpoint: &[u8],
    profile: Profile,
    device: Device,
    seed: u64,
) -> Result<Option<(State, Vec<u8>)>> {
    let mut all = tensors::from_bytes(checkpoint)?;
    let (graph, featuriser) = match profile {
        _ if all.keys().any(|name| name.starts_with("interpreter.level.")) => return Ok(None),
        Profile::Paper => return Ok(None),
        Profile::Default | Profile::Fast => (DEFAULT, Featuriser::V2),
        Profile::Deep => (DEEP, Featuriser::V2Read),
    };
    let energy = Script::initialise(profile.graphs()[0], device, seed)?;
    let interpreter = Script::initialise(graph, device, !seed)?;
    add_missing_head(&interpreter, &mut all)?;
    let networks = Networks::new([energy, interpreter], profile, featuriser, Vec::new(), device)?;
    let whole = tensors::to_bytes(&all, tensors::note(checkpoint)?.unwrap_or_default())?;
    Ok(Some((State::new(networks)?, whole)))
}

/// An untrained one changes no score.
fn add_missing_head(interpreter: &Script, all: &mut Named) -> Result<()> {
    let has_best = all.keys().any(|name| name.starts_with("best."));
    for (own, weight) in interpreter.parameters()? {
        let name = format!("interpreter.{own}");
        if own.starts_with("refiner.") && !all.contains_key(&name) {
            for order in 0..2 {
                all.insert(format!("adam.interpreter.{order}.{own}"), weight.zeros_like());
            }
            all.extend(has_best.then(|| (format!("best.{name}"), weight.copy())));
            all.insert(name, weight.copy());
        }
    }
    Ok(())
}
