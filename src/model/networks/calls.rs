//! The two trained networks, called with sentences rather than tensors.

use anyhow::{Result, ensure};
use tch::{Device, IValue, Tensor};

use super::{
    batch::{self, Query},
    profile::Profile,
};
use crate::model::{
    features::{featuriser::Featuriser, names, v1::sentence::EncodedPair},
    torch::{
        script::Script,
        tensors::{padded, rows},
    },
};

/// The most (prompt sentence, answer sentence) pairs in one call, which bounds its memory.
const CHUNK_PAIRS: usize = 1 << 16;
const CHUNK_QUERIES: usize = 16;
const CHUNK_FEATURES: usize = 1 << 22;
/// A chunk smaller than this takes longer prompts too: padding costs less than another call.
const SMALL_CHUNK_PAIRS: usize = 1 << 10;

pub struct Networks {
    pub energy: Script,
    pub interpreter: Script,
    pub profile: Profile,
    pub featuriser: Featuriser,
    /// The names of those that the interpreter takes, in its order. Empty where they have none.
    features: Vec<String>,
    /// Where they stand among the featuriser's, unless it takes them all as they come.
    columns: Option<Vec<i64>>,
    pub device: Device,
}

impl Networks {
    pub fn new(
        [energy, interpreter]: [Script; 2],
        profile: Profile,
        featuriser: Featuriser,
        features: Vec<String>,
        device: Device,
    ) -> Result<Self> {
        let is_a_choice = featuriser.has_names() && features != names::all(featuriser);
        let columns = is_a_choice.then(|| names::places(&features, featuriser)).transpose()?;
        Ok(Self { energy, interpreter, profile, featuriser, features, columns, device })
    }

    pub fn untrained(profile: Profile, device: Device, seed: u64) -> Result<Self> {
        let [energy, interpreter] = profile.graphs();
        let scripts = [
            Script::initialise(energy, device, seed)?,
            Script::initialise(interpreter, device, !seed)?,
        ];
        let featuriser = profile.featuriser();
        let features = if featuriser.has_names() { names::all(featuriser) } else { Vec::new() };
        Self::new(scripts, profile, featuriser, features, device)
    }

    pub fn features(&self) -> &[String] {
        &self.features
    }

    /// [rows]. `mask` is [rows, longest prompt], and gradients flow through it.
    pub fn masked_energies(&self, rows: &[&EncodedPair], mask: Tensor) -> Result<Tensor> {
        self.energy.forward(
            &batch::energy_inputs(rows, mask, self.featuriser, self.device).map(IValue::Tensor),
        )
    }

    /// [rows], each with the prompt sentences that `keeps(row, sentence)` allows.
    pub fn energies(
        &self,
        rows: &[EncodedPair],
        keeps: impl Fn(usize, usize) -> bool,
    ) -> Result<Tensor> {
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.sort_by_key(|&row| rows[row].prompt.len());
        let mut energies = Vec::new();
        let mut rest = order.as_slice();
        while !rest.is_empty() {
            let (chunk, later) = rest.split_at(chunk_length(rest.iter().map(|&row| &rows[row])));
            let mask = |&row: &usize| {
                (0..rows[row].prompt.len()).map(|at| f32::from(keeps(row, at))).collect()
            };
            let mask = padded(&chunk.iter().map(mask).collect::<Vec<_>>(), 0.0, self.device);
            let chunk: Vec<&EncodedPair> = chunk.iter().map(|&row| &rows[row]).collect();
            energies.push(self.masked_energies(&chunk, mask)?);
            rest = later;
        }
        let order: Vec<i64> = order.into_iter().map(|row| row as i64).collect();
        let places = Tensor::from_slice(&order).argsort(0, false).to_device(self.device);
        Ok(Tensor::f_cat(&energies, 0)?.index_select(0, &places))
    }

    /// [targets, longest prompt], in one call, for pairs that each have their own targets.
    /// Padding gets a logit near -1e9.
    pub fn logits_of_each<'a>(
        &self,
        pairs: impl Iterator<Item = (EncodedPair<'a>, Vec<Vec<usize>>)>,
    ) -> Result<Tensor> {
        let pairs = Vec::from_iter(pairs);
        self.logits(&Vec::from_iter(pairs.iter().map(|(pair, targets)| Query { pair, targets })))
    }

    fn logits(&self, queries: &[Query]) -> Result<Tensor> {
        let mut inputs = batch::interpreter_inputs(queries, self.featuriser, self.device);
        if let (Some(columns), [.., features]) = (&self.columns, &mut inputs) {
            let columns = Tensor::from_slice(columns).to_device(self.device);
            *features = features.f_index_select(3, &columns)?;
        }
        self.interpreter.forward(&inputs.map(IValue::Tensor))
    }

    /// As [`Self::attribute`] for each. Small ones of like length share a call, which costs more
    /// than their arithmetic.
    pub fn attribute_each(&self, queries: &[Query]) -> Result<Vec<Vec<Vec<f32>>>> {
        let size = |&at: &usize| {
            let Query { pair, targets } = &queries[at];
            let is_small =
                pair.prompt.len() * targets.len().max(pair.response.len()) <= SMALL_CHUNK_PAIRS;
            (is_small && !self.profile.reads_sets()).then(|| pair.prompt.len().max(8).ilog2())
        };
        let mut order = Vec::from_iter(0..queries.len());
        order.sort_by_key(size);
        let mut all = vec![Vec::new(); queries.len()];
        let alike = order.chunk_by(|a, b| size(a).is_some() && size(a) == size(b));
        for chunk in alike.flat_map(|it| it.chunks(CHUNK_QUERIES)) {
            if let &[at] = chunk {
                all[at] = self.attribute(queries[at].pair, queries[at].targets)?;
                continue;
            }
            let together = Vec::from_iter(chunk.iter().map(|&at| queries[at]));
            let mut logits = self.finite_logits(&together)?.into_iter();
            for &at in chunk {
                all[at] = logits.by_ref().take(queries[at].targets.len()).collect();
                all[at].iter_mut().for_each(|row| row.truncate(queries[at].pair.prompt.len()));
            }
        }
        Ok(all)
    }

    fn finite_logits(&self, queries: &[Query]) -> Result<Vec<Vec<f32>>> {
        let logits = rows(&tch::no_grad(|| self.logits(queries))?)?;
        ensure!(
            logits.iter().flatten().all(|logit| logit.is_finite()),
            "the model gave a score that is not a number"
        );
        Ok(logits)
    }

    /// Each target's logits for one pair, in as many calls as memory needs. A prompt sentence
    /// beyond the profile's reach gets the same logit as padding.
    pub fn attribute(&self, pair: &EncodedPair, targets: &[Vec<usize>]) -> Result<Vec<Vec<f32>>> {
        let mut logits = Vec::new();
        let pairs = CHUNK_PAIRS.min(CHUNK_FEATURES / self.featuriser.interpreter_width());
        for (part, targets) in self.within_reach(pair, targets) {
            let widest = targets.iter().map(Vec::len).max().unwrap_or(1);
            for targets in targets.chunks((pairs / (part.prompt.len() * widest).max(1)).max(1)) {
                logits.extend(self.finite_logits(&[Query { pair: &part, targets }])?);
            }
        }
        logits.iter_mut().for_each(|row| row.resize(pair.prompt.len(), -1e9));
        Ok(logits)
    }

    /// The pair as the profile can read it, with the targets in order. A profile of fixed length
    /// reads the prompt's start, and the block of the response in which a target begins.
    pub fn within_reach<'a>(
        &self,
        pair: &EncodedPair<'a>,
        targets: &[Vec<usize>],
    ) -> Vec<(EncodedPair<'a>, Vec<Vec<usize>>)> {
        let reach = self.profile.max_sentences();
        let block = |targets: &[Vec<usize>]| {
            let first = targets[0][0] / reach * reach;
            let part = EncodedPair {
                prompt: pair.prompt.iter().copied().take(reach).collect(),
                response: pair.response[first..].iter().copied().take(reach).collect(),
            };
            let within = |target: &Vec<usize>| {
                target.iter().map(|at| at - first).filter(|&at| at < reach).collect()
            };
            (part, targets.iter().map(within).collect())
        };
        targets.chunk_by(|a, b| a[0] / reach == b[0] / reach).map(block).collect()
    }
}

/// How many of the rows, which are sorted by prompt length, go through together.
fn chunk_length<'a>(rows: impl Iterator<Item = &'a EncodedPair<'a>>) -> usize {
    let mut count = 0;
    let mut shortest = usize::MAX;
    let mut answers = 1;
    for row in rows {
        shortest = shortest.min(row.prompt.len());
        answers = answers.max(row.response.len());
        let pairs = (count + 1) * row.prompt.len() * answers;
        let wasteful = pairs > SMALL_CHUNK_PAIRS && row.prompt.len() > 2 * shortest + 2;
        if count > 0 && (pairs > CHUNK_PAIRS || wasteful) {
            break;
        }
        count += 1;
    }
    count
}
