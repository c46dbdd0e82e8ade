//! Flags that several commands share.

use std::{num::NonZeroU16, path::PathBuf, sync::Arc};

use anyhow::Result;
use clap::builder::BoolishValueParser;
use serde_json::{Map, Value};

use crate::{
    files::cache_home,
    model::{DeviceChoice, Loader, Tuning, device_name},
};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Running models")]
pub struct Runtime {
    /// auto, cpu, cuda or cuda:N
    #[arg(long, env = "ESCI_DEVICE", default_value = "auto")]
    device: DeviceChoice,
    /// Read the encoder's files from this folder, and never from the Hugging Face hub
    #[arg(long, env = "ESCI_ENCODER_DIR")]
    encoder_dir: Option<PathBuf>,
    /// CPU threads for the models' arithmetic [default: one for each core]
    #[arg(long, env = "ESCI_THREADS")]
    threads: Option<NonZeroU16>,
    /// Memory for the encodings of recent sentences, for each encoder; 0 keeps none
    #[arg(long, env = "ESCI_SENTENCE_CACHE_BYTES", default_value_t = Tuning::default().cache_bytes)]
    sentence_cache_bytes: usize,
    /// Use 32 bits throughout. Otherwise the encoder uses 8 on x86 and 16 on a GPU, and deep's reader 16 where it can
    #[arg(long, env = "ESCI_FULL_PRECISION", value_parser = BoolishValueParser::new())]
    full_precision: bool,
    /// On a processor that has bfloat16, use it for an encoder that is not made for 8 bits
    #[arg(long, env = "ESCI_BFLOAT16", value_parser = BoolishValueParser::new(), conflicts_with = "full_precision")]
    bfloat16: bool,
    /// Memory for the starts of conversations that deep has read; 0 keeps none
    #[arg(long, env = "ESCI_PREFIX_CACHE_BYTES", default_value_t = Tuning::default().prefix_bytes)]
    prefix_cache_bytes: usize,
}

impl Runtime {
    pub fn loader(&self) -> Result<Arc<Loader>> {
        if let Some(threads) = self.threads {
            tch::set_num_threads(threads.get().into());
        }
        let device = self.device.resolve()?;
        tracing::info!("models run on {}", device_name(device));
        let tuning = Tuning {
            cache_bytes: self.sentence_cache_bytes,
            full_precision: self.full_precision,
            bfloat16: self.bfloat16,
            prefix_bytes: self.prefix_cache_bytes,
        };
        Ok(Arc::new(Loader::new(device, self.encoder_dir.clone()).tuned(tuning)))
    }
}

#[derive(clap::Args)]
pub struct Cache {
    /// Where embeddings are kept between runs [default: the per-user cache]
    #[arg(long, env = "ESCI_CACHE_DIR")]
    cache_dir: Option<PathBuf>,
}

impl Cache {
    pub fn embeddings(&self) -> Result<PathBuf> {
        let folder =
            self.cache_dir.clone().map_or_else(|| cache_home().map(|home| home.join("esci")), Ok);
        Ok(folder?.join("embeddings"))
    }
}

#[derive(clap::Args)]
pub struct Changes {
    /// Change a hyperparameter, as in --set seed=1 --set lambda=0.5
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    set: Vec<(String, Value)>,
}

impl Changes {
    pub fn by_name(&self) -> Map<String, Value> {
        self.set.iter().cloned().collect()
    }
}

/// `NAME=VALUE`, where a value that is not JSON is a string.
fn setting(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.replace('-', "_"), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}
