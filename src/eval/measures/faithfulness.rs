//! What the LLM answers with only the selected sentences, and without them (paper, 4.3 and G).
//!
//! Sufficiency is the target's cosine to the reply to the selected sentences, comprehensiveness is
//! the same for the rest, and the gap is their difference. Fillers are set apart. Each method selects
//! the sentences that have half its best score, and all share one cache of replies.

use std::collections::BTreeSet;

use anyhow::Result;

use super::trial::Trial;
use crate::{
    eval::{
        baselines::{
            lime::{self, Mask},
            methods::Scores,
            oracle::{Lapses, Opinion, Opinions},
        },
        case::Case,
        embedder::Embedder,
        llm::Llm,
        stats::{
            ranking::{Scored, ranked},
            tally::Tally,
        },
    },
    text::{is_filler, split::is_visible},
};

mod sections;

/// [response sentence]: the selected sentences, or `None` where the method has no view.
type Selections = Vec<Option<Vec<usize>>>;

/// Its methods are those that need no LLM, then the oracles, then every sentence, then LIME.
pub struct Faithfulness {
    judge: Embedder,
    top_k: Option<usize>,
    /// Sufficiency, comprehensiveness, gap, and the share of sentences selected.
    targets: Tally,
    /// Whether the filler came back with only the selection, and without it.
    fillers: Tally,
    /// The calls that a method needs to explain a pair, cached or not.
    calls: Tally,
    lapses: Vec<Lapses>,
    /// Pairs left out because a reply was not to be had.
    unfinished: usize,
}

impl Faithfulness {
    pub fn new(judge: Embedder, oracles: usize, top_k: Option<usize>) -> Self {
        let lapses = vec![Lapses::default(); oracles];
        Self {
            judge,
            top_k,
            targets: Tally::default(),
            fillers: Tally::default(),
            calls: Tally::default(),
            lapses,
            unfinished: 0,
        }
    }

    /// `scores` and `opinions` are over the case's causes. A pair counts for all methods or none.
    pub fn add(
        &mut self,
        pair: usize,
        case: &Case,
        (scores, opinions): (&Scores, &Opinions),
        llm: &mut dyn Llm,
    ) -> Result<()> {
        let mut trial = Trial::new(case);
        let sentences = case.causes().len();
        let asked =
            Vec::from_iter((0..case.targets.len()).filter(|&at| is_visible(&case.targets[at])));
        let mut methods: Vec<Selections> = Vec::new();
        for scored in scores {
            methods.push(scored.iter().map(|scored| Some(self.select(scored.clone()))).collect());
        }
        for opinions in opinions {
            let select = |scores: &Vec<f32>| self.select(Scored::new(scores.clone()));
            methods.push(opinions.iter().map(|opinion| opinion.given().map(select)).collect());
        }
        methods.push(vec![Some((0..sentences).collect()); case.targets.len()]);

        let masks = lime::masks(sentences, &mut case.random("lime"));
        let mut first = needed(&trial, &methods, &asked);
        first.extend(masks.iter().cloned());
        let mut finished = trial.run(first, llm, &mut self.judge)?;
        if finished {
            methods.push(self.lime(&trial, &masks, case.targets.len())?);
            finished = trial.run(needed(&trial, &methods, &asked), llm, &mut self.judge)?;
        }
        if !finished || opinions.iter().flatten().any(|it| *it == Opinion::Unanswered) {
            self.unfinished += 1;
            return Ok(());
        }

        for (lapses, opinions) in self.lapses.iter_mut().zip(opinions) {
            opinions.iter().for_each(|opinion| lapses.note(opinion));
        }
        let calls = (scores.iter().map(|_| 0))
            .chain(opinions.iter().map(|_| asked.len()))
            .chain([0, masks.len()]);
        for (method, (selections, calls)) in methods.iter().zip(calls).enumerate() {
            self.calls.add(method, 0, (pair, 0), calls as f64);
            for &target in &asked {
                let Some(selected) = &selections[target] else { continue };
                let masks = trial.masks_of(selected);
                let place = (pair, target);
                if is_filler(&case.targets[target]) {
                    for (column, mask) in masks.iter().enumerate() {
                        self.fillers.add(method, column, place, trial.repeats(mask, target));
                    }
                } else {
                    let [only, without] = masks.map(|mask| trial.similarity(&mask, target));
                    let values =
                        [only, without, only - without, selected.len() as f32 / sentences as f32];
                    for (column, value) in values.into_iter().enumerate() {
                        self.targets.add(method, column, place, value);
                    }
                }
            }
        }
        Ok(())
    }

    fn select(&self, scored: Scored) -> Vec<usize> {
        match self.top_k {
            Some(count) => ranked(&scored.scores).into_iter().take(count).collect(),
            // A model selects nothing for a filler, but table 6 needs its best guess.
            None if scored.selected.is_empty() => Scored::new(scored.scores).selected,
            None => scored.selected,
        }
    }

    fn lime(&self, trial: &Trial, masks: &[Mask], targets: usize) -> Result<Selections> {
        let row = |target| masks.iter().map(|mask| trial.similarity(mask, target)).collect();
        let fitted = lime::coefficients(masks, &Vec::from_iter((0..targets).map(row)))?;
        Ok(fitted.into_iter().map(|scores| Some(self.select(Scored::new(scores)))).collect())
    }
}

fn needed(trial: &Trial, methods: &[Selections], targets: &[usize]) -> BTreeSet<Mask> {
    let selections = methods.iter().flat_map(|method| targets.iter().flat_map(|&at| &method[at]));
    selections.flat_map(|selected| trial.masks_of(selected)).collect()
}
