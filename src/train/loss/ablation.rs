//! Runs the networks on measured ablations, for their losses and for figures.

use anyhow::Result;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::formulas;
use crate::{
    model::{Networks, torch::tensors},
    random::Random,
    train::data::{
        batches::run_of,
        corpus::Example,
        labels::{Label, Support},
    },
};

/// Each step shows the energy this many of a pair's labels, and this many trials of each.
const LABELS: usize = 2;
const TRIALS: usize = 3;
/// The interpreter sees this many of a pair's targets at once, which bounds a step's memory.
pub const TARGETS: usize = 8;

/// Every example must be measured.
pub fn energy_loss(
    networks: &Networks,
    batch: &[&Example],
    temperature: f64,
    random: &mut Random,
) -> Result<Tensor> {
    let mut rows = Vec::new();
    let mut trials = Vec::new();
    let mut whole = Vec::new();
    let mut masked = Vec::new();
    let mut survivals = Vec::new();
    for example in batch {
        let measured = Vec::from_iter(example.labels.iter().filter(|label| label.is_measured()));
        for label in measured.sample(random, LABELS) {
            let row = example.encoded_for(&[label.target]);
            let first = rows.len() as i64;
            trials.push(None);
            for trial in label.trials.sample(random, TRIALS) {
                whole.push(first);
                masked.push(trials.len() as i64);
                survivals.push(trial.survival);
                trials.push(Some(trial));
            }
            rows.resize(trials.len(), row);
        }
    }
    let energies =
        networks.energies(&rows, |row, at| trials[row].is_none_or(|trial| trial.keeps(at)))?;
    let pick = |rows: &[i64]| {
        energies.index_select(0, &Tensor::from_slice(rows).to_device(networks.device))
    };
    let survivals = Tensor::from_slice(&survivals).to_device(networks.device);
    Ok(formulas::survival(&(pick(&masked) - pick(&whole)), &survivals, temperature))
}

/// Every example must have a label. With `teaches_level`, the scores' level learns to say whether
/// there is a cause at all.
pub fn interpreter_loss(
    networks: &Networks,
    batch: &[&Example],
    regenerated_weight: f64,
    teaches_level: bool,
    random: &mut Random,
) -> Result<Tensor> {
    let batch = Vec::from_iter(
        batch.iter().map(|&example| (example, run_of(&example.labels, TARGETS, random))),
    );
    let logits = label_logits(networks, &batch)?;
    let mut gaps =
        Vec::from_iter(batch.iter().flat_map(|(_, labels)| *labels).map(|it| it.gaps.clone()));
    gaps[0].resize(logits.size2()?.1 as usize, 0.0);
    let regenerated = formulas::shares(&logits, &tensors::padded(&gaps, 0.0, logits.device()));
    let mut losses = label_losses(&batch, &logits) + regenerated * regenerated_weight;
    if teaches_level {
        let labels = batch.iter().flat_map(|(_, labels)| *labels);
        let is_caused = Vec::from_iter(labels.map(|it| f32::from(it.kind != Support::Nothing)));
        losses +=
            formulas::level(&logits, &Tensor::from_slice(&is_caused).to_device(logits.device()));
    }
    Ok(losses.mean(Kind::Float))
}

/// How well an interpreter agrees with measured ablations.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Agreement {
    pub targets: usize,
    /// How often its top sentence is one that the ablations point to.
    pub top1: f64,
    pub loss: f64,
}

impl Agreement {
    pub fn total(parts: impl Iterator<Item = Self> + Clone) -> Option<Self> {
        let targets: usize = parts.clone().map(|it| it.targets).sum();
        let sum =
            |figure: fn(&Self) -> f64| parts.clone().map(move |it| figure(&it) * it.targets as f64);
        (targets > 0).then(|| Self {
            targets,
            // Whole hits, so that equal counts compare as equal.
            top1: sum(|it| it.top1).sum::<f64>().round() / targets as f64,
            loss: sum(|it| it.loss).sum::<f64>() / targets as f64,
        })
    }

    pub fn measure(networks: &Networks, examples: &[Example]) -> Result<Option<Self>> {
        let _no_grad = tch::no_grad_guard();
        let mut targets = 0;
        let mut hits = 0;
        let mut loss = 0.0;
        let parts = examples.iter().flat_map(|example| {
            example.labels.chunks(TARGETS).map(move |labels| (example, labels))
        });
        for (example, labels) in parts {
            let logits = label_logits(networks, &[(example, labels)])?;
            loss += label_losses(&[(example, labels)], &logits).sum(Kind::Float).double_value(&[]);
            for (label, pick) in labels.iter().zip(Vec::<i64>::try_from(logits.argmax(1, false))?) {
                hits += usize::from(label.names_a_cause() && label.points_to(pick as usize));
                targets += usize::from(label.names_a_cause());
            }
        }
        Ok((targets > 0).then(|| Self {
            targets,
            top1: hits as f64 / targets as f64,
            loss: loss / targets as f64,
        }))
    }
}

/// [labels, longest prompt].
fn label_logits(networks: &Networks, batch: &[(&Example, &[Label])]) -> Result<Tensor> {
    let logits = networks.logits_of_each(batch.iter().map(|(example, labels)| {
        (example.encoded(), labels.iter().map(|label| vec![label.target]).collect())
    }))?;
    let hidden = |label: &Label| {
        Vec::from_iter(
            (0..label.support.len()).map(|at| f32::from(label.left_out == Some(at)) * -1e9),
        )
    };
    let hidden = Vec::from_iter(batch.iter().flat_map(|(_, labels)| *labels).map(hidden));
    Ok(logits + tensors::padded(&hidden, 0.0, networks.device))
}

fn label_losses(batch: &[(&Example, &[Label])], logits: &Tensor) -> Tensor {
    let labels = batch.iter().flat_map(|(_, labels)| *labels);
    let (support, shared): (Vec<_>, Vec<_>) =
        labels.map(|label| (label.support.clone(), label.kind != Support::Likelihoods)).unzip();
    let support = tensors::padded(&support, 0.0, logits.device());
    let shared = Tensor::from_slice(&shared).to_device(logits.device());
    formulas::shares(logits, &support).where_self(&shared, &formulas::likelihood(logits, &support))
}
