//! Lays sentences out as the tensors that models/networks/__init__.py describes.

use std::collections::HashMap;

use tch::{Device, Tensor};

use crate::model::{
    features::{
        featuriser::Featuriser,
        v1::sentence::{EncodedPair, EncodedSentence},
    },
    torch::tensors::padded,
};

/// A pair, and the sets of its response's sentences to explain.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub pair: &'a EncodedPair<'a>,
    pub targets: &'a [Vec<usize>],
}

/// Each sentence's vector once, however many rows use it.
#[derive(Default)]
struct Table {
    places: HashMap<*const EncodedSentence, i64>,
    vectors: Vec<f32>,
}

impl Table {
    fn place(&mut self, sentence: &EncodedSentence) -> i64 {
        let next = self.places.len() as i64;
        *self.places.entry(sentence).or_insert_with(|| {
            self.vectors.extend_from_slice(&sentence.vector);
            next
        })
    }

    /// `sentences`, `prompt` and `response`.
    fn of<'a>(rows: impl Iterator<Item = &'a EncodedPair<'a>>, device: Device) -> [Tensor; 3] {
        let mut table = Self::default();
        let mut prompts = Vec::new();
        let mut responses = Vec::new();
        for row in rows {
            prompts.push(row.prompt.iter().map(|sentence| table.place(sentence)).collect());
            responses
                .push(row.response.iter().map(|answer| table.place(&answer.sentence)).collect());
        }
        let vectors = Tensor::from_slice(&table.vectors).view([table.places.len() as i64, -1]);
        [vectors.to_device(device), padded(&prompts, -1, device), padded(&responses, -1, device)]
    }
}

/// Pair features, [rows, answer sentences, prompt sentences, features], zero where padded.
struct Grid {
    shape: [i64; 4],
    values: Vec<f32>,
}

impl Grid {
    fn new(answers: &Tensor, prompts: &Tensor, width: usize) -> Self {
        let shape = [answers.size()[0], answers.size()[1], prompts.size()[1], width as i64];
        Self { shape, values: vec![0.0; shape.iter().product::<i64>() as usize] }
    }

    fn fill(&mut self, row: usize, answer: usize, features: &[f32]) {
        let [_, answers, prompts, width] = self.shape.map(|size| size as usize);
        let start = (row * answers + answer) * prompts * width;
        self.values[start..][..features.len()].copy_from_slice(features);
    }

    fn tensor(self, device: Device) -> Tensor {
        Tensor::from_slice(&self.values).view(self.shape).to_device(device)
    }
}

pub fn energy_inputs(
    rows: &[&EncodedPair],
    mask: Tensor,
    featuriser: Featuriser,
    device: Device,
) -> [Tensor; 5] {
    let [sentences, prompt, response] = Table::of(rows.iter().copied(), device);
    let mut grid = Grid::new(&response, &prompt, featuriser.energy_width());
    for (index, row) in rows.iter().enumerate() {
        for (at, answer) in row.response.iter().enumerate() {
            grid.fill(index, at, &featuriser.for_energy(&row.prompt, answer));
        }
    }
    [sentences, prompt, mask, response, grid.tensor(device)]
}

pub fn interpreter_inputs(
    queries: &[Query],
    featuriser: Featuriser,
    device: Device,
) -> [Tensor; 6] {
    let [sentences, prompt, response] = Table::of(queries.iter().map(|query| query.pair), device);
    let mut owners = Vec::new();
    let mut targets = Vec::new();
    for (owner, query) in queries.iter().enumerate() {
        for target in query.targets {
            owners.push(owner as i64);
            targets.push(target.iter().map(|&at| at as i64).collect());
        }
    }
    let target = padded(&targets, -1, device);
    let mut grid = Grid::new(&target, &prompt, featuriser.interpreter_width());
    let mut row = 0;
    for Query { pair, targets } in queries {
        let features = featuriser.of(pair);
        for target in *targets {
            for (member, &at) in target.iter().enumerate() {
                grid.fill(row, member, &features.for_interpreter(pair.response[at]));
            }
            row += 1;
        }
    }
    let owner = Tensor::from_slice(&owners).to_device(device);
    [sentences, prompt, response, owner, target, grid.tensor(device)]
}
