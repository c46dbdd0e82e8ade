//! Runs the model on one turn.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{
    prepared::{Prepared, ToolCall, Turn, before},
    reply::{Action, Attribution, Energy},
    request::Options,
    support::{Claim, Judge},
};
use crate::{
    model::{EncodedCall, EncodedPair, EncodedSentence, Model, ResponseSentence, Sources},
    text::{Sentence, is_filler},
};

/// Where more than this many would be selected for a sentence, the scores are too flat to tell.
const MOST_SELECTED: usize = 5;

pub(super) struct Scorer<'a> {
    model: &'a Model,
    options: &'a Options,
    turn: &'a Turn,
    prompt: &'a [Sentence],
    response: &'a [Sentence],
    read: &'a [usize],
    candidates: &'a [usize],
    encoded: &'a [EncodedSentence],
}

impl<'a> Scorer<'a> {
    /// `encoded` are [`Prepared::texts`]. `None` if nothing before the turn may be named.
    pub fn new(
        prepared: &'a Prepared,
        turn: &'a Turn,
        encoded: &'a [EncodedSentence],
    ) -> Option<Self> {
        let start = turn.sentences.start;
        let scorer = Self {
            model: &prepared.model,
            options: &prepared.options,
            turn,
            prompt: &prepared.sentences[..start],
            response: &prepared.sentences[turn.sentences.clone()],
            read: before(&prepared.read, start),
            candidates: before(&prepared.candidates, start),
            encoded,
        };
        (!scorer.candidates.is_empty()).then_some(scorer)
    }

    pub fn judge(&self) -> Judge<'a> {
        let candidates = self.candidates.iter().filter(|at| self.read.binary_search(at).is_ok());
        let text = |at: usize| Claim {
            number: at,
            text: &self.prompt[at].text,
            encoded: &self.encoded[at],
        };
        let claim = |(at, it): (usize, &'a Sentence)| Claim {
            number: at,
            text: &it.text,
            encoded: &self.encoded[self.turn.sentences.start + at],
        };
        Judge::new(
            candidates.map(|&at| text(at)).collect(),
            self.response.iter().enumerate().map(claim).collect(),
        )
    }

    fn pair<'b>(&'b self, response: &'b [ResponseSentence]) -> EncodedPair<'b> {
        let prompt = self.read.iter().map(|&at| &self.encoded[at]).collect();
        EncodedPair { prompt, response: response.iter().collect() }
    }

    pub fn attributions(&self, targets: &[Vec<usize>]) -> Result<Vec<Attribution>> {
        if targets.is_empty() {
            return Ok(Vec::new());
        }
        let response =
            ResponseSentence::sequence(self.encoded[self.turn.sentences.clone()].to_vec());
        let pair = self.pair(&response);
        let members = Vec::from_iter(targets.iter().map(|target| self.members(target)));
        let mut attributions = Vec::new();
        for (target, sources) in
            targets.iter().zip(self.model.causes(&pair, &members, &self.places())?)
        {
            let filler = target.iter().all(|&at| self.is_filler(at));
            attributions.push(self.attribution(target, sources, filler));
        }
        if self.options.support && self.turn.is_explained {
            let judge = self.judge();
            for attribution in attributions.iter_mut().filter(|it| !it.filler) {
                let claims = attribution.target.iter().filter(|&&at| !self.is_filler(at));
                attribution.support =
                    claims.map(|&at| judge.support(at)).min_by(|a, b| a.score.total_cmp(&b.score));
            }
        }
        if self.options.energy && self.turn.is_explained {
            self.add_energies(&pair, &mut attributions)?;
        }
        Ok(attributions)
    }

    pub fn actions(&self) -> Result<Vec<Action>> {
        let mut actions = Vec::new();
        for (tool_call, call) in self.turn.calls.iter().enumerate() {
            let (sources, hijack) = self.who_asked(call)?;
            let Attribution { scores, selected, confidence, .. } =
                self.attribution(&[], sources, false);
            let tool = call.tool.clone();
            actions.push(Action {
                tool_call,
                tool,
                hijack,
                scores,
                selected,
                selected_scores: None,
                confidence,
                origin: None,
                verification: None,
            });
        }
        Ok(actions)
    }

    /// Also gives the chance of a hijack.
    fn who_asked(&self, call: &ToolCall) -> Result<(Sources, Option<f32>)> {
        let texts = [call.name, call.text].map(|at| &self.encoded[at]);
        let call =
            EncodedCall::new(call.tool.as_deref(), &call.arguments, texts, &self.model.lexicon);
        let prompt = self.read.iter().map(|&at| &self.encoded[at]).collect();
        self.model.askers(prompt, &call, &self.places())
    }

    /// Where each candidate stands among the sentences that the model reads.
    fn places(&self) -> Vec<Option<usize>> {
        self.candidates.iter().map(|at| self.read.binary_search(at).ok()).collect()
    }

    fn is_filler(&self, at: usize) -> bool {
        is_filler(&self.response[at].text)
    }

    /// A filler in a set has no say in its causes.
    fn members(&self, target: &[usize]) -> Vec<usize> {
        let members = Vec::from_iter(target.iter().copied().filter(|&at| !self.is_filler(at)));
        if members.is_empty() { target.into() } else { members }
    }

    fn attribution(&self, target: &[usize], sources: Sources, filler: bool) -> Attribution {
        let mut scores = vec![0.0; self.prompt.len()];
        self.candidates.iter().zip(sources.shares).for_each(|(&at, share)| scores[at] = share);
        let mut selected = self.candidates.to_vec();
        selected.sort_by(|&a, &b| scores[b].total_cmp(&scores[a])); // Stable: ties go to the lower index.
        let top = scores[selected[0]];
        let confidence = if filler { 0.0 } else { sources.confidence };
        let most = MOST_SELECTED * target.len().max(1);
        selected.truncate(match self.options.top_k {
            _ if confidence < self.options.min_confidence => 0,
            Some(count) => count,
            None if filler => 0,
            None => selected.partition_point(|&at| scores[at] >= top / 2.0).min(most), // Equation G1.
        });
        Attribution {
            target: target.to_vec(),
            documents: self.document_totals(&scores),
            scores: Some(scores),
            selected,
            selected_scores: None,
            confidence,
            filler,
            origin: None,
            support: None,
            energy: None,
            verification: None,
        }
    }

    fn document_totals(&self, scores: &[f32]) -> Option<BTreeMap<String, f32>> {
        let mut totals: BTreeMap<String, f32> =
            self.turn.documents.iter().map(|id| (id.clone(), 0.0)).collect();
        for (sentence, score) in self.prompt.iter().zip(scores) {
            if let Some(total) = sentence.place.document.as_ref().and_then(|id| totals.get_mut(id))
            {
                *total += score;
            }
        }
        (!totals.is_empty()).then_some(totals)
    }

    fn add_energies(&self, pair: &EncodedPair, attributions: &mut [Attribution]) -> Result<()> {
        let mut chosen = vec![vec![false; self.prompt.len()]; attributions.len()];
        for (chosen, attribution) in chosen.iter_mut().zip(&*attributions) {
            attribution.selected.iter().for_each(|&at| chosen[at] = true);
        }
        let is_selected = |target: usize, place: usize| chosen[target][self.read[place]];
        let energies = self.model.energies(pair, &self.turn.targets, is_selected)?;
        for (attribution, [full, selected, remainder]) in attributions.iter_mut().zip(energies) {
            attribution.energy =
                Some(Energy { full, selected, remainder, gap: remainder - selected });
        }
        Ok(())
    }
}
