//! Runs the model on one turn.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{
    prepared::{Prepared, ToolCall, Turn, before},
    reply::{Action, Attribution, Energy, Support},
    request::Options,
    rounding::round,
    support::{Evidence, Judge, Said},
};
use crate::{
    model::{EncodedCall, EncodedPair, EncodedSentence, Inquiry, Model, ResponseSentence, Sources},
    text::{Sentence, is_filler},
};

/// Where more than this many would be selected for a sentence, the scores are too flat to tell.
const MOST_SELECTED: usize = 5;
/// A list of more scores than this keeps only its best, so that a long conversation stays small.
const LONGEST_DENSE: usize = 128;
const KEPT_SCORES: usize = 32;

pub(super) struct Scorer<'a> {
    model: &'a Model,
    options: &'a Options,
    is_filtered: bool,
    judge: Option<&'a Judge>,
    turn: &'a Turn,
    prompt: &'a [Sentence],
    response: &'a [Sentence],
    read: &'a [usize],
    candidates: &'a [usize],
    encoded: &'a [EncodedSentence],
}

impl<'a> Scorer<'a> {
    /// `encoded` are what the encoder read. `None` if nothing before the turn may be named.
    pub fn new(
        prepared: &'a Prepared,
        turn: &'a Turn,
        encoded: &'a [EncodedSentence],
    ) -> Option<Self> {
        let start = turn.sentences.start;
        let scorer = Self {
            model: &prepared.model,
            options: &prepared.options,
            is_filtered: prepared.is_filtered,
            judge: prepared.judge.as_ref(),
            turn,
            prompt: &prepared.sentences[..start],
            response: &prepared.sentences[turn.sentences.clone()],
            read: before(&prepared.read, start),
            candidates: before(&prepared.candidates, start),
            encoded,
        };
        let has_no_candidates = prepared.candidates.is_empty() && !scorer.read.is_empty();
        (!scorer.candidates.is_empty() || has_no_candidates).then_some(scorer)
    }

    /// The answer's sentences, and what they are held to.
    pub fn claims(&self) -> (Vec<Said<'a>>, Evidence<'a>) {
        let said = |sentences: &'a [Sentence], first: usize, at: usize| Said {
            number: at,
            sentence: &sentences[at],
            encoded: &self.encoded[first + at],
        };
        let candidates = self.candidates.iter().filter(|at| self.read.binary_search(at).is_ok());
        let candidates = Vec::from_iter(candidates.map(|&at| said(self.prompt, 0, at)));
        let start = self.turn.sentences.start;
        let answer =
            Vec::from_iter((0..self.response.len()).map(|at| said(self.response, start, at)));
        let evidence = Evidence::new(&candidates, &answer, &self.model.lexicon);
        (answer, evidence)
    }

    fn pair<'b>(&'b self, response: &'b [ResponseSentence]) -> EncodedPair<'b> {
        let prompt = self.read.iter().map(|&at| &self.encoded[at]).collect();
        EncodedPair { prompt, response: response.iter().collect() }
    }

    pub fn response(&self) -> Vec<ResponseSentence> {
        ResponseSentence::sequence(self.encoded[self.turn.sentences.clone()].to_vec())
    }

    pub fn inquiry<'b>(
        &'b self,
        response: &'b [ResponseSentence],
        targets: &[Vec<usize>],
    ) -> Inquiry<'b> {
        let targets = targets.iter().map(|target| self.members(target)).collect();
        Inquiry { pair: self.pair(response), targets, candidates: self.places() }
    }

    pub fn causes(&self, targets: &[Vec<usize>]) -> Result<Vec<Sources>> {
        let all = self.model.causes(&[self.inquiry(&self.response(), targets)])?;
        Ok(all.into_iter().flatten().collect())
    }

    pub fn attributions(
        &self,
        targets: &[Vec<usize>],
        causes: Vec<Sources>,
    ) -> Result<Vec<Attribution>> {
        if targets.is_empty() {
            return Ok(Vec::new());
        }
        let mut attributions = Vec::new();
        for (target, sources) in targets.iter().zip(causes) {
            let filler = target.iter().all(|&at| self.is_filler(at));
            attributions.push(self.attribution(target, sources, filler));
        }
        if let Some(judge) = self.judge.filter(|_| self.turn.is_explained) {
            let (answer, evidence) = self.claims();
            for attribution in &mut attributions {
                let each =
                    attribution.target.iter().map(|&at| judge.support(&answer[at], &evidence));
                attribution.support = Support::worst(each.collect::<Result<_>>()?);
            }
        }
        if self.options.energy && self.turn.is_explained {
            self.add_energies(&self.pair(&self.response()), &mut attributions)?;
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
                provider_ran: false,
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
        if selected.len() > LONGEST_DENSE && self.model.has_sparse_scores() {
            let kept = KEPT_SCORES.max(self.options.top_k.unwrap_or(0)).min(selected.len());
            let total: f32 = selected[..kept].iter().map(|&at| scores[at]).sum();
            selected[..kept].iter().for_each(|&at| scores[at] /= total);
            selected[kept..].iter().for_each(|&at| scores[at] = 0.0);
            round(&mut scores);
        }
        let top = selected.first().map_or(0.0, |&at| scores[at]);
        let confidence = if filler { 0.0 } else { sources.confidence };
        let most = MOST_SELECTED * target.len().max(1);
        selected.truncate(match self.options.top_k {
            _ if self.is_filtered || confidence < self.options.min_confidence => 0,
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
