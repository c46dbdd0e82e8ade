//! Fits a model's confidence to how often its top candidate is right.
//!
//! It starts from the parent's fit, which stands where labels are few.

use anyhow::Result;

use super::regression::{Row, regress};
use crate::{
    model::{Calibration, ConfidenceInputs, EncodedPair, Networks, logistic},
    train::data::corpus::{Corpus, Example},
};

const MOST_EXAMPLES: usize = 2000;
/// With fewer held-out pairs that have citations, those that were trained on count too.
const ENOUGH_CITED: usize = 300;
/// How much a target counts with another pair's prompt, and with its sources left out of the
/// candidates, against 1 as it is. Traffic is mostly true pairs, and those should stay calibrated.
const UNRELATED_WEIGHT: f32 = 0.15;
const SOURCELESS_WEIGHT: f32 = 0.1;

struct Outcome {
    inputs: ConfidenceInputs,
    weight: f32,
    true_pair: bool,
    right: bool,
}

pub fn fit(networks: &Networks, corpus: &Corpus, inherited: Calibration) -> Result<Calibration> {
    let measured = corpus.validation.iter().filter(|example| example.is_measured());
    let mut cited = Vec::from_iter(corpus.validation.iter().filter(|it| it.is_cited()));
    if cited.len() < ENOUGH_CITED {
        cited.extend(corpus.training.iter().filter(|it| it.is_cited()));
    }
    let mut measured = outcomes(networks, &Vec::from_iter(measured.take(MOST_EXAMPLES)))?;
    let cited = outcomes(networks, &cited[..cited.len().min(MOST_EXAMPLES)])?;
    if !cited.is_empty() && measured.len() > cited.len() {
        let share = cited.len() as f32 / measured.len() as f32;
        measured.iter_mut().for_each(|outcome| outcome.weight *= share);
    }
    let all = || measured.iter().chain(&cited);
    let row =
        |it: &Outcome, truth, ceiling| Row { inputs: it.inputs, weight: it.weight, truth, ceiling };
    let related = regress(inherited.related, all().map(|it| row(it, it.true_pair, 1.0)))?;
    let true_pairs = all().filter(|it| it.true_pair);
    let right = regress(
        inherited.right,
        true_pairs.map(|it| row(it, it.right, logistic(&related, &it.inputs))),
    )?;
    Ok(Calibration { related, right })
}

fn outcomes(networks: &Networks, examples: &[&Example]) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    for (index, example) in examples.iter().enumerate() {
        let labels = Vec::from_iter(example.labels.iter().filter(|label| label.names_a_cause()));
        let pair = example.encoded();
        let targets = Vec::from_iter(labels.iter().map(|it| vec![it.target]));
        let features = networks.featuriser.of(&pair);
        for (label, logits) in labels.iter().zip(networks.attribute(&pair, &targets)?) {
            let all = Vec::from_iter((0..logits.len()).filter(|&at| label.left_out != Some(at)));
            let idle = Vec::from_iter(all.iter().copied().filter(|&at| !label.points_to(at)));
            for (candidates, weight) in [(all, 1.0), (idle, SOURCELESS_WEIGHT)] {
                let judged =
                    features.for_confidence(pair.response[label.target], &logits, &candidates);
                outcomes.extend(judged.map(|(top, inputs)| Outcome {
                    inputs,
                    weight,
                    true_pair: true,
                    right: label.points_to(top),
                }));
            }
        }
        let mut others = examples.iter().cycle().skip(index + examples.len() / 2).take(16);
        let Some(other) = others.find(|other| are_strangers(example, other)) else { continue };
        // The whole answer with another prompt; then single sentences of it in that prompt's answer.
        let whole = EncodedPair { prompt: other.prompt.iter().collect(), ..example.encoded() };
        outcomes.extend(unrelated(networks, &whole, &targets)?);
        for label in labels.iter().take(2) {
            let mut pair = other.encoded();
            pair.response.push(&example.response[label.target]);
            outcomes.extend(unrelated(networks, &pair, &[vec![other.response.len()]])?);
        }
    }
    Ok(outcomes)
}

fn unrelated(
    networks: &Networks,
    pair: &EncodedPair,
    targets: &[Vec<usize>],
) -> Result<Vec<Outcome>> {
    let features = networks.featuriser.of(pair);
    let all = Vec::from_iter(0..pair.prompt.len());
    let outcome = |(target, logits): (&Vec<usize>, Vec<f32>)| {
        let (_, inputs) = features.for_confidence(pair.response[target[0]], &logits, &all)?;
        Some(Outcome { inputs, weight: UNRELATED_WEIGHT, true_pair: false, right: false })
    };
    Ok(targets.iter().zip(networks.attribute(pair, targets)?).filter_map(outcome).collect())
}

/// Two prompts that share a sentence may share the cause.
fn are_strangers(a: &Example, b: &Example) -> bool {
    a.family != b.family && a.prompt.iter().all(|x| b.prompt.iter().all(|y| x.cosine(y) < 0.9))
}
