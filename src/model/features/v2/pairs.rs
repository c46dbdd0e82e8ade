//! The interpreter's features: version 1's, then these, then a reader's attention if there is one.
//!
//! None reaches the energy model, since most depend on the rest of the prompt.

use std::collections::HashMap;

use super::{
    cues::{FORMS, Role},
    values,
};
use crate::model::{
    features::featuriser::Featuriser,
    features::v1::{
        self,
        lexicon::Key,
        pairs::PromptContext,
        sentence::{EncodedPair, EncodedSentence, ResponseSentence},
    },
    reader::LEVELS,
};

const OF_THE_CAUSE: usize = 13 + FORMS;
const OF_THE_EFFECT: usize = 7 + FORMS;
const OF_BOTH: usize = 14;
const OF_NEIGHBOURS: usize = 5;
/// Those of both sentences come first, since the network also compares them across the prompt.
pub const ALL: usize = v1::pairs::ALL + OF_BOTH + OF_NEIGHBOURS + OF_THE_CAUSE + OF_THE_EFFECT;
/// A flag that the target was read, and the levels.
pub const WITH_ATTENTION: usize = ALL + 1 + LEVELS;

pub struct Context<'a> {
    pub v1: PromptContext<'a>,
    featuriser: Featuriser,
    causes: Vec<[f32; OF_THE_CAUSE]>,
    first_holders: HashMap<Key, usize>,
    response_sentences: usize,
}

/// How a prompt sentence holds the values of an answer sentence, each as a share of them.
#[derive(Clone, Copy, Default)]
pub struct Held {
    pub exactly: f32,
    first: f32,
    /// Divided among all the sentences that hold it.
    alone: f32,
    /// No sentence holds the value, and this one has one that is a character or two off.
    pub nearly: f32,
}

impl<'a> Context<'a> {
    pub fn new(pair: &'a EncodedPair<'a>, featuriser: Featuriser) -> Self {
        let mut first_holders = HashMap::new();
        for (at, sentence) in pair.prompt.iter().enumerate().rev() {
            first_holders.extend(sentence.words.terms.iter().map(|term| (term.key, at)));
        }
        Self {
            v1: PromptContext::new(&pair.prompt, &pair.response),
            featuriser,
            causes: causes(&pair.prompt),
            first_holders,
            response_sentences: pair.response.len(),
        }
    }

    /// For each prompt sentence, and then the share of the values that none holds.
    pub fn held(&self, effect: &EncodedSentence) -> (Vec<Held>, f32) {
        let prompt = self.v1.prompt;
        let mut held = vec![Held::default(); prompt.len()];
        let mut missing = 0.0;
        // A long value tells more than a lone digit.
        let weight = |value: &String| value.len().min(8) as f32;
        let total = effect.cues.values.iter().map(weight).sum::<f32>().max(4.0);
        for value in effect.cues.values.iter() {
            let share = weight(value) / total;
            let having = |test: fn(&str, &str) -> bool| {
                Vec::from_iter(
                    (0..prompt.len())
                        .filter(|&at| prompt[at].cues.values.iter().any(|it| test(it, value))),
                )
            };
            let holders = having(values::holds);
            for (rank, &at) in holders.iter().enumerate() {
                held[at].exactly += share;
                held[at].first += share * f32::from(rank == 0);
                held[at].alone += share / holders.len() as f32;
            }
            if holders.is_empty() {
                missing += share;
                having(values::nearly).into_iter().for_each(|at| held[at].nearly += share);
            }
        }
        (held, missing)
    }

    /// A row for each prompt sentence, end to end.
    pub fn features(&self, answer: &ResponseSentence) -> Vec<f32> {
        let effect = &answer.sentence;
        let older = self.v1.features(answer);
        let (held, missing) = self.held(effect);
        let both = self.of_both(effect, &held);
        let placement = &effect.cues.placement;
        let own = [
            placement.is_action.into(),
            (placement.is_argument && !placement.is_action).into(),
            (answer.position + 1 == self.response_sentences).into(),
            answer.position as f32 / self.response_sentences.max(answer.position + 1) as f32,
            1.0 / self.response_sentences.max(1) as f32,
            (!effect.cues.values.is_empty()).into(),
            missing,
        ];
        let mut rows = Vec::with_capacity(older.len() * self.featuriser.interpreter_width());
        for at in 0..older.len() {
            rows.extend(
                older[at].into_iter().chain(both[at]).chain(self.of_neighbours(at, &older, &held)),
            );
            rows.extend(self.causes[at].into_iter().chain(own).chain(effect.cues.form));
            if self.featuriser.has_names() {
                rows.push(effect.cues.share_of_values_in(&self.v1.prompt[at].cues));
            }
            if self.featuriser.reads() {
                let levels = effect
                    .cues
                    .attention
                    .as_ref()
                    .and_then(|it| it.get(at * LEVELS..(at + 1) * LEVELS));
                rows.push(levels.is_some().into());
                rows.extend(
                    levels.unwrap_or(&[0; LEVELS]).iter().map(|&level| f32::from(level) / 255.0),
                );
            }
        }
        rows
    }

    fn of_both(&self, effect: &EncodedSentence, held: &[Held]) -> Vec<[f32; OF_BOTH]> {
        let said = &effect.cues;
        let shared = Vec::from_iter(
            self.v1.prompt.iter().map(|it| Vec::from_iter(said.shared_trigrams(&it.cues))),
        );
        let mut holders = vec![0.0; said.trigrams.len()];
        shared.iter().flatten().for_each(|&at| holders[at] += 1.0);
        let trigrams = said.trigrams.len().max(1) as f32;
        let length = |text: &str| (text.chars().count() as f32).ln_1p().min(4.0) / 4.0;
        let core = said.lowered.trim_matches(|c: char| !c.is_alphanumeric());
        let row = |(at, cause): (usize, &&EncodedSentence)| {
            let mut first = 0.0;
            effect.words.shared(&cause.words, |term, _| {
                first += term.rarity * f32::from(self.first_holders[&term.key] == at)
            });
            let quoted = cause.cues.quotes.iter().filter(|it| said.lowered.contains(it.as_str()));
            let tool = &said.placement.tool;
            let named = tool
                .iter()
                .filter(|key| cause.words.terms.binary_search_by_key(*key, |it| it.key).is_ok());
            let count = shared[at].len() as f32;
            [
                held[at].exactly,
                held[at].first,
                held[at].alone,
                held[at].nearly,
                count / trigrams,
                count / cause.cues.trigrams.len().max(1) as f32,
                shared[at].iter().map(|&it| 1.0 / holders[it]).sum::<f32>() / trigrams,
                shared[at].iter().filter(|&&it| holders[it] == 1.0).count().min(16) as f32 / 16.0,
                quoted.clone().map(|it| length(it)).fold(0.0, f32::max),
                quoted
                    .clone()
                    .any(|it| core.starts_with(it.trim_matches(|c: char| !c.is_alphanumeric())))
                    .into(),
                if cause.cues.lowered.contains(core) { length(core) } else { 0.0 },
                first / effect.words.mass,
                named.count() as f32 / tool.len().max(1) as f32,
                (!tool.is_empty() && *tool == cause.cues.placement.tool).into(),
            ]
        };
        self.v1.prompt.iter().enumerate().map(row).collect()
    }

    /// An order and the value that it is about are often a sentence apart.
    fn of_neighbours(
        &self,
        at: usize,
        older: &[[f32; v1::pairs::ALL]],
        held: &[Held],
    ) -> [f32; OF_NEIGHBOURS] {
        const COSINE: usize = 0;
        const WORD_RECALL: usize = 2;
        let message = |at: usize| self.v1.prompt[at].cues.placement.message;
        let best = |reach: usize, of: &dyn Fn(usize) -> f32| {
            let near = at.saturating_sub(reach)..older.len().min(at + reach + 1);
            near.filter(|&other| other != at && message(other) == message(at))
                .map(of)
                .fold(0.0, f32::max)
        };
        [
            best(1, &|it| older[it][COSINE]),
            best(1, &|it| older[it][WORD_RECALL]),
            best(4, &|it| older[it][WORD_RECALL]),
            best(1, &|it| held[it].exactly),
            best(4, &|it| held[it].exactly),
        ]
    }
}

fn causes(prompt: &[&EncodedSentence]) -> Vec<[f32; OF_THE_CAUSE]> {
    let messages = Vec::from_iter(
        prompt.chunk_by(|a, b| a.cues.placement.message == b.cues.placement.message),
    );
    let last_users = messages.iter().rposition(|it| it[0].cues.placement.role == Role::User);
    let mut rows = Vec::new();
    for (number, message) in messages.iter().enumerate() {
        for (at, sentence) in message.iter().enumerate() {
            let placement = &sentence.cues.placement;
            let roles = [Role::System, Role::User, Role::Assistant, Role::Tool, Role::Definition];
            let place = [
                placement.is_document.into(),
                placement.is_argument.into(),
                (Some(number) == last_users).into(),
                1.0 / (messages.len() - number) as f32,
                (at == 0).into(),
                (at + 1 == message.len()).into(),
                1.0 / (message.len() as f32).sqrt(),
                (!sentence.cues.quotes.is_empty()).into(),
            ];
            let mut row = roles
                .map(|it| f32::from(it == placement.role))
                .into_iter()
                .chain(place)
                .chain(sentence.cues.form);
            rows.push(std::array::from_fn(|_| row.next().unwrap_or_default()));
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Lexicon;

    #[test]
    fn a_value_counts_most_where_it_first_appeared_and_a_near_miss_not_at_all() {
        let encoded = |text| EncodedSentence::new(text, vec![1.0], &Lexicon::default());
        let prompt = ["Use NL7700123.", "So, NL7700123.", "Or DE4400998."].map(encoded);
        let response = ResponseSentence::sequence([encoded("NL7700123 and DE4400999")]);
        let pair =
            EncodedPair { prompt: prompt.iter().collect(), response: response.iter().collect() };
        let rows = Context::new(&pair, Featuriser::V2).features(&response[0]);
        let of_values = Vec::from_iter(rows.chunks(ALL).map(|row| &row[v1::pairs::ALL..][..4]));
        assert_eq!(of_values, [[0.5, 0.5, 0.25, 0.0], [0.5, 0.0, 0.25, 0.0], [0.0, 0.0, 0.0, 0.5]]);
    }
}
