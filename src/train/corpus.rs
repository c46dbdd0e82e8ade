//! Pairs made ready for the networks, and split for validation.

use sha2::{Digest, Sha256};

use super::{Pair, Settings, labels::Label};
use crate::{
    model::{Answer, Encoded, Profile, Row},
    text::is_filler,
};

#[derive(Default)]
pub struct Example {
    pub prompt_hash: u64,
    pub prompt: Vec<Encoded>,
    pub response: Vec<Answer>,
    /// The response's sentences that are not fillers.
    pub targets: Vec<usize>,
    pub human_responses: Vec<Vec<Answer>>,
    pub other_responses: Vec<Vec<Answer>>,
    pub labels: Vec<Label>,
}

impl Example {
    pub fn new(pair: &Pair, encode: &dyn Fn(&str) -> Encoded) -> Self {
        let answers = |texts: &Vec<String>| Answer::sequence(texts.iter().map(|text| encode(text)));
        let targets: Vec<usize> =
            (0..pair.response.len()).filter(|&at| !is_filler(&pair.response[at])).collect();
        Self {
            prompt_hash: pair.prompt_hash(),
            prompt: pair.prompt.iter().map(|text| encode(text)).collect(),
            response: answers(&pair.response),
            human_responses: pair.human_responses.iter().map(answers).collect(),
            other_responses: pair.other_responses.iter().map(answers).collect(),
            labels: targets
                .iter()
                .filter_map(|&at| Label::from_drops(at, pair.drop.get(at)?))
                .collect(),
            targets,
        }
    }

    pub fn row(&self) -> Row<'_> {
        Row { prompt: self.prompt.iter().collect(), response: self.response.iter().collect() }
    }

    /// The whole prompt with only these sentences of the response: the paper's (x, y_T).
    pub fn row_for(&self, target: &[usize]) -> Row<'_> {
        Row {
            prompt: self.prompt.iter().collect(),
            response: target.iter().map(|&at| &self.response[at]).collect(),
        }
    }
}

pub struct Corpus {
    pub(super) training: Vec<Example>,
    pub(super) validation: Vec<Example>,
    /// Tells whether a checkpoint came from the same pairs.
    pub(super) fingerprint: String,
}

impl Corpus {
    pub(super) fn new(
        pairs: &[Pair],
        share: f64,
        encode: &dyn Fn(&str) -> Encoded,
    ) -> anyhow::Result<Self> {
        let (mut training, mut validation, mut digest) = (Vec::new(), Vec::new(), Sha256::new());
        for pair in pairs {
            digest.update(serde_json::to_vec(pair)?);
            let side = if pair.is_held_out(share) { &mut validation } else { &mut training };
            side.push(Example::new(pair, encode));
        }
        // In hash order, any leading part is a fair sample of all the files.
        validation.sort_by_key(|example| example.prompt_hash);
        Ok(Self { training, validation, fingerprint: hex::encode(digest.finalize()) })
    }
}

/// Cuts a pair to what the profile and the settings read.
pub fn trim(pair: &mut Pair, profile: Profile, settings: &Settings) {
    if pair.prompt.len() > profile.max_sentences() {
        pair.prompt.truncate(profile.max_sentences());
        pair.drop.clear(); // The cause may be among the sentences just cut.
    }
    pair.human_responses.truncate(settings.alternatives);
    pair.other_responses.truncate(settings.alternatives);
    let alternatives = pair.human_responses.iter_mut().chain(&mut pair.other_responses);
    for response in alternatives.chain([&mut pair.response]) {
        response.truncate(settings.response_sentences.min(profile.max_sentences()));
    }
}
