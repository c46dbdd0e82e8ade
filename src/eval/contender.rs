//! A model under evaluation.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};

use super::{
    case::Case,
    marks::{Mark, Marked},
    stats::ranking::Scored,
};
use crate::{
    chat::Conversation,
    explain::{Allowance, Candidates, Limits, Options, Prepared, Target},
    model::{Bundle, Model},
};

pub struct Contender {
    /// What the report calls it.
    pub label: String,
    pub model: Arc<Model>,
}

/// What a model says of one span label.
pub struct Finding {
    pub top: usize,
    pub confidence: f32,
    /// What is no claim counts as supported.
    pub support: f32,
}

impl Contender {
    /// In the order of the case's span labels. It must have a candidate.
    pub fn explain_marks(&self, case: &Case) -> Result<Vec<Finding>> {
        let explain = |target| {
            let candidates = Some(Candidates::sentences(&case.candidates()));
            let support = case.marks.labels.iter().any(|it| it.supported.is_some());
            let options =
                Options { target, candidates, top_k: Some(1), support, ..Options::default() };
            let allowance = &mut Allowance::new(Limits::NONE);
            Prepared::new(&case.conversation, options, self.model.clone(), allowance)?.explain()
        };
        let whole = explain(None)?;
        let finding = |mark: &Mark| {
            let found = match &mark.target {
                Marked::Action(call) => {
                    let action = &whole.actions[*call];
                    return Ok(Finding {
                        top: action.selected[0],
                        confidence: action.confidence,
                        support: 1.0,
                    });
                }
                Marked::Sentences(set) if set.len() == 1 => whole.attributions[set[0]].clone(),
                Marked::Sentences(set) => {
                    let target =
                        Target { sentences: Some(set.clone()), start: None, end: None, text: None };
                    explain(Some(target))?.attributions.swap_remove(0)
                }
            };
            let support = found.support.map_or(1.0, |it| it.score);
            Ok(Finding { top: found.selected[0], confidence: found.confidence, support })
        };
        case.marks.labels.iter().map(finding).collect()
    }

    /// `name@version`.
    pub fn reference(&self) -> String {
        self.model.reference.to_string()
    }

    /// What POST /explain says of each sentence of `answer`'s response, given `asked`'s prompt.
    pub fn explain(
        &self,
        asked: &Case,
        answer: &Case,
        candidates: &[usize],
    ) -> Result<Vec<Scored>> {
        let conversation = Conversation {
            answer: answer.conversation.answer.clone(),
            ..asked.conversation.clone()
        };
        let options =
            Options { candidates: Some(Candidates::sentences(candidates)), ..Options::default() };
        let allowance = &mut Allowance::new(Limits::NONE);
        let explained =
            Prepared::new(&conversation, options, self.model.clone(), allowance)?.explain()?;
        let place = |at: &usize| candidates.binary_search(at).ok();
        (explained.attributions.into_iter())
            .map(|attribution| {
                let scores = attribution.scores.context("an attribution has no scores")?;
                Ok(Scored {
                    scores: candidates.iter().map(|&at| scores[at]).collect(),
                    selected: attribution.selected.iter().filter_map(place).collect(),
                    confidence: attribution.confidence,
                })
            })
            .collect()
    }
}

/// `wanted` is a built-in model's name, or a bundle's folder.
pub fn find_bundle(wanted: &Path) -> Result<Bundle> {
    if let Some(built_in) = Bundle::find_built_in(&wanted.to_string_lossy())? {
        return Ok(built_in.clone());
    }
    ensure!(
        wanted.is_dir(),
        "{} is neither a built-in model nor a bundle's folder. `esci model export` writes one",
        wanted.display()
    );
    Bundle::read(wanted)
}
