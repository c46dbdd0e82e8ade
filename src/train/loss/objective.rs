//! What each network minimises, and on which examples.

use anyhow::Result;
use rand::{RngExt, seq::IndexedRandom};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::{ablation, anchor, formulas, gumbel};
use crate::{
    model::{EncodedPair, Networks, ResponseSentence, torch::tensors::padded},
    random::{self, Random},
    train::{
        data::{
            batches,
            blur::blurred,
            contrasts::{self, Contrast},
            corpus::Example,
            labels::Support,
        },
        settings::Settings,
    },
};

/// How often a target is two sentences rather than one.
const SET_CHANCE: f64 = 0.2;
/// Validation reads at most this many batches.
const VALIDATION_BATCHES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The energy model, by contrast with negatives
    Pretrain,
    /// The interpreter, by the energy gap
    Interpreter,
    /// Both in turn, on groundings (appendix D.1)
    #[value(skip)]
    FineTune,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pretrain => "pretrain",
            Self::Interpreter => "interpreter",
            Self::FineTune => "fine_tune",
        }
    }

    pub fn network(self) -> Network {
        match self {
            Self::Pretrain => Network::Energy,
            Self::Interpreter | Self::FineTune => Network::Interpreter,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    Energy,
    Interpreter,
}

pub struct Objective<'a> {
    pub network: Network,
    settings: &'a Settings,
    /// For the paper's loss.
    examples: Vec<&'a Example>,
    /// For the ablation loss. They get a batch of their own, however few they are.
    labelled: Vec<&'a Example>,
    /// Likewise, those with citations.
    cited: Vec<&'a Example>,
    /// Some label says that a sentence has no cause.
    teaches_level: bool,
    parent: Option<&'a Networks>,
}

impl<'a> Objective<'a> {
    pub fn new(network: Network, examples: &'a [Example], settings: &'a Settings) -> Self {
        // With one prompt sentence there is nothing to choose.
        let usable = |example: &&Example| {
            network == Network::Energy || (example.prompt.len() > 1 && !example.targets.is_empty())
        };
        let labelled = |example: &&Example| settings.ablation_weight > 0.0 && example.is_measured();
        let cited = |example: &&Example| {
            network == Network::Interpreter && settings.citation_weight > 0.0 && example.is_cited()
        };
        Self {
            network,
            settings,
            examples: examples.iter().filter(usable).collect(),
            labelled: examples.iter().filter(labelled).collect(),
            cited: examples.iter().filter(cited).collect(),
            teaches_level: examples
                .iter()
                .flat_map(|it| &it.labels)
                .any(|it| it.kind == Support::Nothing),
            parent: None,
        }
    }

    pub fn anchored_to(self, parent: Option<&'a Networks>) -> Self {
        Self { parent: parent.filter(|_| self.network == Network::Interpreter), ..self }
    }

    /// Equation D4: the paper's loss moves to the grounded pairs.
    pub fn on_fresh_pairs(self, fresh: &'a [Example]) -> Self {
        Self { examples: fresh.iter().collect(), ..self }
    }

    pub fn steps_per_epoch(&self) -> usize {
        self.examples.len().div_ceil(self.settings.batch_size)
    }

    /// `None` when the step's examples give nothing to learn from.
    pub fn loss(
        &self,
        networks: &Networks,
        step: usize,
        random: &mut Random,
    ) -> Result<Option<Tensor>> {
        let settings = self.settings;
        let batch = batches::batch(&self.examples, settings, "examples", step);
        let labelled = batches::batch(&self.labelled, settings, "labelled", step);
        let mut terms = Vec::new();
        let regenerated = settings.regenerated_weight;
        match self.network {
            Network::Energy => terms.extend(contrastive(networks, &batch, settings, random)?),
            Network::Interpreter if batch.is_empty() || settings.gap_weight == 0.0 => {}
            Network::Interpreter => {
                let loss = by_length(batch.clone(), |alike| gap(networks, alike, settings, random));
                terms.push(loss? * settings.gap_weight)
            }
        }
        if !labelled.is_empty() {
            let loss = match self.network {
                Network::Energy => {
                    ablation::energy_loss(networks, &labelled, settings.temperature, random)?
                }
                Network::Interpreter if settings.blur > 0.0 => {
                    let blurred = Vec::from_iter(
                        labelled.iter().map(|example| blurred(example, settings.blur, random)),
                    );
                    ablation::interpreter_loss(
                        networks,
                        &Vec::from_iter(&blurred),
                        regenerated,
                        self.teaches_level,
                        random,
                    )?
                }
                Network::Interpreter => ablation::interpreter_loss(
                    networks,
                    &labelled,
                    regenerated,
                    self.teaches_level,
                    random,
                )?,
            };
            terms.push(loss * settings.ablation_weight);
        }
        if !self.cited.is_empty() {
            // They are few, and their prompts are long.
            let cited = Vec::from_iter(self.cited.sample(random, settings.batch_size / 2).copied());
            let loss = by_length(cited, |alike| {
                ablation::interpreter_loss(networks, alike, 0.0, self.teaches_level, random)
            });
            terms.push(loss? * settings.citation_weight);
        }
        if let Some(parent) = self.parent.filter(|_| !batch.is_empty()) {
            terms.push(anchor::loss(networks, parent, &batch, random)? * settings.anchor_weight);
        }
        Ok(terms.into_iter().reduce(|sum, term| sum + term))
    }

    /// The mean loss, on the same batches and draws each time it is asked.
    pub fn validate(&self, networks: &Networks) -> Result<Option<f64>> {
        let mut losses = Vec::new();
        for step in 0..self.steps_per_epoch().min(VALIDATION_BATCHES) {
            let mut random = random::random(self.settings.seed, "validation", step);
            losses.extend(
                tch::no_grad(|| self.loss(networks, step, &mut random))?
                    .map(|loss| loss.double_value(&[])),
            );
        }
        Ok((!losses.is_empty()).then(|| losses.iter().sum::<f64>() / losses.len() as f64))
    }
}

/// The mean `loss` of a batch that is not empty. Prompts of like length go through together, which
/// saves padding.
fn by_length(
    mut batch: Vec<&Example>,
    mut loss: impl FnMut(&[&Example]) -> Result<Tensor>,
) -> Result<Tensor> {
    let size = |it: &Example| it.prompt.len().max(4).ilog(4);
    batch.sort_by_key(|it| size(it));
    let weighted =
        |alike: &[&Example]| Ok(loss(alike)? * (alike.len() as f64 / batch.len() as f64));
    let parts =
        batch.chunk_by(|a, b| size(a) == size(b)).map(weighted).collect::<Result<Vec<_>>>()?;
    Ok(Tensor::f_stack(&parts, 0)?.sum(None))
}

/// Equation 1's terms, weighted.
fn contrastive(
    networks: &Networks,
    batch: &[&Example],
    settings: &Settings,
    random: &mut Random,
) -> Result<Vec<Tensor>> {
    let all = contrasts::draw(batch, settings, random);
    let terms = [all.fidelity, all.response_dependency, all.prompt_dependency];
    (terms.iter().zip(formulas::term_weights(settings.lambda)))
        .filter(|(contrasts, weight)| *weight > 0.0 && !contrasts.is_empty())
        .map(|(contrasts, weight)| {
            Ok(formulas::info_nce(
                &energy_table(networks, contrasts)?,
                settings.temperature,
                settings.margin,
            ) * weight)
        })
        .collect()
}

/// [contrasts, 1 + K], with +∞ where a contrast has fewer negatives.
fn energy_table(networks: &Networks, contrasts: &[Contrast]) -> Result<Tensor> {
    let mut next = 0..;
    let places: Vec<Vec<i64>> =
        contrasts.iter().map(|rows| next.by_ref().take(rows.len()).collect()).collect();
    let places = padded(&places, -1, networks.device);
    let mut pairs = contrasts.concat();
    let retold = Vec::from_iter(pairs.iter().map(|pair| retold(&pair.response)));
    for (pair, response) in pairs.iter_mut().zip(&retold) {
        if let Some(response) = response {
            pair.response = response.iter().collect();
        }
    }
    let energies = networks.energies(&pairs, |_, _| true)?;
    let table = energies.index_select(0, &places.clamp_min(0).flatten(0, 1)).view_as(&places);
    Ok(table.masked_fill(&places.lt(0), f64::INFINITY))
}

/// A response with sentences left out, as if it had been said that way. Its old positions and
/// "newly said" flags would give away that it is masked. `None` if it has no gap.
fn retold(response: &[&ResponseSentence]) -> Option<Vec<ResponseSentence>> {
    let has_gap = response.iter().enumerate().any(|(at, said)| said.position != at);
    has_gap.then(|| ResponseSentence::sequence(response.iter().map(|said| said.sentence.clone())))
}

/// Equation 3, for one random target of each example.
fn gap(
    networks: &Networks,
    batch: &[&Example],
    settings: &Settings,
    random: &mut Random,
) -> Result<Tensor> {
    let target = |example: &&Example| {
        let size = 1 + usize::from(random.random_bool(SET_CHANCE));
        let mut target: Vec<usize> = example.targets.sample(random, size).copied().collect();
        target.sort_unstable();
        target
    };
    let targets: Vec<Vec<usize>> = batch.iter().map(target).collect();
    let asked = || batch.iter().zip(&targets);
    let logits = networks.logits_of_each(
        asked().map(|(example, target)| (example.encoded(), vec![target.clone()])),
    )?;
    let mask =
        gumbel::sample(&logits, settings.selection_size, settings.gumbel_temperature, random);

    let rows: Vec<EncodedPair> =
        asked().map(|(example, target)| example.encoded_for(target)).collect();
    let twice: Vec<&EncodedPair> = rows.iter().chain(&rows).collect();
    let energies =
        networks.masked_energies(&twice, Tensor::cat(&[&mask, &(-&mask + 1.0)], 0))?.view([2, -1]);
    Ok(formulas::gap(&energies.get(0), &energies.get(1), settings.gap_loss, settings.temperature))
}

#[cfg(test)]
mod tests;
