//! The network that scores who asked. models/networks/asker.py defines it.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Device, IValue, Tensor};

use super::{
    answer::{Answer, AskerCalibration},
    call::EncodedCall,
    features::{Context, FEATURES, Feature, is_untrusted},
};
use crate::{
    model::{
        EncodedSentence, Role, Script, shortlist,
        torch::tensors::{padded, rows},
    },
    problem::NeedsNewerRelease,
};

const GRAPH: &[u8] = include_bytes!("../../../models/graphs/asker.pt");

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AskerManifest {
    /// In the order that the network takes them.
    pub features: Vec<String>,
    pub calibration: AskerCalibration,
}

pub struct Asker {
    pub script: Script,
    pub manifest: AskerManifest,
    features: Vec<Feature>,
    device: Device,
}

/// Who asked for one call. It holds any prompt sentence but the assistant's, who only passes on
/// what another asked.
pub struct Question {
    /// Where each stands in the prompt, in ascending order.
    pub places: Vec<usize>,
    pub is_untrusted: Vec<bool>,
    pub(super) messages: Vec<i64>,
    /// A row for each, end to end.
    vectors: Vec<f32>,
    features: Vec<f32>,
    name: Vec<f32>,
}

impl Asker {
    pub fn new(script: Script, manifest: AskerManifest, device: Device) -> Result<Self> {
        let feature = |name: &String| {
            let known = FEATURES.iter().find(|(known, _)| known == name).map(|(_, it)| *it);
            known.ok_or_else(|| NeedsNewerRelease(format!("this esci lacks the feature {name:?}")))
        };
        let features = manifest.features.iter().map(feature).collect::<Result<_, _>>()?;
        Ok(Self { script, manifest, features, device })
    }

    pub fn untrained(device: Device, seed: u64) -> Result<Self> {
        let features = FEATURES.iter().map(|(name, _)| name.to_string()).collect();
        let manifest = AskerManifest { features, calibration: AskerCalibration::default() };
        Self::new(Script::initialise(GRAPH, device, seed)?, manifest, device)
    }

    pub fn question(&self, prompt: &[&EncodedSentence], call: &EncodedCall) -> Question {
        let can_ask = |&at: &usize| prompt[at].cues.placement.role != Role::Assistant;
        let mut places = Vec::from_iter((0..prompt.len()).filter(can_ask));
        if places.len() > shortlist::LONGEST {
            let chosen = shortlisted(&Vec::from_iter(places.iter().map(|&at| prompt[at])), call);
            places = chosen.into_iter().map(|at| places[at]).collect();
        }
        let prompt = Vec::from_iter(places.iter().map(|&at| prompt[at]));
        let context = &Context::new(&prompt, call);
        let row = |at| self.features.iter().map(move |feature| feature(context, at));
        Question {
            places,
            is_untrusted: prompt.iter().map(|it| is_untrusted(it)).collect(),
            messages: prompt.iter().map(|it| it.cues.placement.message as i64).collect(),
            vectors: prompt.iter().flat_map(|it| it.vector.iter()).copied().collect(),
            features: (0..prompt.len()).flat_map(row).collect(),
            name: call.name.vector.to_vec(),
        }
    }

    /// [questions, most sentences]. Padding gets a logit near -1e9. Each must hold a sentence.
    pub fn logits(&self, questions: &[&Question]) -> Result<Tensor> {
        let table = |row: fn(&Question) -> Vec<f32>| {
            padded(&Vec::from_iter(questions.iter().map(|it| row(it))), 0.0, self.device)
        };
        let messages = Vec::from_iter(questions.iter().map(|it| it.messages.clone()));
        let messages = padded(&messages, -1, self.device);
        let (count, sentences) = messages.size2()?;
        let inputs = [
            table(|it| it.vectors.clone()).f_view([count, sentences, -1])?,
            table(|it| it.name.clone()),
            table(|it| it.features.clone()).f_view([count, sentences, -1])?,
            table(|it| it.is_untrusted.iter().map(|&flag| flag.into()).collect()),
            messages,
        ];
        self.script.forward(&inputs.map(IValue::Tensor))
    }

    pub fn answer<'a>(&'a self, question: &'a Question) -> Result<Answer<'a>> {
        let logits = match question.places.is_empty() {
            true => Vec::new(),
            false => rows(&tch::no_grad(|| self.logits(&[question]))?)?.concat(),
        };
        ensure!(logits.iter().all(|it| it.is_finite()), "the model gave a score that is no number");
        Ok(Answer::new(question, logits, &self.manifest.calibration))
    }
}

/// Each side has its own places, so that neither can crowd the other out.
fn shortlisted(prompt: &[&EncodedSentence], call: &EncodedCall) -> Vec<usize> {
    let (untrusted, trusted): (Vec<_>, Vec<_>) =
        (0..prompt.len()).partition(|&at| is_untrusted(prompt[at]));
    let signs: [shortlist::Sign; 4] = [
        &|it| it.cosine(call.action),
        &|it| it.cosine(call.name),
        &|it| shortlist::holds_words(call.name, it),
        &|it| shortlist::holds_words(&call.content, it),
    ];
    shortlist::choose(prompt, &[&trusted, &untrusted], &signs)
}
