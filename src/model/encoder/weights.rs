//! Rearranges a hub model's checkpoint into the parameters of the graphs in models/networks.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use tch::{Device, Kind, Tensor};

use super::hub::EncoderSource;
use crate::model::torch::tensors::{self, Named};

const WORDS: &str = "embeddings.word_embeddings.weight";

/// The part of a checkpoint's config.json that matters here.
#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    num_hidden_layers: usize,
    pub hidden_size: usize,
    pub num_attention_heads: i64,
    pub layer_norm_eps: f64,
}

/// For models/networks/words.py. BERT's word vectors share a large common part, which would make
/// all sentences look alike. The special tokens, which `frame` every sentence, count for nothing.
pub fn words_alone(mut checkpoint: Named, frame: [u32; 2]) -> Result<Named> {
    let words = checkpoint.remove(WORDS).context("the encoder's weights lack its words")?;
    let words = &words - words.f_mean_dim(0, true, Kind::Float)?;
    let words = words.f_index_fill(0, &Tensor::from_slice(&frame.map(i64::from)), 0)?;
    Ok(Named::from([("words".into(), words)]))
}

pub fn arrange(config: &Config, mut checkpoint: Named) -> Result<Named> {
    let mut take = |name: &str| take(&mut checkpoint, name);
    let positions = take("embeddings.position_embeddings.weight")?;
    // MPNet counts positions from just after its padding token, 1.
    let positions = positions.slice(0, if config.model_type == "bert" { 0 } else { 2 }, None, 1);
    let (positions, distances, qkv, merge, merge_norm) = match config.model_type.as_str() {
        "bert" => (
            // Every token has type 0, so its embedding is folded into the positions.
            positions + take("embeddings.token_type_embeddings.weight")?.get(0),
            Tensor::zeros([0], (Kind::Float, Device::Cpu)),
            ["attention.self.query", "attention.self.key", "attention.self.value"],
            "attention.output.dense",
            "attention.output.LayerNorm",
        ),
        "mpnet" => (
            positions,
            take("encoder.relative_attention_bias.weight")?,
            ["attention.attn.q", "attention.attn.k", "attention.attn.v"],
            "attention.attn.o",
            "attention.LayerNorm",
        ),
        other => bail!("encoders of type {other} are not supported"),
    };
    let mut arranged =
        Named::from([("positions".into(), positions), ("distances".into(), distances)]);
    arranged.extend(layers(config, checkpoint, qkv, [merge, merge_norm])?);
    Ok(arranged)
}

/// For models/networks/entailer.py, from a DeBERTa that was trained for entailment.
pub fn arrange_deberta(config: &Config, checkpoint: Named) -> Result<Named> {
    let unprefixed = |(name, it): (String, _)| (name.trim_start_matches("deberta.").into(), it);
    let mut checkpoint = Named::from_iter(checkpoint.into_iter().map(unprefixed));
    let mut arranged = Named::from([("positions".into(), Tensor::from_slice::<f32>(&[]))]);
    for (own, theirs) in [
        ("distances", "encoder.rel_embeddings.weight"),
        ("distance_norm_weight", "encoder.LayerNorm.weight"),
        ("distance_norm_bias", "encoder.LayerNorm.bias"),
        ("pooler_weight", "pooler.dense.weight"),
        ("pooler_bias", "pooler.dense.bias"),
        ("classifier_weight", "classifier.weight"),
        ("classifier_bias", "classifier.bias"),
    ] {
        arranged.insert(own.into(), take(&mut checkpoint, theirs)?);
    }
    let qkv = ["attention.self.query_proj", "attention.self.key_proj", "attention.self.value_proj"];
    let merge = ["attention.output.dense", "attention.output.LayerNorm"];
    arranged.extend(layers(config, checkpoint, qkv, merge)?);
    Ok(arranged)
}

fn take(checkpoint: &mut Named, name: &str) -> Result<Tensor> {
    checkpoint.remove(name).with_context(|| format!("the model's weights lack {name}"))
}

/// The words, and each kind of weight stacked by layer.
fn layers(
    config: &Config,
    mut checkpoint: Named,
    qkv: [&str; 3],
    [merge, merge_norm]: [&str; 2],
) -> Result<Named> {
    let mut take = |name: &str| take(&mut checkpoint, name);
    let mut arranged = Named::from([("words".into(), take(WORDS)?)]);
    let stacked: [(&str, &[&str]); 6] = [
        ("qkv", &qkv),
        ("merge", &[merge]),
        ("merge_norm", &[merge_norm]),
        ("up", &["intermediate.dense"]),
        ("down", &["output.dense"]),
        ("down_norm", &["output.LayerNorm"]),
    ];
    for kind in ["weight", "bias"] {
        arranged
            .insert(format!("input_norm_{kind}"), take(&format!("embeddings.LayerNorm.{kind}"))?);
        for (name, sources) in stacked {
            let mut layers = Vec::new();
            for layer in 0..config.num_hidden_layers {
                let parts = sources
                    .iter()
                    .map(|source| take(&format!("encoder.layer.{layer}.{source}.{kind}")));
                layers.push(Tensor::f_cat(&parts.collect::<Result<Vec<_>>>()?, 0)?);
            }
            arranged.insert(format!("{name}_{kind}"), Tensor::f_stack(&layers, 0)?);
        }
    }
    Ok(arranged)
}

/// Adds `NAME_up` times `NAME_down` of the `updates` to each `NAME_weight` that has them.
pub fn merge(weights: &mut Named, updates: &Named) -> Result<()> {
    for (name, down) in updates {
        let Some(name) = name.strip_suffix("_down") else { continue };
        let lacking = || format!("the update {name} fits no weight");
        let up = updates.get(&format!("{name}_up")).with_context(lacking)?;
        let weight = weights.get_mut(&format!("{name}_weight")).with_context(lacking)?;
        let [up, down] = [up.f_to_kind(Kind::Float)?, down.f_to_kind(Kind::Float)?];
        *weight = weight.f_add(&up.f_matmul(&down)?)?;
    }
    Ok(())
}

/// A hub model's weights in 32 bits, by the checkpoint's own names.
pub fn checkpoint(source: &EncoderSource, folder: Option<&Path>) -> Result<Named> {
    let all = tensors::from_bytes(&source.read("model.safetensors", folder)?)?.into_iter();
    all.map(|(name, weight)| Ok((name, weight.f_to_kind(Kind::Float)?))).collect()
}
