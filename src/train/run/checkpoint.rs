//! All that changes during a run, and its form as one safetensors file.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::optimizer::AdamW;
use crate::{
    model::{
        Networks, Script,
        torch::tensors::{self, Named},
    },
    observer::Point,
    problem::NeedsNewerRelease,
};

const FORMAT_VERSION: u32 = 1;
const NAMES: [&str; 2] = ["energy.", "interpreter."];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    /// How many of the plan's stages are done, and how many steps of the next.
    pub stage: usize,
    pub step: usize,
    pub recent_losses: Vec<f64>,
    pub best_loss: Option<f64>,
    pub history: Vec<Point>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u32,
    fingerprint: String,
    position: Position,
}

pub struct Optimizers {
    pub energy: AdamW,
    pub interpreter: AdamW,
}

pub struct State {
    pub networks: Networks,
    pub optimizers: Optimizers,
    pub position: Position,
    /// The weights at `position.best_loss`.
    best: Named,
}

impl State {
    pub fn new(networks: Networks) -> Result<Self> {
        Ok(Self {
            optimizers: optimizers(&networks)?,
            networks,
            position: Position::default(),
            best: Named::new(),
        })
    }

    pub fn keep_as_best(&mut self, loss: f64) -> Result<()> {
        self.position.best_loss = Some(loss);
        self.best =
            self.weights()?.into_iter().map(|(name, weight)| (name, weight.copy())).collect();
        Ok(())
    }

    /// Goes back to the stage's best weights, and on to the next stage.
    pub fn finish_stage(&mut self) -> Result<()> {
        if self.position.best_loss.take().is_some() {
            fill(&self.networks, &std::mem::take(&mut self.best))?;
        }
        self.optimizers = optimizers(&self.networks)?;
        self.position.stage += 1;
        self.position.step = 0;
        Ok(())
    }

    pub fn to_bytes(&self, fingerprint: &str) -> Result<Vec<u8>> {
        let mut all = self.weights()?;
        all.extend(
            self.best.iter().map(|(name, weight)| (format!("best.{name}"), weight.shallow_clone())),
        );
        self.optimizers.energy.save("adam.energy.", &mut all);
        self.optimizers.interpreter.save("adam.interpreter.", &mut all);
        let position = self.position.clone();
        let header =
            Header { format_version: FORMAT_VERSION, fingerprint: fingerprint.into(), position };
        tensors::to_bytes(&all, serde_json::to_string(&header)?)
    }

    /// Returns false, and changes nothing, if the checkpoint is of another run.
    pub fn restore(&mut self, bytes: &[u8], fingerprint: &str) -> Result<bool> {
        let header: Header =
            serde_json::from_str(&tensors::note(bytes)?.context("it is not a checkpoint")?)?;
        ensure!(
            header.format_version <= FORMAT_VERSION,
            NeedsNewerRelease("a newer esci wrote it".into())
        );
        if header.fingerprint != fingerprint {
            return Ok(false);
        }
        let all = tensors::from_bytes(bytes)?;
        fill(&self.networks, &all)?;
        self.optimizers.energy.restore("adam.energy.", &all)?;
        self.optimizers.interpreter.restore("adam.interpreter.", &all)?;
        let best = all
            .into_iter()
            .filter_map(|(name, weight)| Some((name.strip_prefix("best.")?.into(), weight)));
        self.best = best.collect();
        self.position = header.position;
        Ok(true)
    }

    fn weights(&self) -> Result<Named> {
        let mut weights = Named::new();
        for (script, prefix) in scripts(&self.networks).into_iter().zip(NAMES) {
            let parameters = script.parameters()?.into_iter();
            weights.extend(
                parameters.map(|(name, weight)| (format!("{prefix}{name}"), weight.detach())),
            );
        }
        Ok(weights)
    }
}

fn scripts(networks: &Networks) -> [&Script; 2] {
    [&networks.energy, &networks.interpreter]
}

fn optimizers(networks: &Networks) -> Result<Optimizers> {
    Ok(Optimizers {
        energy: AdamW::new(&networks.energy)?,
        interpreter: AdamW::new(&networks.interpreter)?,
    })
}

fn fill(networks: &Networks, weights: &Named) -> Result<()> {
    scripts(networks)
        .into_iter()
        .zip(NAMES)
        .try_for_each(|(script, prefix)| script.fill(weights, prefix))
}
