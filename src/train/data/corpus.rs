//! Pairs made ready for the networks, and split for validation.

use sha2::{Digest, Sha256};

use super::{
    calls::{self, LabelledCall},
    labels::{Label, Regenerated},
    texts::{PairTexts, ReplyTexts},
};
use crate::{
    data::Labels,
    model::{Asker, EncodedPair, EncodedSentence, Lexicon, Profile, ResponseSentence},
    text::is_filler,
    train::settings::Settings,
};

#[derive(Default)]
pub struct Example {
    pub family: u64,
    pub prompt: Vec<EncodedSentence>,
    pub response: Vec<ResponseSentence>,
    /// The response's sentences that are not fillers.
    pub targets: Vec<usize>,
    pub human_responses: Vec<Vec<ResponseSentence>>,
    pub other_responses: Vec<Vec<ResponseSentence>>,
    pub sampled_responses: Vec<Vec<ResponseSentence>>,
    pub labels: Vec<Label>,
}

/// Makes a sentence ready for the networks.
pub type Encode<'a> = &'a dyn Fn(&str) -> EncodedSentence;

fn answers(texts: &[String], encode: Encode) -> Vec<ResponseSentence> {
    ResponseSentence::sequence(texts.iter().map(|text| encode(text)))
}

impl Example {
    pub fn new(pair: &PairTexts, encode: Encode) -> Self {
        let all = |responses: &[Vec<String>]| {
            responses.iter().map(|texts| answers(texts, encode)).collect()
        };
        let mut example = Self {
            family: pair.family(),
            prompt: pair.prompt.iter().map(|text| encode(text)).collect(),
            response: answers(&pair.response, encode),
            targets: (0..pair.response.len())
                .filter(|&at| !is_filler(&pair.response[at]))
                .collect(),
            human_responses: all(&pair.human_responses),
            other_responses: all(&pair.other_responses),
            sampled_responses: all(&pair.sampled_responses),
            labels: Vec::new(),
        };
        pair.context
            .apply(&mut example.prompt, example.response.iter_mut().map(|it| &mut it.sentence));
        example
    }

    /// The pair with its labels. A control reply that differs from the logged response is a
    /// second answer to the same prompt, which the same trials label.
    pub fn labelled(pair: &PairTexts, encode: Encode) -> Vec<Self> {
        let regenerated = pair.groundings.iter().map(
            |ReplyTexts { removed, reply, tools, cut, by_chance, .. }| Regenerated {
                removed,
                reply: answers(reply, encode),
                tools,
                cut: *cut,
                by_chance: *by_chance,
            },
        );
        let replies: Vec<Regenerated> = regenerated.collect();
        let label = |pair: &PairTexts| {
            let example = Self::new(pair, encode);
            let known = &pair.labels;
            let sentences = pair.prompt.len();
            let label = |&at: &usize| {
                let [drops, only, without] = [&known.drop, &known.only, &known.without]
                    .map(|table| table.get(at).map_or(&[][..], Vec::as_slice));
                if !drops.is_empty() || !only.is_empty() {
                    return Label::from_tables(at, drops, only, without);
                }
                if let Some(citation) = known.citations.iter().flatten().find(|it| it.target == at)
                {
                    return Some(Label::from_citation(citation, sentences, known.question_index));
                }
                if known.uncaused.contains(&at) {
                    return Some(Label::uncaused(at, sentences));
                }
                if let Some(label) = known.shares.get(at).and_then(|it| Label::from_shares(at, it))
                {
                    return Some(label);
                }
                let tool = pair.tools.get(at).and_then(Option::as_ref);
                Label::from_replies(at, &example.response[at], tool, sentences, &replies)
            };
            Self { labels: example.targets.iter().filter_map(label).collect(), ..example }
        };
        let control = pair.groundings.iter().find(|grounded| {
            grounded.removed.is_empty() && !pair.response.starts_with(&grounded.reply)
        });
        let second = control.map(|control| PairTexts {
            prompt: pair.prompt.clone(),
            response: control.reply.clone(),
            tools: control.tools.clone(),
            context: control.context.clone(),
            labels: Labels { group: pair.labels.group.clone(), ..Labels::default() },
            ..PairTexts::default()
        });
        [pair].into_iter().chain(&second).map(label).collect()
    }

    /// Equations D2 and D3: each masked prompt with its reply. No human answered those prompts,
    /// so the other model's sampled answers take that place.
    fn fresh(pair: &PairTexts, encode: Encode) -> Vec<Self> {
        let fresh = |ReplyTexts { removed, reply, .. }: &ReplyTexts| {
            let kept = (0..pair.prompt.len()).filter(|at| removed.binary_search(at).is_err());
            let masked = PairTexts {
                prompt: kept.map(|at| pair.prompt[at].clone()).collect(),
                response: reply.clone(),
                other_responses: pair.other_responses.clone(),
                sampled_responses: pair.sampled_responses.clone(),
                ..PairTexts::default()
            };
            Self { family: pair.family(), ..Self::new(&masked, encode) }
        };
        pair.groundings.iter().map(fresh).collect()
    }

    pub fn is_measured(&self) -> bool {
        self.labels.iter().any(Label::is_measured)
    }

    pub fn is_cited(&self) -> bool {
        !self.labels.is_empty() && !self.is_measured()
    }

    pub fn encoded(&self) -> EncodedPair<'_> {
        EncodedPair {
            prompt: self.prompt.iter().collect(),
            response: self.response.iter().collect(),
        }
    }

    /// The whole prompt with only these sentences of the response: the paper's (x, y_T).
    pub fn encoded_for(&self, target: &[usize]) -> EncodedPair<'_> {
        EncodedPair {
            prompt: self.prompt.iter().collect(),
            response: target.iter().map(|&at| &self.response[at]).collect(),
        }
    }
}

#[derive(Default)]
pub struct Corpus {
    pub training: Vec<Example>,
    pub validation: Vec<Example>,
    /// The training prompts' groundings, each as a pair of its own.
    pub fresh: Vec<Example>,
    pub training_calls: Vec<LabelledCall>,
    pub validation_calls: Vec<LabelledCall>,
    /// Tells whether a checkpoint came from the same pairs.
    pub fingerprint: String,
}

impl Corpus {
    /// With no `asker`, the interpreter learns of calls too.
    pub fn new(
        pairs: &[PairTexts],
        share: f64,
        asker: Option<(&Asker, &Lexicon)>,
        encode: Encode,
    ) -> anyhow::Result<Self> {
        let mut corpus = Self::default();
        let mut digest = Sha256::new();
        // An answer that only calls a tool, with no arguments, has no sentence to learn from.
        for pair in pairs.iter().filter(|pair| !pair.response.is_empty()) {
            digest.update(serde_json::to_vec(pair)?);
            let mut examples = Example::labelled(pair, encode);
            let calls = asker.map(|it| calls::take(pair, &mut examples, it, encode));
            if pair.is_held_out(share) {
                corpus.validation.extend(examples);
                corpus.validation_calls.extend(calls.into_iter().flatten());
            } else {
                corpus.training.extend(examples);
                corpus.training_calls.extend(calls.into_iter().flatten());
                corpus.fresh.extend(Example::fresh(pair, encode));
            }
        }
        // In hash order, any leading part is a fair sample of all the files.
        corpus.validation.sort_by_key(|example| example.family);
        Ok(Self { fingerprint: hex::encode(digest.finalize()), ..corpus })
    }

    pub fn calls(&self) -> impl Iterator<Item = &LabelledCall> {
        self.training_calls.iter().chain(&self.validation_calls)
    }
}

/// Cuts a pair to what the profile and the settings read.
pub fn trim(pair: &mut PairTexts, profile: Profile, settings: &Settings) {
    if pair.prompt.len() > profile.max_sentences() {
        pair.prompt.truncate(profile.max_sentences());
        // The cause may be among the sentences just cut.

        pair.groundings.clear();
        pair.labels = Labels { group: pair.labels.group.take(), ..Labels::default() };
    }
    let length = settings.response_sentences.min(profile.max_sentences());
    pair.response.truncate(length);
    for responses in
        [&mut pair.human_responses, &mut pair.other_responses, &mut pair.sampled_responses]
    {
        responses.truncate(settings.alternatives);
        responses.iter_mut().for_each(|response| response.truncate(length));
    }
    for grounded in &mut pair.groundings {
        grounded.cut |= grounded.reply.len() > length;
        grounded.reply.truncate(length);
    }
}
