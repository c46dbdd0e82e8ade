//! Text in, unit vectors out.
//!
//! In 8 bits each token has its own scale, and each sentence is padded by its own length, so a batch
//! changes nothing. Sentences are packed end to end, and only attention pads. oneDNN is reached by
//! PyTorch's private operators; where they are missing, esci warns and runs the plain graph.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use tch::{Device, IValue, Kind, Tensor};
use tokenizers::Tokenizer;

use super::{
    cache::{self, Cache},
    hub::EncoderSource,
    languages::{self, OtherLanguages},
    tokens, weights,
};
use crate::model::torch::{cores::Cores, device::has_bfloat16, script::Script, tensors};

/// The most tokens, padding included, in one call of the module.
const CPU_BATCH_TOKENS: usize = 1536;
const GPU_BATCH_TOKENS: usize = 65_536;

/// Gives the same vectors as the graph in any bundle, and stands in for it on x86 processors.
const ONEDNN_GRAPH: &[u8] = include_bytes!("../../../models/graphs/encoder-onednn.pt");
const EIGHT_BIT_GRAPH: &[u8] = include_bytes!("../../../models/graphs/encoder-eight-bits.pt");

/// Comes before the tokens of a sentence that is for the multilingual encoder.
const FOREIGN: u32 = u32::MAX;

/// One sentence's token ids, without the special ones.
pub type Tokens = Vec<u32>;

#[derive(Clone, Copy)]
pub struct Tuning {
    pub cache_bytes: usize,
    /// Otherwise the encoder runs in 8 bits or, on a GPU, in 16. So does the reader where it can.
    pub full_precision: bool,
    /// A processor that is able to uses 16 bits for an encoder that is not made for 8.
    pub bfloat16: bool,
    /// For what the reader has worked out.
    pub prefix_bytes: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            cache_bytes: 256 << 20,
            full_precision: false,
            bfloat16: false,
            prefix_bytes: 256 << 20,
        }
    }
}

pub struct Encoder {
    pub source: EncoderSource,
    /// The file that `source.updates` names.
    pub updates: Option<Vec<u8>>,
    script: Script,
    pub(super) config: weights::Config,
    tokenizer: Tokenizer,
    /// The special tokens that open and close each window.
    frame: [u32; 2],
    device: Device,
    pub(in crate::model) cache: Cache,
    other_languages: Option<OtherLanguages>,
}

impl Encoder {
    pub fn load(
        source: &EncoderSource,
        graph: &[u8],
        updates: Option<&[u8]>,
        folder: Option<&Path>,
        device: Device,
        tuning: Tuning,
    ) -> Result<Self> {
        let config = serde_json::from_slice(&source.read("config.json", folder)?)?;
        let mut tokenizer = Tokenizer::from_bytes(source.read("tokenizer.json", folder)?)
            .map_err(|error| anyhow!(error))?;
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| anyhow!(error))?;
        let &[open, close] =
            tokenizer.encode_fast("", true).map_err(|error| anyhow!(error))?.get_ids()
        else {
            bail!(
                "the tokenizer of {} does not put one special token at each end",
                source.repository
            );
        };
        let checkpoint = weights::checkpoint(source, folder)?;
        let frame = [open, close];
        let mut weights = match source.words_only {
            true => weights::words_alone(checkpoint, frame)?,
            false => weights::arrange(&config, checkpoint)?,
        };
        if let Some(updates) = updates {
            weights::merge(&mut weights, &tensors::from_bytes(updates)?)?;
        }
        let suits = cfg!(target_arch = "x86_64") && device == Device::Cpu && !source.words_only;
        let in_eight_bits = suits && source.eight_bits && !tuning.full_precision;
        let kind = match device {
            _ if tuning.full_precision || source.words_only || in_eight_bits => Kind::Float,
            Device::Cuda(_) => Kind::Half,
            _ if tuning.bfloat16 && has_bfloat16() => Kind::BFloat16,
            _ => Kind::Float,
        };
        for weight in weights.values_mut() {
            *weight = weight.f_to_kind(kind)?;
        }
        let on_onednn = if in_eight_bits { EIGHT_BIT_GRAPH } else { ONEDNN_GRAPH };
        let script = Script::filled(graph, suits.then_some(on_onednn), &weights, device)?;
        let cache = cache::holding(tuning.cache_bytes);
        let other_languages = source
            .other_languages
            .then(|| OtherLanguages::new(source, folder.map(Path::to_owned), device, tuning))
            .transpose()?;
        Ok(Self {
            source: source.clone(),
            updates: updates.map(Vec::from),
            script,
            config,
            tokenizer,
            frame,
            device,
            cache,
            other_languages,
        })
    }

    pub fn batch_tokens(&self) -> usize {
        if self.device.is_cuda() { GPU_BATCH_TOKENS } else { CPU_BATCH_TOKENS }
    }

    /// How many tokens go through its layers for these.
    pub fn cost(&self, tokens: &[u32]) -> usize {
        if self.source.words_only { 1 } else { tokens.len() + self.frame.len() }
    }

    pub fn dimension(&self) -> usize {
        self.config.hidden_size
    }

    /// Gives up soon after `enough` tokens, so a longer result may be incomplete.
    pub fn tokenize(&self, text: &str, enough: usize) -> Result<Tokens> {
        if let Some(other) =
            self.other_languages.as_ref().filter(|_| languages::is_foreign(text, &self.tokenizer))
        {
            return Ok([vec![FOREIGN], other.encoder()?.tokenize(text, enough)?].concat());
        }
        tokens::of(text, &self.tokenizer, enough)
    }

    /// A sentence longer than the window is read in several, and pooled over all their tokens.
    pub fn embed(&self, sentences: &[&[u32]]) -> Result<Vec<Vec<f32>>> {
        self.embed_while(sentences, &|| true)
    }

    /// Each of the `cores` takes runs of the sentences, of about as many tokens.
    pub(in crate::model) fn embed_on(
        &self,
        cores: Option<&Cores>,
        sentences: &[&[u32]],
        wanted: &(dyn Fn() -> bool + Sync),
    ) -> Result<Vec<Vec<f32>>> {
        let Some(cores) = cores.filter(|_| self.device == Device::Cpu) else {
            return self.embed_while(sentences, wanted);
        };
        let total: usize = sentences.iter().map(|it| self.cost(it)).sum();
        let count = total.div_ceil(CPU_BATCH_TOKENS).next_multiple_of(cores.count());
        let mut runs = vec![Vec::new(); count];
        let mut before = 0;
        for &sentence in sentences {
            runs[(before + self.cost(sentence) / 2) * count / total].push(sentence);
            before += self.cost(sentence);
        }
        let embedded = cores.map(runs, |run| self.embed_while(&run, wanted));
        Ok(embedded.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    pub(super) fn embed_while(
        &self,
        sentences: &[&[u32]],
        wanted: &dyn Fn() -> bool,
    ) -> Result<Vec<Vec<f32>>> {
        let Some(other) = &self.other_languages else { return self.embed_own(sentences, wanted) };
        let (foreign, own): (Vec<&[u32]>, Vec<_>) = sentences.iter().partition(|it| is_foreign(it));
        let mut foreign =
            other.embed(&Vec::from_iter(foreign.iter().map(|it| &it[1..])), wanted)?.into_iter();
        let mut own = self.embed_own(&own, wanted)?.into_iter();
        Ok(sentences
            .iter()
            .filter_map(|it| if is_foreign(it) { foreign.next() } else { own.next() })
            .collect())
    }

    fn embed_own(&self, sentences: &[&[u32]], wanted: &dyn Fn() -> bool) -> Result<Vec<Vec<f32>>> {
        let mut windows: Vec<(usize, &[u32])> = (sentences.iter().enumerate())
            .flat_map(|(index, tokens)| self.windows(tokens).map(move |window| (index, window)))
            .collect();
        windows.sort_by_key(|(_, window)| std::cmp::Reverse(window.len()));

        let mut sums = vec![vec![0.0; self.dimension()]; sentences.len()];
        let mut rest = windows.as_slice();
        while let Some((_, longest)) = rest.first() {
            ensure!(wanted(), "the caller has gone");
            let count =
                (self.batch_tokens() / (longest.len() + self.frame.len())).clamp(1, rest.len());
            let (batch, later) = rest.split_at(count);
            for (&(index, _), sum) in batch.iter().zip(self.token_sums(batch)?) {
                sums[index].iter_mut().zip(sum).for_each(|(total, part)| *total += part);
            }
            rest = later;
        }
        sums.iter_mut().for_each(|sum| normalise(sum));
        Ok(sums)
    }

    /// Windows of about equal length; one, even for no tokens.
    fn windows<'a>(&self, tokens: &'a [u32]) -> impl Iterator<Item = &'a [u32]> + use<'a> {
        let room = self.source.window.saturating_sub(self.frame.len()).max(1);
        let count = tokens.len().div_ceil(room).max(1);
        (0..count)
            .map(move |at| &tokens[at * tokens.len() / count..(at + 1) * tokens.len() / count])
    }

    fn token_sums(&self, batch: &[(usize, &[u32])]) -> Result<Vec<Vec<f32>>> {
        let inputs = self.inputs(batch.iter().map(|(_, window)| *window));
        tensors::rows(&tch::no_grad(|| self.script.forward(&inputs))?)
    }

    /// What its graph takes for these windows.
    pub(super) fn inputs<'a>(&self, windows: impl Iterator<Item = &'a [u32]>) -> [IValue; 4] {
        let [open, close] = self.frame;
        let mut tokens = Vec::new();
        let mut lengths = Vec::new();
        for window in windows {
            tokens.extend([&[open], window, &[close]].concat().into_iter().map(i64::from));
            lengths.push((window.len() + self.frame.len()) as i64);
        }
        let input =
            |values: &[i64]| IValue::Tensor(Tensor::from_slice(values).to_device(self.device));
        let heads = IValue::Int(self.config.num_attention_heads);
        [input(&tokens), input(&lengths), heads, IValue::Double(self.config.layer_norm_eps)]
    }
}

/// Whether these are tokens of the multilingual encoder.
pub fn is_foreign(tokens: &[u32]) -> bool {
    tokens.first() == Some(&FOREIGN)
}

pub fn normalise(vector: &mut [f32]) {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(1e-12);
    vector.iter_mut().for_each(|x| *x /= length);
}

#[cfg(test)]
mod tests;
