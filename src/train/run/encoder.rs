//! Tunes the encoder by low-rank updates, so that a sentence or a call lies near what caused it.
//!
//! It takes ten minutes at most, and has no checkpoint.
//!
//! It starts from the hub's weights, and a second loss keeps each vector close to where it was.

use std::path::Path;

use anyhow::{Result, ensure};
use rand::{RngExt, seq::IndexedRandom};
use tch::{Kind, Tensor};

use super::{
    learning_rate,
    optimizer::{AdamW, Rates},
};
use crate::{
    model::{Bundle, Loader, Tokens, TunableEncoder},
    observer::{Interrupted, Observer},
    problem::Problem,
    random::{Random, random},
    train::{
        data::{batches, embeddings::Embeddings, texts::PairTexts},
        settings::Settings,
    },
};

const BATCH: usize = 28;
const EPOCHS: usize = 2;
const RATES: Rates = Rates { main: 2e-3, evidence: 0.0, association: 0.0, weight_decay: 0.0 };
/// What cosines are multiplied by to give logits.
const SHARPNESS: f64 = 20.0;
/// The weight on keeping each vector where it was. All else that the networks know rests on that.
const KEEPING_WEIGHT: f64 = 2.0;
/// The asker compares a sentence with a tool's bare name too.
const BARE_NAME_CHANCE: f64 = 0.3;

struct Sentence<'a> {
    text: &'a str,
    tokens: Tokens,
}

/// An effect, a sentence that caused it, and perhaps one of the same prompt that did not.
struct Link<'a> {
    family: u64,
    effect: Sentence<'a>,
    cause: Sentence<'a>,
    rival: Option<Sentence<'a>>,
}

/// It always starts from the hub's weights. With a `cache` folder, their vectors are kept there.
pub fn tune_encoder(
    bundle: Bundle,
    name: &str,
    pairs: &[PairTexts],
    settings: &Settings,
    (loader, cache): (&Loader, Option<&Path>),
    observer: &mut dyn Observer,
) -> Result<Bundle> {
    let encoder = loader.tunable_encoder(&bundle.manifest.encoder, settings.seed)?;
    let links = links(pairs, &encoder, &mut random(settings.seed, "links", 0))?;
    ensure!(
        links.len() > 1,
        Problem::invalid(
            "An encoder needs `labels` or `action_labels` on short English sentences."
        )
    );
    let mut plain = Embeddings::default();
    let texts = links.iter().flat_map(|it| [&it.effect, &it.cause].into_iter().chain(&it.rival));
    plain.add(texts.map(|it| it.text), &encoder.plain, cache, observer)?;

    let links = Vec::from_iter(&links);
    let settings =
        Settings { batch_size: BATCH, decay: true, warmup_steps: 10, ..settings.clone() };
    let steps =
        (EPOCHS * links.len().div_ceil(BATCH)).min(settings.max_steps.unwrap_or(usize::MAX));
    let mut optimizer = AdamW::over(encoder.updates()?);
    for step in 0..steps {
        ensure!(!observer.wants_stop(), Interrupted);
        observer.progress("encoder", step, steps);
        let loss = loss(&encoder, &plain, &batches::batch(&links, &settings, "links", step))?;
        optimizer.minimise(&loss, &RATES.times(learning_rate::share(&settings, step, steps)))?;
    }
    bundle.with_encoder_updates(encoder.to_bytes()?, name)
}

fn links<'a>(
    pairs: &'a [PairTexts],
    encoder: &TunableEncoder,
    random: &mut Random,
) -> Result<Vec<Link<'a>>> {
    let sentence = |text: Option<&'a String>| {
        let Some(text) = text else { return Ok(None) };
        anyhow::Ok(encoder.tokens(text)?.map(|tokens| Sentence { text, tokens }))
    };
    let mut links = Vec::new();
    for pair in pairs {
        for citation in pair.labels.citations.iter().flatten() {
            let call = (citation.target + pair.names.len()).checked_sub(pair.response.len());
            let name =
                call.filter(|_| !pair.tools.is_empty() && random.random_bool(BARE_NAME_CHANCE));
            let effect = name.map_or(pair.response.get(citation.target), |at| pair.names.get(at));
            let is_idle = |at: &usize| {
                !citation.sources.contains(at) && pair.labels.question_index != Some(*at)
            };
            let idle = Vec::from_iter((0..pair.prompt.len()).filter(is_idle));
            let [cause, rival] =
                [&citation.sources, &idle].map(|it| it.choose(random).map(|&at| &pair.prompt[at]));
            if let Some((effect, cause)) = sentence(effect)?.zip(sentence(cause)?) {
                links.push(Link { family: pair.family(), effect, cause, rival: sentence(rival)? });
            }
        }
    }
    Ok(links)
}

/// Each effect must pick its cause among all the batch's causes and rivals, but for the causes of
/// its own family, which may be as good.
fn loss(encoder: &TunableEncoder, plain: &Embeddings, batch: &[&Link]) -> Result<Tensor> {
    let mut all = Vec::from_iter(batch.iter().map(|it| &it.effect));
    all.extend(batch.iter().map(|it| &it.cause).chain(batch.iter().flat_map(|it| &it.rival)));
    let vectors = encoder.vectors(&Vec::from_iter(all.iter().map(|it| it.tokens.as_slice())))?;
    let device = vectors.device();
    let count = batch.len();
    let is_akin = |(row, link): (usize, &&Link)| {
        let is_akin =
            |at| at != row && batch.get(at).is_some_and(|it: &&Link| it.family == link.family);
        Vec::from_iter((0..all.len() - count).map(is_akin))
    };
    let is_akin = Tensor::from_slice2(&Vec::from_iter(batch.iter().enumerate().map(is_akin)));
    let [effects, causes] = [(0, count), (count, all.len())]
        .map(|(start, end)| vectors.slice(0, start as i64, end as i64, 1));
    let logits = (effects.f_matmul(&causes.tr())? * SHARPNESS)
        .f_masked_fill(&is_akin.to_device(device), -1e9)?;
    let picking = -logits.log_softmax(1, Kind::Float).diagonal(0, 0, 1).mean(Kind::Float);
    let before = Tensor::from_slice2(&Vec::from_iter(all.iter().map(|it| plain.vector(it.text))));
    let kept = (vectors * before.to_device(device)).sum(Kind::Float) / all.len() as f64;
    Ok(picking - kept * KEEPING_WEIGHT)
}
