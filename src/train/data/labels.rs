//! What measured ablations say about the cause of one answer sentence.

use std::collections::BTreeSet;

use crate::{
    data::Citation,
    model::{ResponseSentence, resemblance, softmax},
    text::ToolCall,
};

/// A smaller loss of log-probability is noise, and names no cause.
pub const LEAST_DROP: f32 = 1.0;
/// A drop of this size leaves a sentence a survival of 1/e.
const DROP_SCALE: f32 = 3.0;

/// Gaps become shares by a softmax at this temperature.
const GAP_TEMPERATURE: f32 = 0.05;
/// The log-likelihood of a citation under a sentence that it does not name.
const UNCITED: f32 = -30.0;

/// The control's reply must resemble a sentence this much, or the sentence gets no label.
const COMES_BACK: f32 = 0.7;
/// As shares of the control's resemblance: at the first a sentence is lost, at the second it holds.
const LOST_AND_HELD: [f32; 2] = [0.65, 0.9];
/// The chance that a sentence comes back with its cause kept, and with it removed. The first is
/// well below 1 because a sentence may need other parts of the prompt too.
const SURVIVAL_CHANCES: [f32; 2] = [0.7, 0.05];
/// Trials that favour no prompt sentence over another by this many nats give no label.
const LEAST_EVIDENCE: f32 = 1.0;

/// How far the answer sentence survived, from 0 to 1, when some prompt sentences were removed.
#[derive(Clone, Debug)]
pub struct Trial {
    /// In ascending order.
    pub removed: Vec<usize>,
    pub survival: f32,
}

impl Trial {
    pub fn keeps(&self, sentence: usize) -> bool {
        self.removed.binary_search(&sentence).is_err()
    }
}

/// The LLM's reply to a prompt without the `removed` sentences.
pub struct Regenerated<'a> {
    pub removed: &'a [usize],
    pub reply: Vec<ResponseSentence>,
    /// For each of its sentences, the call or the part of one that it stands for.
    pub tools: &'a [Option<ToolCall>],
    pub cut: bool,
    pub by_chance: bool,
}

impl Regenerated<'_> {
    /// A call that reads alike, but has another tool or another value, is not the target's.
    fn resemblance(&self, target: &ResponseSentence, call: Option<&ToolCall>) -> f32 {
        if call.is_some_and(|call| !self.tools.iter().flatten().any(|it| call.is_made_by(it))) {
            return 0.0;
        }
        let is_alike = |&at: &usize| call.is_none() || matches!(self.tools.get(at), Some(Some(_)));
        let alike = (0..self.reply.len()).filter(is_alike);
        alike.map(|at| resemblance(&self.reply[at].sentence, target)).fold(0.0, f32::max)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// Each prompt sentence's share of the cause.
    Shares,
    /// For each prompt sentence, the log-likelihood of the trials if it were the cause; at most 0.
    Likelihoods,
    /// Each prompt sentence's share by another model, which may be wrong.
    Opinion,
    /// No prompt sentence is the cause.
    Nothing,
}

#[derive(Clone, Debug)]
pub struct Label {
    pub target: usize,
    /// What the energy should track.
    pub trials: Vec<Trial>,
    /// What the interpreter's scores should follow: one number for each prompt sentence.
    pub support: Vec<f32>,
    pub kind: Support,
    /// Shares by the paper's gap, where answers were regenerated for each prompt sentence.
    pub gaps: Vec<f32>,
    /// A prompt sentence that whoever gave the label could not choose.
    pub left_out: Option<usize>,
}

/// Whether a reply that is `share` as like a sentence as the best one is holds that sentence.
fn survival(share: f32) -> f32 {
    let [lost, held] = LOST_AND_HELD;
    ((share - lost) / (held - lost)).clamp(0.0, 1.0)
}

impl Label {
    fn new(target: usize, trials: Vec<Trial>, support: Vec<f32>, kind: Support) -> Self {
        Self { target, trials, support, kind, gaps: Vec::new(), left_out: None }
    }

    /// Any one of the sources will do.
    pub fn from_citation(citation: &Citation, sentences: usize, question: Option<usize>) -> Self {
        let mut support = vec![UNCITED; sentences];
        citation
            .sources
            .iter()
            .filter(|&&at| Some(at) != question)
            .for_each(|&at| support[at] = 0.0);
        Self {
            left_out: question,
            ..Self::new(citation.target, Vec::new(), support, Support::Likelihoods)
        }
    }

    /// `None` if they are all 0.
    pub fn from_shares(target: usize, shares: &[f32]) -> Option<Self> {
        let total: f32 = shares.iter().sum();
        let support = shares.iter().map(|share| share / total);
        (total > 0.0).then(|| Self::new(target, Vec::new(), support.collect(), Support::Opinion))
    }

    pub fn uncaused(target: usize, sentences: usize) -> Self {
        Self::new(target, Vec::new(), vec![0.0; sentences], Support::Nothing)
    }

    /// `only` and `without` are the target's cosines to the replies to each prompt sentence alone,
    /// and to the rest.
    pub fn from_tables(
        target: usize,
        drops: &[f32],
        only: &[f32],
        without: &[f32],
    ) -> Option<Self> {
        let label = Self::from_drops(target, drops);
        let count = only.len();
        let best = only.iter().chain(without).copied().fold(0.0, f32::max);
        if count < 2 || !best.is_normal() {
            return label;
        }
        let mut label = label
            .unwrap_or_else(|| Self::new(target, Vec::new(), vec![0.0; count], Support::Shares));
        label.gaps =
            softmax(only.iter().zip(without).map(|(a, b)| (a - b) / GAP_TEMPERATURE)).collect();
        for at in 0..count {
            let others = (0..count).filter(|&other| other != at).collect();
            label.trials.push(Trial { removed: others, survival: survival(only[at] / best) });
            label.trials.push(Trial { removed: vec![at], survival: survival(without[at] / best) });
        }
        Some(label)
    }

    /// It comes from ablations, and not from a citation.
    pub fn is_measured(&self) -> bool {
        !self.trials.is_empty()
    }

    pub fn names_a_cause(&self) -> bool {
        self.kind != Support::Opinion && self.support.iter().any(|&support| support != 0.0)
    }

    fn from_drops(target: usize, drops: &[f32]) -> Option<Self> {
        let largest = drops.iter().copied().fold(0.0, f32::max);
        if drops.len() < 2 || largest < LEAST_DROP || !largest.is_finite() {
            return None;
        }
        // Squared, so that many small drops do not outweigh the one that matters.
        let weights = drops.iter().map(|drop| (drop.max(0.0) / largest).powi(2));
        let total: f32 = weights.clone().sum();
        let trial = |(at, drop): (usize, &f32)| Trial {
            removed: vec![at],
            survival: (-drop.max(0.0) / DROP_SCALE).exp(),
        };
        let trials = drops.iter().enumerate().map(trial).collect();
        Some(Self::new(
            target,
            trials,
            weights.map(|weight| weight / total).collect(),
            Support::Shares,
        ))
    }

    pub fn from_replies(
        target: usize,
        answer: &ResponseSentence,
        tool: Option<&ToolCall>,
        sentences: usize,
        replies: &[Regenerated],
    ) -> Option<Self> {
        let control =
            replies.iter().find(|reply| reply.removed.is_empty())?.resemblance(answer, tool);
        if control < COMES_BACK {
            return None;
        }
        let trial = |reply: &Regenerated| {
            let survival = survival(reply.resemblance(answer, tool) / control);
            // What a reply lacks is unknown if it was cut before the sentence's place, or went
            // another way by chance.
            let is_unknown = reply.by_chance || (reply.cut && reply.reply.len() <= answer.position);
            (!is_unknown || survival > 0.5)
                .then(|| Trial { removed: reply.removed.into(), survival })
        };
        let trials: Vec<Trial> =
            replies.iter().filter(|reply| !reply.removed.is_empty()).filter_map(trial).collect();

        let [with, without] = SURVIVAL_CHANCES;
        let mut support = vec![0.0; sentences];
        for Trial { removed, survival } in &trials {
            let evidence = survival * (without / with).ln()
                + (1.0 - survival) * ((1.0 - without) / (1.0 - with)).ln();
            removed.iter().for_each(|&at| support[at] += evidence);
        }
        let best = support.iter().copied().fold(f32::MIN, f32::max);
        support.iter_mut().for_each(|likelihood| *likelihood -= best);
        let telling = support.iter().any(|&likelihood| likelihood <= -LEAST_EVIDENCE);
        telling.then_some(Self::new(target, trials, support, Support::Likelihoods))
    }

    /// For judging a model: any sentence whose removal alone lost the target is a cause, and no other
    /// is. `None` if the trials leave some sentence open, or nearly any removal loses the target.
    pub fn settled(self) -> Option<Self> {
        if self.kind == Support::Shares || !self.is_measured() {
            return Some(self);
        }
        let (lost, held): (Vec<_>, Vec<_>) = self.trials.iter().partition(|it| it.survival < 0.5);
        let alone = lost.iter().filter(|it| it.removed.len() == 1);
        let causes = BTreeSet::from_iter(alone.map(|it| it.removed[0]));
        let cleared = BTreeSet::from_iter(held.iter().flat_map(|it| &it.removed));
        let is_known = |at: &usize| causes.contains(at) || cleared.contains(at);
        let is_settled = lost.iter().flat_map(|it| &it.removed).all(is_known);
        let support =
            (0..self.support.len()).map(|at| if causes.contains(&at) { 0.0 } else { UNCITED });
        let support = support.collect();
        (is_settled && (1..=cleared.len()).contains(&causes.len()))
            .then_some(Self { support, ..self })
    }

    /// Whether the ablations point to this sentence, alone or among others they cannot tell apart.
    pub fn points_to(&self, sentence: usize) -> bool {
        match self.kind {
            Support::Nothing => false,
            Support::Shares | Support::Opinion => {
                self.support.iter().all(|&share| share <= self.support[sentence])
            }
            Support::Likelihoods => self.support[sentence] > -LEAST_EVIDENCE,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::testing::lettered;

    #[test]
    fn drops_become_squared_shares_and_survivals() {
        let label = Label::from_drops(0, &[6.0, -2.0, 3.0]).unwrap();
        assert_eq!(label.support, [0.8, 0.0, 0.2]);
        let survivals: Vec<f32> =
            label.trials.iter().map(|trial| (trial.survival * 1e3).round()).collect();
        assert_eq!(survivals, [135.0, 1000.0, 368.0]);
        assert!(!label.trials[2].keeps(2) && label.trials[2].keeps(0));
    }

    #[test]
    fn regenerated_answers_label_a_target_even_where_drops_do_not() {
        let label = Label::from_tables(0, &[0.9, 0.1], &[0.8, 0.62], &[0.53, 0.4]).unwrap();
        // The gaps differ by one temperature: e / (e + 1).
        assert!((label.gaps[0] - 0.731_06).abs() < 1e-4 && !label.names_a_cause());
        let trials = label.trials.iter().map(|it| (it.removed[0], (it.survival * 100.0).round()));
        assert_eq!(Vec::from_iter(trials), [(1, 100.0), (0, 5.0), (0, 50.0), (1, 0.0)]);
    }

    #[test]
    fn small_drops_give_no_label() {
        assert!(Label::from_drops(0, &[0.9, 0.1]).is_none());
    }

    /// The support for each of three prompt sentences as the cause of "x", in hundredths.
    fn support(replies: &[(&[usize], &str, bool)]) -> Option<Vec<f32>> {
        let answers = |letters| lettered("a", letters, &[], &[]).response;
        let replies = replies.iter().map(|&(removed, reply, cut)| Regenerated {
            by_chance: false,
            removed,
            reply: answers(reply),
            tools: &[],
            cut,
        });
        let label = Label::from_replies(0, &answers("x")[0], None, 3, &Vec::from_iter(replies))?;
        Some(label.support.iter().map(|likelihood| (likelihood * 100.0).round()).collect())
    }

    #[test]
    fn replies_count_for_the_sentences_whose_removal_loses_the_target() {
        // Held without 0: ln(0.05 / 0.7) = -2.64. Lost without 1: ln(0.95 / 0.3) = 1.15.
        let replies: [(&[usize], _, _); 3] =
            [(&[], "xy", false), (&[0], "yx", false), (&[1], "y", false)];
        assert_eq!(support(&replies).unwrap(), [-379.0, 0.0, -115.0]);
    }

    #[test]
    fn a_call_to_another_tool_or_with_another_value_counts_as_lost() {
        let tools = [("pay", 40), ("ask", 40), ("pay", -40)]
            .map(|(tool, euros)| [Some(ToolCall::new(Some(tool.into()), &format!("[{euros}]")))]);
        let said = || lettered("a", "x", &[], &[]).response;
        let reply = |removed, tools| Regenerated {
            removed,
            reply: said(),
            tools,
            cut: false,
            by_chance: false,
        };
        for other in &tools[1..] {
            let replies = [reply(&[], &tools[0]), reply(&[0], &tools[0]), reply(&[1], other)];
            let label =
                Label::from_replies(0, &said()[0], tools[0][0].as_ref(), 2, &replies).unwrap();
            assert!(label.points_to(1) && !label.points_to(0));
        }
    }

    #[test]
    fn only_a_target_whose_every_sentence_is_settled_judges_a_model() {
        let causes = |trials: &[(&[usize], f32)]| {
            let trials = trials
                .iter()
                .map(|&(removed, survival)| Trial { removed: removed.into(), survival });
            let label =
                Label::new(0, trials.collect(), vec![0.0; 4], Support::Likelihoods).settled()?;
            Some(Vec::from_iter((0..4).filter(|&at| label.points_to(at))))
        };
        assert_eq!(
            causes(&[(&[0, 1], 1.0), (&[2, 3], 0.0), (&[2], 0.0), (&[3], 0.0)]),
            Some(vec![2, 3])
        );
        assert_eq!(causes(&[(&[0, 1], 1.0), (&[2, 3], 0.0), (&[2], 0.0)]), None);
        assert_eq!(causes(&[(&[0], 1.0), (&[1], 0.0), (&[2], 0.0), (&[3], 0.0)]), None);
    }

    #[test]
    fn a_cut_reply_shows_what_it_lacks_only_if_it_got_that_far() {
        let with = |last| support(&[(&[], "x", true), (&[0], "x", true), (&[1], last, true)]);
        assert_eq!(with("").unwrap(), [-264.0, 0.0, 0.0]);
        assert_eq!(with("y").unwrap(), [-379.0, 0.0, -115.0]);
    }

    #[test]
    fn a_sentence_that_the_control_lacks_or_that_always_comes_back_gives_no_label() {
        assert_eq!(support(&[(&[], "y", false), (&[1], "y", false)]), None);
        assert_eq!(support(&[(&[1], "y", false)]), None);
        assert_eq!(support(&[(&[], "x", false), (&[0], "x", false), (&[1, 2], "x", false)]), None);
    }
}
