//! Text in, unit vectors out.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use tch::{Device, IValue, Tensor};
use tokenizers::Tokenizer;

use super::{EncoderSource, Script, tensors, weights};

/// The most tokens, padding included, in one call of the module.
const BATCH_TOKENS: usize = 1536;
/// Long text is tokenised in pieces of about this many bytes, so that a limit stops it early.
const PIECE_BYTES: usize = 8192;

/// One sentence's token ids, without the special ones.
pub type Tokens = Vec<u32>;

pub struct Encoder {
    pub source: EncoderSource,
    script: Script,
    config: weights::Config,
    tokenizer: Tokenizer,
    /// The special tokens that open and close each window.
    frame: [u32; 2],
    device: Device,
}

impl Encoder {
    pub fn load(
        source: &EncoderSource,
        graph: &[u8],
        folder: Option<&Path>,
        device: Device,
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
        let checkpoint = tensors::from_bytes(&source.read("model.safetensors", folder)?)?;
        let script = Script::load(graph, device)?;
        script.fill(&weights::arrange(&config, checkpoint)?, "")?;
        Ok(Self { source: source.clone(), script, config, tokenizer, frame: [open, close], device })
    }

    pub fn dimension(&self) -> usize {
        self.config.hidden_size
    }

    /// Gives up soon after `enough` tokens, so a longer result may be incomplete.
    pub fn tokenize(&self, mut text: &str, enough: usize) -> Result<Tokens> {
        let mut tokens = Vec::new();
        while !text.is_empty() && tokens.len() <= enough {
            let mut end = text.floor_char_boundary(PIECE_BYTES);
            if end < text.len() {
                // No token spans a space, so a cut there changes nothing.
                end = text[..end].rfind([' ', '\n']).map_or(end, |space| space + 1);
            }
            let piece =
                self.tokenizer.encode_fast(&text[..end], false).map_err(|error| anyhow!(error))?;
            tokens.extend_from_slice(piece.get_ids());
            text = &text[end..];
        }
        Ok(tokens)
    }

    /// A sentence longer than the window is read in several, and pooled over all their tokens.
    pub fn embed(&self, sentences: &[&[u32]]) -> Result<Vec<Vec<f32>>> {
        let mut windows: Vec<(usize, &[u32])> = (sentences.iter().enumerate())
            .flat_map(|(index, tokens)| self.windows(tokens).map(move |window| (index, window)))
            .collect();
        windows.sort_by_key(|(_, window)| std::cmp::Reverse(window.len()));

        let mut sums = vec![vec![0.0; self.dimension()]; sentences.len()];
        let mut rest = windows.as_slice();
        while let Some((_, longest)) = rest.first() {
            let count = (BATCH_TOKENS / (longest.len() + self.frame.len())).clamp(1, rest.len());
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
        let [open, close] = self.frame;
        let (mut tokens, mut lengths) = (Vec::new(), Vec::new());
        for (_, window) in batch {
            tokens.extend([&[open], *window, &[close]].concat().into_iter().map(i64::from));
            lengths.push((window.len() + self.frame.len()) as i64);
        }
        let input =
            |values: &[i64]| IValue::Tensor(Tensor::from_slice(values).to_device(self.device));
        let heads = IValue::Int(self.config.num_attention_heads);
        let inputs =
            [input(&tokens), input(&lengths), heads, IValue::Double(self.config.layer_norm_eps)];
        tensors::rows(&tch::no_grad(|| self.script.forward(&inputs))?)
    }
}

pub fn normalise(vector: &mut [f32]) {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(1e-12);
    vector.iter_mut().for_each(|x| *x /= length);
}

#[cfg(test)]
mod tests;
