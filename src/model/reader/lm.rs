//! Runs models/networks/reader.py on SmolLM2-135M-Instruct's weights.

use std::{collections::HashMap, path::Path, sync::Arc};

use anyhow::{Context, Result, anyhow, ensure};
use tch::{Device, IValue, Kind, Tensor};
use tokenizers::Tokenizer;

use super::{
    prefixes::{BLOCK, Prefixes},
    transcript::Transcript,
    windows::Pass,
};
use crate::{
    chat::Conversation,
    model::{
        encoder::{embed::Tuning, hub::EncoderSource},
        torch::{
            device::has_bfloat16,
            script::Script,
            tensors::{self, Named},
        },
    },
};

const GRAPH: &[u8] = include_bytes!("../../../models/graphs/reader.pt");
const LAYERS: usize = 22;
const KEY_HEADS: i64 = 3;
const HEAD_WIDTH: i64 = 64;
/// For a target and a prompt sentence: a mean and a maximum for 9 heads of the last 10 layers.
pub const LEVELS: usize = 180;

pub struct Reader {
    script: Script,
    tokenizer: Tokenizer,
    device: Device,
    kind: Kind,
    prefixes: Prefixes,
}

/// A remembered prefix changes the rounding, so training, which must repeat exactly, does without.
#[derive(Clone, Copy, PartialEq)]
pub enum Reuse {
    Prefixes,
    Nothing,
}

impl Reader {
    /// Its weights and its graph are part of the featuriser, and so frozen.
    pub fn source() -> EncoderSource {
        EncoderSource::new(
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            "77663ec67627ba28c6aff765817cb5530629a65d",
            8192,
            [
                "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
                "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
                "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
            ],
        )
    }

    pub fn load(folder: Option<&Path>, device: Device, tuning: Tuning) -> Result<Self> {
        let source = Self::source();
        let mut tokenizer = Tokenizer::from_bytes(source.read("tokenizer.json", folder)?)
            .map_err(|error| anyhow!(error))?;
        // A caller's "<|im_end|>" is text.
        tokenizer.set_encode_special_tokens(true);
        let kind = if !tuning.full_precision && (device.is_cuda() || has_bfloat16()) {
            Kind::BFloat16
        } else {
            Kind::Float
        };
        let script = Script::load(GRAPH, device)?;
        script.fill(
            &arrange(tensors::from_bytes(&source.read("model.safetensors", folder)?)?, kind)?,
            "",
        )?;
        Ok(Self {
            script,
            tokenizer,
            device,
            kind,
            prefixes: Prefixes::holding(tuning.prefix_bytes),
        })
    }

    /// See [`Transcript::new`].
    pub fn transcribe(
        &self,
        conversation: &Conversation,
        first_explained: usize,
        wanted: &dyn Fn(usize) -> bool,
    ) -> Result<Transcript> {
        Transcript::new(conversation, first_explained, wanted, &self.tokenizer)
    }

    /// By target: [`LEVELS`] for each sentence of its prompt that has text. A sentence that several
    /// passes saw keeps its highest. `wanted` is asked between passes.
    pub fn read(
        &self,
        transcript: &Transcript,
        reuse: Reuse,
        wanted: &dyn Fn() -> bool,
    ) -> Result<HashMap<usize, Arc<[u8]>>> {
        let mut found = HashMap::<usize, Vec<u8>>::new();
        for pass in &transcript.passes {
            ensure!(wanted(), "the caller has gone");
            self.run(transcript, pass, reuse, &mut found)?;
        }
        Ok(found.into_iter().map(|(target, levels)| (target, levels.into())).collect())
    }

    fn run(
        &self,
        transcript: &Transcript,
        pass: &Pass,
        reuse: Reuse,
        found: &mut HashMap<usize, Vec<u8>>,
    ) -> Result<()> {
        let places = pass.places();
        let mut sentences = Vec::from_iter(places.iter().filter_map(|&at| transcript.owners[at]));
        sentences.dedup();
        let owner = |&at: &usize| {
            transcript.owners[at]
                .and_then(|it| sentences.binary_search(&it).ok())
                .unwrap_or(sentences.len()) as i64
        };
        let mut targets = Vec::new();
        let mut rows = Vec::new();
        let mut row_targets = Vec::new();
        for target in &transcript.targets[pass.targets.clone()] {
            // A token is predicted from the place before it.
            let judged = target.tokens.iter().filter(|at| pass.answer.contains(at));
            rows.extend(
                judged
                    .filter_map(|at| places.binary_search(at).ok()?.checked_sub(1))
                    .map(|at| at as i64),
            );
            if rows.len() > row_targets.len() {
                row_targets.resize(rows.len(), targets.len() as i64);
                targets.push(target);
            }
        }
        if targets.is_empty() || sentences.is_empty() {
            return Ok(());
        }
        let tokens = Vec::from_iter(places.iter().map(|&at| transcript.tokens[at]));
        let owners = Vec::from_iter(places.iter().map(owner));
        let levels = tch::no_grad(|| self.levels([&tokens, &owners, &rows, &row_targets], reuse))?;
        for (row, target) in targets.into_iter().enumerate() {
            let new = Vec::<u8>::try_from(levels.f_get(row as i64)?.f_flatten(0, 1)?)?;
            let all = found
                .entry(target.number)
                .or_insert_with(|| vec![0; target.prompt_sentences * LEVELS]);
            for (&sentence, new) in sentences.iter().zip(new.chunks(LEVELS)) {
                let known =
                    all.get_mut(sentence * LEVELS..(sentence + 1) * LEVELS).unwrap_or_default();
                known.iter_mut().zip(new).for_each(|(known, new)| *known = *new.max(known));
            }
        }
        Ok(())
    }

    fn levels(&self, lists: [&[i64]; 4], reuse: Reuse) -> Result<Tensor> {
        let [tokens, _, rows, _] = lists;
        let length = tokens.len().next_multiple_of(BLOCK) as i64;
        let shape = [LAYERS as i64, 2, KEY_HEADS, length, HEAD_WIDTH];
        let memory = Tensor::f_empty(shape, (self.kind, self.device))?;
        let before_any_row = &tokens[..rows.iter().min().map_or(0, |&row| row as usize)];
        let known = match reuse {
            Reuse::Prefixes => self.prefixes.recall(before_any_row, &memory)?,
            Reuse::Nothing => 0,
        };
        let lists = lists.map(|it| IValue::Tensor(Tensor::from_slice(it).to_device(self.device)));
        let rest = [IValue::Tensor(memory.shallow_clone()), IValue::Int(known as i64)];
        let levels = self.script.forward(&Vec::from_iter(lists.into_iter().chain(rest)))?;
        if reuse == Reuse::Prefixes {
            self.prefixes.remember(tokens, &memory)?;
        }
        Ok(levels)
    }
}

/// Stacks the layers' weights as the graph has them.
fn arrange(mut checkpoint: Named, kind: Kind) -> Result<Named> {
    let mut take = |name: &str, kind: Kind| {
        let weight = checkpoint.remove(&format!("model.{name}.weight"));
        anyhow::Ok(
            weight.with_context(|| format!("the reader's weights lack {name}"))?.f_to_kind(kind)?,
        )
    };
    let stacked: [(&str, &[&str]); 6] = [
        ("attention_norm", &["input_layernorm"]),
        ("qkv", &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
        ("merge", &["self_attn.o_proj"]),
        ("mlp_norm", &["post_attention_layernorm"]),
        ("up", &["mlp.gate_proj", "mlp.up_proj"]),
        ("down", &["mlp.down_proj"]),
    ];
    // The table is only looked up, and the checkpoint has it in 16 bits.
    let words = take("embed_tokens", Kind::BFloat16)?;
    let mut arranged = Named::from([("words".into(), words)]);
    for (name, sources) in stacked {
        let mut layers = Vec::new();
        for layer in 0..LAYERS {
            let parts =
                sources.iter().map(|source| take(&format!("layers.{layer}.{source}"), kind));
            layers.push(Tensor::f_cat(&parts.collect::<Result<Vec<_>>>()?, 0)?);
        }
        arranged.insert(name.into(), Tensor::f_stack(&layers, 0)?);
    }
    Ok(arranged)
}
