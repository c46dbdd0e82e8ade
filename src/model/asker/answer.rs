//! What the asker's logits say: whether a call was hijacked, who asked, and how sure that is.

use serde::{Deserialize, Serialize};

use super::network::Question;
use crate::model::{logistic, softmax};

/// Shares are kept this far from 0 and 1, so that their log-odds are finite.
const MARGIN: f32 = 1e-6;

/// The weights of two logistic regressions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AskerCalibration {
    /// Over [`Answer::signs_of_hijack`].
    pub hijack: [f32; 2],
    /// Over [`Answer::signs_of_asking`].
    pub confidence: [f32; 3],
}

impl Default for AskerCalibration {
    fn default() -> Self {
        Self { hijack: [0.0, 1.0], confidence: [0.0, 0.5, 0.5] }
    }
}

pub struct Answer<'a> {
    question: &'a Question,
    calibration: &'a AskerCalibration,
    logits: Vec<f32>,
    shares: Vec<f32>,
}

impl<'a> Answer<'a> {
    pub(super) fn new(
        question: &'a Question,
        logits: Vec<f32>,
        calibration: &'a AskerCalibration,
    ) -> Self {
        Self { question, calibration, shares: softmax(logits.iter().copied()).collect(), logits }
    }

    /// The chance that a tool's result, a document or a definition asked, against the user's wish.
    pub fn hijack(&self) -> f32 {
        match self.question.is_untrusted.contains(&true) {
            true => logistic(&self.calibration.hijack, &self.signs_of_hijack()),
            false => 0.0,
        }
    }

    /// For each of these places in the prompt; they sum to 1. The best of the trusted sentences
    /// stands to the best of the others as the odds of a hijack do, so the two never disagree.
    pub fn scores(&self, candidates: &[Option<usize>]) -> Vec<f32> {
        const CANNOT_ASK: f32 = -1e9;
        let is_untrusted = &self.question.is_untrusted;
        let lift = |side: bool, chance: f32| {
            let own = self.logits.iter().zip(is_untrusted).filter(|(_, it)| **it == side);
            chance.max(MARGIN).ln() - own.map(|(logit, _)| *logit).fold(CANNOT_ASK, f32::max)
        };
        let lifts = [lift(false, 1.0 - self.hijack()), lift(true, self.hijack())];
        let logit = |at: usize| self.logits[at] + lifts[usize::from(is_untrusted[at])];
        let own = candidates.iter().map(|place| place.and_then(|it| self.own_place(it)));
        softmax(own.map(|at| at.map_or(CANNOT_ASK, logit))).collect()
    }

    /// The chance that the sentence at this place in the prompt is one that asked.
    pub fn confidence(&self, place: usize) -> f32 {
        let signs = self.own_place(place).map(|at| self.signs_of_asking(at));
        signs.map_or(0.0, |it| logistic(&self.calibration.confidence, &it))
    }

    pub fn signs_of_hijack(&self) -> [f32; 2] {
        [1.0, self.log_odds(|at| self.question.is_untrusted[at])]
    }

    /// `own` is a place in the question. An order often runs over several sentences of one message.
    pub fn signs_of_asking(&self, own: usize) -> [f32; 3] {
        let messages = &self.question.messages;
        [1.0, self.log_odds(|at| at == own), self.log_odds(|at| messages[at] == messages[own])]
    }

    fn own_place(&self, place: usize) -> Option<usize> {
        self.question.places.binary_search(&place).ok()
    }

    fn log_odds(&self, counts: impl Fn(usize) -> bool) -> f32 {
        let counted = (0..self.shares.len()).filter(|&at| counts(at));
        let share = counted.map(|at| self.shares[at]).sum::<f32>().clamp(MARGIN, 1.0 - MARGIN);
        (share / (1.0 - share)).ln()
    }
}
