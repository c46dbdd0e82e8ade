//! Holds two models to the same measured ablations.

use anyhow::Result;

use crate::{
    model::Model,
    observer::Observer,
    train::{
        data::{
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
    let mut examples = |model: &Model, embeddings: &mut Embeddings| {
        embeddings.add(
            pairs.iter().flat_map(PairTexts::sentences),
            &model.encoder,
            None,
            observer,
        )?;
        Contexts::default().attach(&mut pairs, model.reader.as_deref(), observer)?;
        let encode = |text: &str| embeddings.encoded(text, &model.lexicon);
        anyhow::Ok(Vec::from_iter(pairs.iter().map(|pair| Example::labelled(pair, &encode))))
    };
    let mut embeddings = Embeddings::default();
    let mut ours = examples(candidate, &mut embeddings)?;
    if rival.encoder.source != candidate.encoder.source {
        embeddings = Embeddings::default();
    }
    let mut theirs = examples(rival, &mut embeddings)?;
    let mut comparisons = Vec::new();
    for (ours, theirs) in ours.iter_mut().zip(&mut theirs) {
        // Whether a reply holds a sentence is judged with an encoder and a lexicon, which may differ.
        for (ours, theirs) in ours.iter_mut().zip(theirs.iter_mut()) {
            ours.labels = ours.labels.drain(..).filter_map(Label::settled).collect();
            theirs.labels.clone_from(&ours.labels);
        }
        let before = Agreement::measure(&rival.networks, theirs)?;
        let after = Agreement::measure(&candidate.networks, ours)?;
        comparisons
            .extend(before.zip(after).map(|(rival, candidate)| Comparison { rival, candidate }));
    }
    Ok(comparisons)
}
