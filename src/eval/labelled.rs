//! Sets in which the true sources of some answer sentences are known.

use std::path::Path;

use anyhow::{Result, ensure};
use rand::RngExt;
use serde::Deserialize;

use super::{ranking, report::Section};
use crate::{
    model::{Answer, Context, Encoded, Model, Row},
    problem::{Problem, parse_object},
    text::split::is_visible,
    train::{Embeddings, Observer, Random, random},
};

const METHODS: [&str; 4] = ["esci", "bm25", "cosine", "random"];
const MEASURES: [&str; 4] = ["top1", "ndcg", "precision", "recall"];

#[derive(Debug, Deserialize)]
pub struct Labelled {
    #[serde(alias = "prompt")]
    prompt_sentences: Vec<String>,
    #[serde(alias = "response")]
    response_sentences: Vec<String>,
    /// Read as context, but no candidate: people label what supports a sentence, never the question.
    question_index: Option<usize>,
    labels: Vec<Label>,
}

#[derive(Debug, Deserialize)]
struct Label {
    target: usize,
    sources: Vec<usize>,
}

impl Labelled {
    pub fn parse(json: &str) -> Result<Self, Problem> {
        let pair: Self = parse_object(json.as_bytes())?;
        let (targets, sentences) = (pair.response_sentences.len(), pair.prompt_sentences.len());
        if pair.question_index.is_some_and(|at| at >= sentences) {
            return Err(Problem::invalid(format!("`question_index` must be below {sentences}.")));
        }
        for (at, Label { target, sources }) in pair.labels.iter().enumerate() {
            let fault = match () {
                () if *target >= targets => format!("`target` must be below {targets}"),
                () if sources.iter().any(|&source| source >= sentences) => {
                    format!("`sources` must be below {sentences}")
                }
                () if !sources.iter().any(|&source| pair.is_candidate(source)) => {
                    "`sources` must name a sentence that is neither blank nor the question".into()
                }
                () => continue,
            };
            return Err(Problem::invalid(format!("In `labels[{at}]`, {fault}.")));
        }
        Ok(pair)
    }

    fn is_candidate(&self, at: usize) -> bool {
        self.question_index != Some(at) && is_visible(&self.prompt_sentences[at])
    }

    /// [label][method][measure].
    fn measure(
        &self,
        model: &Model,
        embeddings: &Embeddings,
        random: &mut Random,
    ) -> Result<Vec<[[f64; 4]; 4]>> {
        let encode = |text: &String| embeddings.encoded(text, &model.lexicon);
        let read: Vec<usize> = (0..self.prompt_sentences.len())
            .filter(|&at| is_visible(&self.prompt_sentences[at]))
            .collect();
        let prompt: Vec<Encoded> =
            read.iter().map(|&at| encode(&self.prompt_sentences[at])).collect();
        let response = Answer::sequence(self.response_sentences.iter().map(encode));
        let pair = Row { prompt: prompt.iter().collect(), response: response.iter().collect() };
        let context = Context::new(&pair.prompt, &pair.response);
        let places: Vec<usize> =
            (0..read.len()).filter(|&place| self.is_candidate(read[place])).collect();

        let targets: Vec<Vec<usize>> = self.labels.iter().map(|label| vec![label.target]).collect();
        let measured = self.labels.iter().zip(model.networks.attribute(&pair, &targets)?).map(
            |(label, logits)| {
                let effect = &response[label.target].sentence;
                let best = places.iter().map(|&place| logits[place]).fold(f32::MIN, f32::max);
                let scores: [Vec<f32>; 4] = [
                    places.iter().map(|&place| (logits[place] - best).exp()).collect(),
                    places.iter().map(|&place| context.bm25(&prompt[place], effect)).collect(),
                    places.iter().map(|&place| prompt[place].cosine(effect)).collect(),
                    places.iter().map(|_| random.random()).collect(),
                ];
                let sources: Vec<bool> =
                    places.iter().map(|&place| label.sources.contains(&read[place])).collect();
                scores.map(|scores| ranking::against_sources(&scores, &sources))
            },
        );
        Ok(measured.collect())
    }
}

pub fn evaluate(
    name: &str,
    pairs: &[Labelled],
    model: &Model,
    cache: Option<&Path>,
    observer: &mut dyn Observer,
) -> Result<Section> {
    let pairs: Vec<&Labelled> = pairs.iter().filter(|pair| !pair.labels.is_empty()).collect();
    ensure!(!pairs.is_empty(), "{name} holds no labels");
    let texts =
        pairs.iter().flat_map(|pair| pair.prompt_sentences.iter().chain(&pair.response_sentences));
    let mut embeddings = Embeddings::default();
    embeddings.add(texts.map(String::as_str), &model.encoder, cache, observer)?;
    let mut random = random(0, "baseline", 0);
    let values = pairs.iter().map(|pair| pair.measure(model, &embeddings, &mut random));
    Ok(Section::new(name, METHODS, MEASURES, &values.collect::<Result<Vec<_>>>()?))
}
