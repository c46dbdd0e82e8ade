//! An encoder whose low-rank updates can be trained. models/networks/encoder.py defines it.

use std::{path::Path, sync::Arc};

use anyhow::{Result, ensure};
use tch::{Device, Tensor};

use super::{
    embed::{Encoder, is_foreign},
    weights,
};
use crate::{
    model::{
        Script,
        torch::tensors::{self, Named},
        with_seed,
    },
    problem::Problem,
};

const GRAPH: &[u8] = include_bytes!("../../../models/graphs/encoder-tunable.pt");
const RANK: i64 = 8;
const PRODUCTS: [&str; 4] = ["qkv", "merge", "up", "down"];
/// A longer sentence costs much, and teaches no more.
const MOST_TOKENS: usize = 64;

pub struct TunableEncoder {
    /// The same with no updates.
    pub plain: Arc<Encoder>,
    script: Script,
}

impl TunableEncoder {
    pub fn new(
        plain: Arc<Encoder>,
        folder: Option<&Path>,
        device: Device,
        seed: u64,
    ) -> Result<Self> {
        ensure!(!plain.source.words_only, Problem::invalid("This model has no layers to tune."));
        let mut all = weights::arrange(&plain.config, weights::checkpoint(&plain.source, folder)?)?;
        for name in PRODUCTS {
            let (layers, outputs, inputs) = all[&format!("{name}_weight")].size3()?;
            let options = tch::kind::FLOAT_CPU;
            let down = with_seed(seed, || Tensor::f_randn([layers, RANK, inputs], options))?;
            all.insert(format!("{name}_down"), down / (inputs as f64).sqrt());
            all.insert(format!("{name}_up"), Tensor::f_zeros([layers, outputs, RANK], options)?);
        }
        let tunable = Self { plain, script: Script::load(GRAPH, device)? };
        tunable.script.fill(&all, "")?;
        for (_, update) in tunable.updates()? {
            let _ = update.f_set_requires_grad(true)?;
        }
        Ok(tunable)
    }

    /// These share their storage with the module.
    pub fn updates(&self) -> Result<Vec<(String, Tensor)>> {
        let mut all = self.script.parameters()?;
        all.retain(|(name, _)| name.ends_with("_down") || name.ends_with("_up"));
        Ok(all)
    }

    /// `None` for a sentence that is too long, or that the multilingual encoder reads.
    pub fn tokens(&self, text: &str) -> Result<Option<Vec<u32>>> {
        let tokens = self.plain.tokenize(text, MOST_TOKENS)?;
        Ok((tokens.len() <= MOST_TOKENS && !is_foreign(&tokens)).then_some(tokens))
    }

    /// Unit vectors [sentences, d], through which gradients flow.
    pub fn vectors(&self, sentences: &[&[u32]]) -> Result<Tensor> {
        let mut order = Vec::from_iter(0..sentences.len() as i64);
        order.sort_by_key(|&at| std::cmp::Reverse(sentences[at as usize].len()));
        let inputs = self.plain.inputs(order.iter().map(|&at| sentences[at as usize]));
        let sums = self.script.forward(&inputs)?;
        let places = Tensor::from_slice(&order).argsort(0, false).to_device(sums.device());
        let sums = sums.f_index_select(0, &places)?;
        Ok(sums.f_div(&sums.f_norm_scalaropt_dim(2, 1, true)?)?)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        tensors::to_bytes(&Named::from_iter(self.updates()?), "low-rank updates".into())
    }
}
