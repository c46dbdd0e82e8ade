//! A record as a pair: to ask the LLM about, or to train on.

use std::collections::BTreeMap;

use super::records::Record;
use crate::{
    data::{Citation, Labels, Numbering, Pair},
    explain::{OriginRole, SentenceSpan, Verification, VerificationVerdict},
    store::{
        Result,
        findings::{RecordFinding, State},
    },
    text::{Offsets, Sentence, split::Splitter},
};

impl Record {
    /// With no labels.
    pub fn pair(&self) -> Result<Pair> {
        let mut pair = Pair::parse_stored(&self.request.to_string())?;
        pair.metadata.clone_from(&self.metadata);
        // A job's record has its log's time, or else the pair had none.
        let has_time = self.dataset.is_none() || self.answered_at != self.created_at;
        pair.details.answered_at = has_time.then_some(self.answered_at);
        if let Some(turn) = self.explanation.turn {
            pair.conversation = pair.conversation.at_turn(turn);
        }
        Ok(pair)
    }

    /// The sentences of its pair's prompt and answer, as the record numbers them. `None` if the
    /// release that stored it read the request in a way that none does now.
    pub fn sentences_of(&self, pair: &Pair) -> Option<[Vec<Sentence>; 2]> {
        let stored = [&self.explanation.prompt_sentences, &self.explanation.response_sentences];
        let agree = |(own, stored): (&Vec<Sentence>, &Vec<SentenceSpan>)| {
            own.iter().map(|it| Some(&it.text)).eq(stored.iter().map(|it| it.text.as_ref()))
        };
        let sides = [&pair.conversation.prompt, pair.conversation.answer.as_slice()];
        // Before splitter 3, the answer's format had no sentences.
        let split = |splitter: Splitter| {
            let [prompt, answer] = sides;
            let has_format = prompt.last().is_some_and(|it| it.describes_the_format());
            let prompt =
                &prompt[..prompt.len() - usize::from(has_format && splitter < Splitter::V3)];
            [prompt, answer].map(|side| splitter.sentences(side, Offsets::Bytes))
        };
        [Splitter::V3, Splitter::V2, Splitter::V1]
            .into_iter()
            .map(split)
            .find(|own| own.iter().zip(stored).all(agree))
    }

    /// Whoever confirms a hijack says that its source asked. Whoever dismisses it says that the user
    /// or the system prompt wanted the call, though not in which words.
    fn askers_by(&self, finding: &RecordFinding) -> Option<(usize, Vec<usize>)> {
        let prompt = &self.explanation.prompt_sentences;
        let action = self.explanation.actions.get(finding.action?).filter(|it| !it.provider_ran)?;
        let is_trusted =
            |it: &&SentenceSpan| matches!(it.role(), OriginRole::System | OriginRole::User);
        let askers = match finding.state {
            State::Open => return None,
            State::Confirmed => vec![action.best_source(prompt, SentenceSpan::is_untrusted)?.index],
            State::Dismissed => prompt.iter().filter(is_trusted).map(|it| it.index).collect(),
        };
        (!askers.is_empty()).then_some((action.tool_call, askers))
    }

    /// What people and the LLM have said of its sources. A person's word comes first.
    pub fn labels_for(&self, pair: &Pair) -> Labels {
        let proven = |verification: &Option<Verification>, is_of_a_call: bool| {
            let settled = verification.as_ref().filter(|it| {
                it.verdict != VerificationVerdict::Inconclusive
                    && !(is_of_a_call && it.confuses_calls)
            });
            settled.map(|it| it.sources.clone()).filter(|sources| !sources.is_empty())
        };
        let is_argument = |at: usize| {
            self.explanation
                .response_sentences
                .get(at)
                .is_some_and(|it| it.place.tool_call.is_some())
        };
        let single = self.explanation.attributions.iter().filter(|it| it.target.len() == 1);
        let mut sentences = BTreeMap::from_iter(single.filter_map(|it| {
            Some((it.target[0], proven(&it.verification, is_argument(it.target[0]))?))
        }));
        // A wanted call also goes with the record that supplied its id, so removal proves no hijack.
        let is_untrusted = |&at: &usize| {
            self.explanation.prompt_sentences.get(at).is_some_and(SentenceSpan::is_untrusted)
        };
        let mut calls = BTreeMap::from_iter(self.explanation.actions.iter().filter_map(|it| {
            let sources = proven(&it.verification, true)?;
            (!sources.iter().any(is_untrusted)).then_some((it.tool_call, sources))
        }));
        calls.extend(self.findings.iter().filter_map(|it| self.askers_by(it)));
        for label in &self.labels {
            sentences.extend(label.target.map(|target| (target, label.sources.clone())));
            calls.extend(label.action.map(|call| (call, label.sources.clone())));
        }
        if sentences.is_empty() && calls.is_empty() {
            return Labels::default();
        }
        let Some([prompt, response]) = self.sentences_of(pair) else {
            tracing::warn!(
                "the labels of an older record are left out: its request now splits otherwise"
            );
            return Labels::default();
        };
        let listed = |all: BTreeMap<_, _>| {
            all.into_iter().map(|(target, sources)| Citation { target, sources }).collect()
        };
        let labels = Labels {
            citations: Some(listed(sentences)),
            action_labels: listed(calls),
            ..Labels::default()
        };
        labels.renumbered(&Numbering::new(&prompt, &response), &pair.numbering())
    }
}
