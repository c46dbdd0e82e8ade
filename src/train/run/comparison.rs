//! Holds two models to the same measured ablations.

use anyhow::Result;

use super::asker;
use crate::{
    model::Model,
    observer::Observer,
    train::{
        data::{
            calls,
            context::Contexts,
            corpus::{self, Example},
            embeddings::Embeddings,
            labels::Label,
            texts::PairTexts,
        },
        loss::ablation::Agreement,
        settings::Settings,
    },
};

/// How well each model agrees with the same labels of one prompt.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub rival: Agreement,
    pub candidate: Agreement,
}

/// One for each prompt that has a settled label.
pub fn compare(
    rival: &Model,
    candidate: &Model,
    mut pairs: Vec<PairTexts>,
    observer: &mut dyn Observer,
) -> Result<Vec<Comparison>> {
    for profile in [rival.networks.profile, candidate.networks.profile] {
        pairs.iter_mut().for_each(|pair| corpus::trim(pair, profile, &Settings::of(profile)));
    }
    let both_have_askers = rival.asker.is_some() && candidate.asker.is_some();
    let mut examples = |model: &Model, embeddings: &mut Embeddings| {
        embeddings.add(
            pairs.iter().flat_map(PairTexts::sentences),
            &model.encoder,
            None,
            observer,
        )?;
        Contexts::default().attach(&mut pairs, model.reader.as_deref(), observer)?;
        let encode = |text: &str| embeddings.encoded(text, &model.lexicon);
        let prompt = |pair| {
            let mut examples = Example::labelled(pair, &encode);
            for example in &mut examples {
                example.labels = example.labels.drain(..).filter_map(Label::settled).collect();
            }
            let mut calls = Vec::new();
            if let Some(own) = model.asker.as_ref().filter(|_| both_have_askers) {
                for call in calls::take(pair, &mut examples, (own, &model.lexicon), &encode) {
                    calls.push(asker::agreement(own, &call)?);
                }
            }
            Ok((examples, calls))
        };
        pairs.iter().map(prompt).collect::<Result<Vec<_>>>()
    };
    let mut embeddings = Embeddings::default();
    let mut ours = examples(candidate, &mut embeddings)?;
    if rival.encoder.source != candidate.encoder.source {
        embeddings = Embeddings::default();
    }
    let mut theirs = examples(rival, &mut embeddings)?;
    let mut comparisons = Vec::new();
    for ((ours, our_calls), (theirs, their_calls)) in ours.iter_mut().zip(&mut theirs) {
        // Whether a reply holds a sentence is judged with an encoder and a lexicon, which may differ.
        for (ours, theirs) in ours.iter_mut().zip(theirs.iter_mut()) {
            theirs.labels.clone_from(&ours.labels);
        }
        let calls = our_calls.iter().copied().zip(their_calls.iter().copied());
        let before = Agreement::measure(&rival.networks, theirs)?;
        let before = Agreement::total(before.into_iter().chain(calls.clone().map(|it| it.1)));
        let after = Agreement::measure(&candidate.networks, ours)?;
        let after = Agreement::total(after.into_iter().chain(calls.map(|it| it.0)));
        comparisons
            .extend(before.zip(after).map(|(rival, candidate)| Comparison { rival, candidate }));
    }
    Ok(comparisons)
}
