//! One TorchScript module.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use tch::{CModule, Device, IValue, Kind, Tensor};

use super::tensors::Named;

/// Runs `work` with libtorch's generator seeded. The whole process shares that generator, so
/// runs take turns: otherwise two of them would draw each other's numbers.
pub fn with_seed<T>(seed: u64, work: impl FnOnce() -> T) -> T {
    static GENERATOR: Mutex<()> = Mutex::new(());
    let _turn = GENERATOR.lock().unwrap_or_else(PoisonError::into_inner);
    tch::manual_seed((seed >> 1) as i64);
    work()
}

pub struct Script(CModule);

impl Script {
    pub fn load(mut bytes: &[u8], device: Device) -> Result<Self> {
        let mut script = Self(CModule::load_data_on_device(&mut bytes, device)?);
        script.set_training(false)?;
        Ok(script)
    }

    /// Gives a graph without weights its first ones.
    pub fn initialise(graph: &[u8], device: Device, seed: u64) -> Result<Self> {
        let script = Self::load(graph, device)?;
        for (_, mut parameter) in script.parameters()? {
            parameter.f_set_data(&Tensor::f_zeros(parameter.size(), (Kind::Float, device))?)?;
        }
        with_seed(seed, || script.call("initialise"))?;
        Ok(script)
    }

    /// A `graph` with these weights. Its twin on oneDNN stands in for it, where this libtorch has that.
    pub fn filled(
        graph: &[u8],
        onednn: Option<&[u8]>,
        weights: &Named,
        device: Device,
    ) -> Result<Self> {
        let filled =
            |graph| Self::load(graph, device).and_then(|it| it.fill(weights, "").map(|()| it));
        match onednn.map(|it| filled(it).and_then(|it| it.call("prepare").map(|()| it))) {
            Some(Ok(script)) => Ok(script),
            Some(Err(error)) => {
                tracing::warn!(
                    "this libtorch cannot run a model on oneDNN, so it is slower: {error:#}"
                );
                filled(graph)
            }
            None => filled(graph),
        }
    }

    pub fn call(&self, method: &str) -> Result<()> {
        Ok(self.0.method_is::<IValue>(method, &[]).map(drop)?)
    }

    pub fn forward(&self, inputs: &[IValue]) -> Result<Tensor> {
        // The optimiser rewrites a graph after a few calls, which changes its rounding: a resumed
        // run would then differ from an unbroken one. The switch is per thread.
        tch::jit::set_graph_executor_optimize(false);
        Ok(self.0.forward_is(inputs)?.try_into()?)
    }

    /// These share their storage with the module.
    pub fn parameters(&self) -> Result<Vec<(String, Tensor)>> {
        Ok(self.0.named_parameters()?)
    }

    pub fn parameter_count(&self) -> Result<usize> {
        Ok(self.parameters()?.iter().map(|(_, parameter)| parameter.numel()).sum())
    }

    /// Replaces every parameter, whatever its shape was, with the tensor named `prefix` + its name.
    pub fn fill(&self, weights: &Named, prefix: &str) -> Result<()> {
        for (name, mut parameter) in self.parameters()? {
            let name = format!("{prefix}{name}");
            let weight =
                weights.get(&name).with_context(|| format!("no tensor is named {name}"))?;
            parameter.f_set_data(&weight.f_to_device(parameter.device())?)?;
        }
        Ok(())
    }

    /// Switches dropout and gradients on or off.
    pub fn set_training(&mut self, training: bool) -> Result<()> {
        for (_, parameter) in self.parameters()? {
            let _ = parameter.f_set_requires_grad(training)?;
        }
        Ok(if training { self.0.f_set_train() } else { self.0.f_set_eval() }?)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("module.pt");
        self.0.save(&path)?;
        Ok(std::fs::read(path)?)
    }
}
