//! A cross-encoder that reads a claim beside its evidence. models/networks/entailer.py defines it.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use tch::{Device, IValue, Kind, Tensor};
use tokenizers::{Tokenizer, TruncationParams};

use crate::model::{
    Script,
    encoder::{hub::EncoderSource, weights},
    torch::tensors,
};

const GRAPH: &[u8] = include_bytes!("../../../models/graphs/entailer.pt");
const ONEDNN_GRAPH: &[u8] = include_bytes!("../../../models/graphs/entailer-onednn.pt");
/// After a failure to load it, requests do without it for so long.
const RETRY_AFTER: Duration = Duration::from_secs(300);

pub struct Entailer {
    script: Script,
    config: weights::Config,
    tokenizer: Tokenizer,
    device: Device,
}

/// Nothing is downloaded or loaded until a request asks for support.
pub struct LazyEntailer {
    source: EncoderSource,
    updates: Vec<u8>,
    folder: Option<PathBuf>,
    device: Device,
    state: Mutex<Option<Result<Arc<Entailer>, Instant>>>,
}

impl LazyEntailer {
    pub fn new(
        source: EncoderSource,
        updates: Vec<u8>,
        folder: Option<PathBuf>,
        device: Device,
    ) -> Self {
        Self { source, updates, folder, device, state: Mutex::default() }
    }

    /// Blocks while it loads. `None` if it cannot be had, and the log says why.
    pub fn get(&self) -> Option<Arc<Entailer>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.take_if(|it| it.as_ref().is_err_and(|failed| failed.elapsed() > RETRY_AFTER));
        let load = || {
            let loaded =
                Entailer::load(&self.source, &self.updates, self.folder.as_deref(), self.device);
            loaded.map(Arc::new).map_err(|error| {
                tracing::error!("support is judged by words and values alone: {error:#}");
                Instant::now()
            })
        };
        state.get_or_insert_with(load).clone().ok()
    }
}

impl Entailer {
    fn load(
        source: &EncoderSource,
        updates: &[u8],
        folder: Option<&Path>,
        device: Device,
    ) -> Result<Self> {
        let config = serde_json::from_slice(&source.read("config.json", folder)?)?;
        let mut tokenizer = Tokenizer::from_bytes(source.read("tokenizer.json", folder)?)
            .map_err(|error| anyhow!(error))?;
        // A caller's "[SEP]" is text.
        tokenizer.set_encode_special_tokens(true);
        let truncation = TruncationParams { max_length: source.window, ..Default::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(|it| anyhow!(it))?;
        let mut all = weights::arrange_deberta(&config, weights::checkpoint(source, folder)?)?;
        weights::merge(&mut all, &tensors::from_bytes(updates)?)?;
        let suits = cfg!(target_arch = "x86_64") && device == Device::Cpu;
        let script = Script::filled(GRAPH, suits.then_some(ONEDNN_GRAPH), &all, device)?;
        script.call("project_distances")?;
        let entailer = Self { script, config, tokenizer, device };
        // A module compiles on its first call.
        entailer.judge("It is warm.", "It is warm.")?;
        Ok(entailer)
    }

    /// The log-chances that the premise entails the claim, contradicts it, and does neither.
    pub fn judge(&self, premise: &str, claim: &str) -> Result<[f32; 3]> {
        let encoded =
            self.tokenizer.encode_fast((premise, claim), true).map_err(|it| anyhow!(it))?;
        let tokens = Vec::from_iter(encoded.get_ids().iter().map(|&it| i64::from(it)));
        let inputs = [
            IValue::Tensor(Tensor::from_slice(&tokens).to_device(self.device)),
            IValue::Int(self.config.num_attention_heads),
            IValue::Double(self.config.layer_norm_eps),
        ];
        let logits = tch::no_grad(|| self.script.forward(&inputs))?;
        let logs = Vec::<f32>::try_from(logits.f_log_softmax(0, Kind::Float)?)?;
        ensure!(
            logs.iter().all(|it| it.is_finite()),
            "the entailer gave a score that is no number"
        );
        logs.try_into().ok().context("the entailer must give three scores")
    }
}
