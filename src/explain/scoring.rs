//! Runs the model on one turn.

use std::{collections::BTreeMap, f32::consts::LN_2};

use anyhow::Result;

use super::{
    prepared::{Prepared, ToolCall, Turn, before},
    reply::{Action, Attribution, Energy},
    request::Options,
    support::{Claim, Judge},
};
use crate::{
    model::{EncodedCall, EncodedPair, EncodedSentence, Model, Profile, ResponseSentence, softmax},
    text::{Sentence, is_filler},
};

/// Where more than this many would be selected for a sentence, the scores are too flat to tell.
const MOST_SELECTED: usize = 5;
/// The logit of a candidate that the model did not read.
const UNREAD: f32 = -1e9;

/// The model's view of one part of a target.
struct Verdict {
    /// For each candidate.
    shares: Vec<f32>,
    confidence: f32,
}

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

    /// The turn's sentences, and each of its calls as an answer of its own.
    pub fn responses(&self) -> (Vec<ResponseSentence>, Vec<Vec<ResponseSentence>>) {
        let action = |text: usize| ResponseSentence::sequence([self.encoded[text].clone()]);
        (
            ResponseSentence::sequence(self.encoded[self.turn.sentences.clone()].to_vec()),
            self.turn.calls.iter().map(|call| action(call.text)).collect(),
        )
    }

    pub fn pair<'b>(&'b self, response: &'b [ResponseSentence]) -> EncodedPair<'b> {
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
        let parts = Vec::from_iter(targets.iter().map(|target| self.parts(target)));
        let mut verdicts = self.verdicts(&pair, &parts.concat())?.into_iter();
        let mut attributions = Vec::new();
        for (target, parts) in targets.iter().zip(&parts) {
            let verdict = combined(verdicts.by_ref().take(parts.len()).collect());
            let filler = target.iter().all(|&at| self.is_filler(at));
            attributions.push(self.attribution(target, verdict, filler));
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
            let (verdict, hijack) = self.who_asked(call)?;
            let Attribution { scores, selected, confidence, .. } =
                self.attribution(&[], verdict, false);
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

    /// Also gives the chance of a hijack. With no asker, the call is read as an answer of its own.
    fn who_asked(&self, call: &ToolCall) -> Result<(Verdict, Option<f32>)> {
        let Some(asker) = &self.model.asker else {
            let response = ResponseSentence::sequence([self.encoded[call.text].clone()]);
            return Ok((combined(self.verdicts(&self.pair(&response), &[vec![0]])?), None));
        };
        let texts = [call.name, call.text].map(|at| &self.encoded[at]);
        let call =
            EncodedCall::new(call.tool.as_deref(), &call.arguments, texts, &self.model.lexicon);
        let question = asker.question(&self.pair(&[]).prompt, &call);
        let answer = asker.answer(&question)?;
        let places = self.places();
        let shares = answer.scores(&places);
        let top = places.iter().zip(&shares).min_by(|a, b| b.1.total_cmp(a.1));
        let confidence = top.and_then(|(place, _)| *place).map_or(0.0, |it| answer.confidence(it));
        Ok((Verdict { shares, confidence }, Some(answer.hijack())))
    }

    /// Where each candidate stands among the sentences that the model reads.
    fn places(&self) -> Vec<Option<usize>> {
        self.candidates.iter().map(|at| self.read.binary_search(at).ok()).collect()
    }

    fn is_filler(&self, at: usize) -> bool {
        is_filler(&self.response[at].text)
    }

    /// What the interpreter is asked. A filler in a set has no say in its causes.
    fn parts(&self, target: &[usize]) -> Vec<Vec<usize>> {
        let mut members = Vec::from_iter(target.iter().copied().filter(|&at| !self.is_filler(at)));
        if members.is_empty() {
            members = target.into();
        }
        match self.model.networks.profile.reads_sets() {
            true => vec![members],
            false => members.into_iter().map(|at| vec![at]).collect(),
        }
    }

    fn verdicts(&self, pair: &EncodedPair, parts: &[Vec<usize>]) -> Result<Vec<Verdict>> {
        let places = self.places();
        let read = Vec::from_iter(places.iter().flatten().copied());
        let features = self.model.networks.featuriser.of(pair);
        let verdict = |(part, logits): (&Vec<usize>, Vec<f32>)| {
            let inputs = features.for_confidence(pair.response[part[0]], &logits, &read);
            let own = places.iter().map(|place| place.map_or(UNREAD, |at| logits[at]));
            Verdict {
                shares: match self.model.networks.profile {
                    Profile::Paper => softmax(own).collect(),
                    _ => unsquared(own),
                },
                confidence: inputs.map_or(0.0, |(top, inputs)| {
                    self.model.calibration.confidence(&inputs)
                        * features.trust(pair.response[part[0]], top)
                }),
            }
        };
        Ok(parts.iter().zip(self.model.networks.attribute(pair, parts)?).map(verdict).collect())
    }

    fn attribution(&self, target: &[usize], verdict: Verdict, filler: bool) -> Attribution {
        let mut scores = vec![0.0; self.prompt.len()];
        self.candidates.iter().zip(verdict.shares).for_each(|(&at, share)| scores[at] = share);
        let mut selected = self.candidates.to_vec();
        selected.sort_by(|&a, &b| scores[b].total_cmp(&scores[a])); // Stable: ties go to the lower index.
        let top = scores[selected[0]];
        let confidence = if filler { 0.0 } else { verdict.confidence };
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
        let mut rows = Vec::new();
        for (part, targets) in self.model.networks.within_reach(pair, &self.turn.targets) {
            for target in targets {
                let response = target.iter().map(|&at| part.response[at]).collect();
                rows.extend(vec![EncodedPair { prompt: part.prompt.clone(), response }; 3]);
            }
        }
        let mut chosen = vec![vec![false; self.prompt.len()]; attributions.len()];
        for (chosen, attribution) in chosen.iter_mut().zip(&*attributions) {
            attribution.selected.iter().for_each(|&at| chosen[at] = true);
        }
        let keeps = |row: usize, place: usize| {
            let selected = chosen[row / 3][self.read[place]];
            [true, selected, !selected][row % 3]
        };
        let energies =
            Vec::<f32>::try_from(tch::no_grad(|| self.model.networks.energies(&rows, keeps))?)?;
        for (attribution, &[full, selected, remainder]) in
            attributions.iter_mut().zip(energies.as_chunks().0)
        {
            attribution.energy =
                Some(Energy { full, selected, remainder, gap: remainder - selected });
        }
        Ok(())
    }
}

/// The interpreter learns shares of squared drops, so a second cause would seldom have half the top
/// score. The root undoes that. Below a quarter of the top it is a doubling instead, or the many
/// idle sentences of a long prompt would together outweigh the cause.
fn unsquared(logits: impl Iterator<Item = f32> + Clone) -> Vec<f32> {
    let top = logits.clone().fold(f32::MIN, f32::max);
    softmax(logits.map(|logit| ((logit - top) / 2.0).min(logit - top + LN_2))).collect()
}

/// Each candidate counts by the part that needs it most, so that the many sentences with one source
/// do not crowd out another's. The root keeps a part's top selected unless it is below a quarter.
fn combined(mut parts: Vec<Verdict>) -> Verdict {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let mut shares = vec![0f32; parts[0].shares.len()];
    let mut surest = (0.0, 0.0);
    for part in parts {
        let top = part.shares.iter().copied().fold(0.0, f32::max);
        shares
            .iter_mut()
            .zip(part.shares)
            .for_each(|(most, share)| *most = most.max(share / top.sqrt()));
        if top > surest.0 {
            surest = (top, part.confidence);
        }
    }
    let total: f32 = shares.iter().sum();
    Verdict { shares: shares.iter().map(|share| share / total).collect(), confidence: surest.1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_cause_scores_by_its_root_and_an_idle_sentence_stays_low() {
        let shares =
            unsquared([36.0, 100.0, 1.0, 0.0].map(|it: f32| it.ln().max(UNREAD)).into_iter());
        let expected = [0.6, 1.0, 0.02, 0.0].map(|weight| weight / 1.62);
        assert!(shares.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{shares:?}");
    }

    #[test]
    fn a_source_of_one_sentence_in_a_set_stands_beside_that_of_many() {
        let part = |shares: [f32; 3], confidence| Verdict { shares: shares.into(), confidence };
        let sure = || part([1.0, 0.0, 0.0], 0.9);
        let set = combined(vec![sure(), part([0.2, 0.64, 0.16], 0.5), sure(), sure()]);
        // 1, 0.8 and 0.2, over their sum.
        assert!(set.shares.iter().zip([0.5, 0.4, 0.1]).all(|(a, b)| (a - b).abs() < 1e-6));
        assert_eq!(set.confidence, 0.9);
    }
}
