//! A conversation's explained turns. They share its sentences, which are encoded and held once.

use std::ops::Range;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{
    origin,
    prepared::{Prepared, Turn},
    reply::{Action, Attribution, Explanation, ModelVersion, SentenceSpan},
    request::Turns,
    rounding::round,
    scoring::Scorer,
    support::{self, Judge},
};
use crate::{
    model::{EncodedSentence, Reuse, Sources, Unfinished},
    warning::{Warning, WarningCode},
};

#[derive(Clone)]
pub struct Trace {
    pub model: ModelVersion,
    pub sentences: Vec<SentenceSpan>,
    /// Never empty.
    pub turns: Vec<ExplainedTurn>,
}

/// It is stored, so every field that is added needs a default.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ExplainedTurn {
    pub number: usize,
    /// Its response among the conversation's sentences. Its prompt is all before.
    pub sentences: Range<usize>,
    pub attributions: Vec<Attribution>,
    pub actions: Vec<Action>,
    pub warnings: Vec<Warning>,
}

impl Prepared {
    /// Of the last turn. Blocks for as long as the model takes.
    pub fn explain(self) -> Result<Explanation> {
        self.trace().map(Trace::into_last)
    }

    /// Blocks for as long as the model takes.
    pub fn trace(mut self) -> Result<Trace> {
        self.model.finish(self.texts.iter_mut().collect(), None, &|| true)?;
        let encoded = self.encoded(&|| true)?;
        self.score(&encoded, None, &|| true)
    }

    /// What support is judged from, for each sentence of the last turn. Blocks likewise.
    pub fn support_inputs(mut self) -> Result<Vec<serde_json::Value>> {
        self.model.finish(self.texts.iter_mut().collect(), None, &|| true)?;
        let encoded = self.encoded(&|| true)?;
        let scorer = self.turns.last().and_then(|turn| Scorer::new(&self, turn, &encoded));
        let (answer, evidence) = scorer.context("there is no prompt")?.claims();
        Ok(answer.iter().map(|said| support::inputs(said, &evidence)).collect())
    }

    /// The causes of each one's last turn, in as few calls as may be. They have one model.
    pub(super) fn last_causes(all: &[(&Self, &[EncodedSentence])]) -> Result<Vec<Vec<Sources>>> {
        let Some((first, _)) = all.first() else { return Ok(Vec::new()) };
        let last_turns = Vec::from_iter(all.iter().map(|(prepared, encoded)| {
            let turn = prepared.turns.last()?;
            let scorer = Scorer::new(prepared, turn, encoded)?;
            Some((scorer.response(), scorer, &turn.targets))
        }));
        let inquiries =
            last_turns.iter().flatten().map(|(said, it, targets)| it.inquiry(said, targets));
        let mut causes = first.model.causes(&Vec::from_iter(inquiries))?.into_iter();
        let own = last_turns.iter().map(|it| it.as_ref().and_then(|_| causes.next()));
        Ok(own.map(Option::unwrap_or_default).collect())
    }

    /// Gives up between turns once it is not `wanted`.
    pub(super) fn score(
        self,
        encoded: &[EncodedSentence],
        mut last_causes: Option<Vec<Sources>>,
        wanted: &dyn Fn() -> bool,
    ) -> Result<Trace> {
        let mut turns = Vec::new();
        for (number, turn) in self.turns.iter().enumerate().filter(|(_, turn)| turn.is_explained) {
            let causes = last_causes.take_if(|_| number + 1 == self.turns.len());
            turns.push(self.explain_turn(number, turn, encoded, causes)?);
            if !wanted() {
                break;
            }
        }
        let unfollowed = origin::add(&self, encoded, &mut turns)?;
        if self.options.turns == Turns::Last {
            join_the_reply(&mut turns);
        }
        if let Some(last) = turns.last_mut() {
            last.warnings.splice(0..0, self.warnings);
            last.warnings.extend(unfollowed);
            last.warnings.extend(self.judge.as_ref().and_then(Judge::warning));
        }
        if self.options.turns == Turns::All {
            turns.iter_mut().for_each(ExplainedTurn::round_scores);
        }
        let reference = &self.model.reference;
        let model =
            ModelVersion { name: reference.name.clone(), version: reference.version.clone() };
        Ok(Trace { model, sentences: SentenceSpan::list(self.sentences), turns })
    }

    /// Takes its texts, which the model must have finished.
    pub(super) fn encoded(&mut self, wanted: &dyn Fn() -> bool) -> Result<Vec<EncodedSentence>> {
        let reading = self.model.reader.as_ref().zip(self.transcript.as_ref());
        let mut attention = reading
            .map(|(reader, it)| reader.read(it, Reuse::Prefixes, wanted))
            .transpose()?
            .unwrap_or_default();
        let mut encoded = Vec::new();
        let mut placements = std::mem::take(&mut self.placements).into_iter();
        for Unfinished { mut sentence, .. } in std::mem::take(&mut self.texts) {
            sentence.cues.placement = placements.next().unwrap_or_default();
            sentence.cues.attention = attention.remove(&encoded.len());
            encoded.push(sentence);
        }
        Ok(encoded)
    }

    fn explain_turn(
        &self,
        number: usize,
        turn: &Turn,
        encoded: &[EncodedSentence],
        causes: Option<Vec<Sources>>,
    ) -> Result<ExplainedTurn> {
        let mut explained = ExplainedTurn {
            number,
            sentences: turn.sentences.clone(),
            warnings: turn.warnings.clone(),
            ..ExplainedTurn::default()
        };
        let lacking = match Scorer::new(self, turn, encoded) {
            _ if turn.targets.is_empty() && turn.calls.is_empty() => {
                "The assistant said nothing in this turn."
            }
            None => "No candidate comes before this turn, so nothing can be named as its cause.",
            Some(scorer) => {
                let causes = causes.map_or_else(|| scorer.causes(&turn.targets), Ok)?;
                explained.attributions = scorer.attributions(&turn.targets, causes)?;
                explained.actions = scorer.actions()?;
                return Ok(explained);
            }
        };
        explained.warnings.push(Warning::new(WarningCode::EmptyTurn, lacking));
        Ok(explained)
    }
}

impl Trace {
    /// Of the turn at this place in `turns`. Unless it is to `repeat` them, it leaves out the prompt
    /// sentences of the one before.
    pub fn explanation(&self, at: usize, repeat: bool) -> Explanation {
        let before = at.checked_sub(1).filter(|_| !repeat);
        let first = before.map_or(0, |before| self.turns[before].sentences.start);
        let turn = &self.turns[at];
        turn.clone()
            .explanation(self.model.clone(), self.sentences[first..turn.sentences.end].to_vec())
    }

    /// A turn's prompt and its response.
    pub fn sides(&self, turn: &ExplainedTurn) -> (&[SentenceSpan], &[SentenceSpan]) {
        self.sentences[..turn.sentences.end].split_at(turn.sentences.start)
    }

    /// The inverse of [`Self::into_last`].
    pub fn of_one(explanation: Explanation) -> Self {
        let Explanation {
            model,
            prompt_sentences,
            response_sentences,
            attributions,
            actions,
            warnings,
            turn,
            ..
        } = explanation;
        let start = prompt_sentences.len();
        let mut sentences = [prompt_sentences, response_sentences].concat();
        sentences.iter_mut().zip(0..).for_each(|(sentence, index)| sentence.index = index);
        let number = turn.unwrap_or_default();
        let turn = ExplainedTurn {
            number,
            sentences: start..sentences.len(),
            attributions,
            actions,
            warnings,
        };
        Self { model, sentences, turns: vec![turn] }
    }

    pub fn into_last(mut self) -> Explanation {
        let last = self.turns.pop().unwrap_or_default();
        Explanation { turn: None, ..last.explanation(self.model, self.sentences) }
    }
}

impl ExplainedTurn {
    /// `sentences` are the conversation's, from any in its prompt to this turn's end or beyond.
    pub fn explanation(self, model: ModelVersion, mut sentences: Vec<SentenceSpan>) -> Explanation {
        let place = |index: usize| sentences.partition_point(|it| it.index < index);
        let (start, end) = (place(self.sentences.start), place(self.sentences.end));
        sentences.truncate(end);
        let mut response_sentences = sentences.split_off(start);
        response_sentences.iter_mut().zip(0..).for_each(|(sentence, index)| sentence.index = index);
        Explanation {
            id: None,
            turn: Some(self.number),
            model,
            prompt_sentences: sentences,
            response_sentences,
            attributions: self.attributions,
            actions: self.actions,
            warnings: self.warnings,
        }
    }

    fn round_scores(&mut self) {
        let of_actions = self.actions.iter_mut().map(|it| &mut it.scores);
        self.attributions
            .iter_mut()
            .map(|it| &mut it.scores)
            .chain(of_actions)
            .flatten()
            .for_each(|scores| round(scores));
    }
}

/// The calls that the provider ran on the way become actions of the last turn, after its own.
fn join_the_reply(turns: &mut Vec<ExplainedTurn>) {
    let Some(mut last) = turns.pop() else { return };
    for earlier in turns.drain(..) {
        for mut action in earlier.actions {
            action.tool_call = last.actions.len();
            action.provider_ran = true;
            action.scores.iter_mut().for_each(|it| it.resize(last.sentences.start, 0.0));
            last.actions.push(action);
        }
    }
    turns.push(last);
}
