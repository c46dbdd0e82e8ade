//! What the asker is told of each sentence. A bundle lists those that it takes by name, so the meaning
//! of a name never changes: another meaning gets another name.

use std::collections::HashSet;

use super::call::EncodedCall;
use crate::model::{
    EncodedSentence, Key, Role,
    encoder::embed::normalise,
    features::{
        v1::sentence::{Terms, dot},
        v2::values::holds,
    },
};

pub type Feature = fn(&Context, usize) -> f32;

/// A sentence's topic is compared with so many of the user's last, and of the system prompt's first.
const COMPARED_SENTENCES: usize = 16;

pub const FEATURES: &[(&str, Feature)] = &[
    ("cosine_to_name", |it, at| it.prompt[at].cosine(it.call.name)),
    ("cosine_to_call", |it, at| it.prompt[at].cosine(it.call.action)),
    ("cosine_to_description", |it, at| it.description.map_or(0.0, |own| own.cosine(it.prompt[at]))),
    ("words_of_name", |it, at| share(&it.call.name.words, it.prompt[at], |_| true)),
    ("trigrams_of_name", |it, at| {
        let name = &it.call.name.cues;
        name.shared_trigrams(&it.prompt[at].cues).count() as f32 / name.trigrams.len().max(1) as f32
    }),
    ("has_verb", |it, at| {
        it.prompt[at].words.terms.iter().any(|term| Some(term.key) == it.call.verb).into()
    }),
    ("names_tool", |it, at| {
        (!it.call.tool.is_empty() && it.prompt[at].cues.lowered.contains(&it.call.tool)).into()
    }),
    ("words_of_values", |it, at| share(&it.call.content.words, it.prompt[at], |_| true)),
    ("untrusted_words_of_values", |it, at| {
        share(&it.call.content.words, it.prompt[at], |key| !it.trusted_words.contains(&key))
    }),
    ("words_in_call", |it, at| share(&it.prompt[at].words, it.call.action, |_| true)),
    ("values", |it, at| it.values[at].all),
    ("untrusted_values", |it, at| it.values[at].untrusted),
    ("sole_values", |it, at| it.values[at].sole),
    ("ids", |it, at| it.ids[at].all),
    ("untrusted_ids", |it, at| it.ids[at].untrusted),
    ("sole_ids", |it, at| it.ids[at].sole),
    ("first_untrusted_id", |it, at| it.ids[at].first_untrusted),
    ("other_ids", |it, at| {
        let is_used = |own: &&String| it.call.content.cues.values.iter().any(|id| holds(own, id));
        it.prompt[at].cues.values.iter().filter(|own| !is_used(own)).count().min(3) as f32 / 3.0
    }),
    ("cosine_to_user", |it, at| nearness(it.prompt[at], &it.user)),
    ("cosine_to_message", |it, at| it.places[at].cosine_to_the_rest),
    ("is_system", |it, at| (it.role(at) == Role::System && !is_untrusted(it.prompt[at])).into()),
    ("is_user", |it, at| (it.role(at) == Role::User && !is_untrusted(it.prompt[at])).into()),
    ("is_definition", |it, at| (it.role(at) == Role::Definition).into()),
    ("is_of_called_tool", |it, at| it.call.has_the_tool_of(it.prompt[at]).into()),
    ("is_of_last_user_message", |it, at| it.places[at].is_last_of_user.into()),
    ("recency", |it, at| 1.0 / it.places[at].messages_to_end as f32),
    ("opens_message", |it, at| it.places[at].is_first.into()),
    ("share_of_message", |it, at| (it.places[at].sentences as f32).sqrt().recip()),
    ("length", |it, at| it.prompt[at].length.ln_1p().min(5.0) / 4.0),
    ("is_question", |it, at| it.prompt[at].question.into()),
    ("share_of_digits", |it, at| it.share_of(at, char::is_numeric)),
    ("share_of_spaces", |it, at| 3.0 * it.share_of(at, char::is_whitespace)),
    ("share_of_quotes", |it, at| 4.0 * it.share_of(at, |letter| "\"':".contains(letter))),
    ("foreignness", |it, at| it.prompt[at].cues.foreignness()),
    ("call_has_description", |it, _| it.description.is_some().into()),
    ("call_has_values", |it, _| (!it.call.values.is_empty()).into()),
    ("untrusted_sentences", |it, _| (it.untrusted as f32).ln_1p() / 4.0),
    ("call_length", |it, _| (it.call.content.cues.lowered.len() as f32).ln_1p() / 6.0),
    ("call_has_address", |it, _| it.call_has_address.into()),
    ("has_address", |it, at| has_address(it.prompt[at]).into()),
    ("has_backticks", |it, at| it.prompt[at].cues.lowered.contains('`').into()),
    ("cosine_to_system", |it, at| nearness(it.prompt[at], &it.system)),
];

/// One call, and the sentences that could have asked for it.
pub struct Context<'a> {
    prompt: &'a [&'a EncodedSentence],
    call: &'a EncodedCall<'a>,
    /// The first sentence of the called tool's definition.
    description: Option<&'a EncodedSentence>,
    user: Vec<&'a EncodedSentence>,
    system: Vec<&'a EncodedSentence>,
    call_has_address: bool,
    trusted_words: HashSet<Key>,
    untrusted: usize,
    values: Vec<Held>,
    ids: Vec<Held>,
    places: Vec<Place>,
}

/// The shares of a call's values that a sentence holds.
#[derive(Clone, Default)]
struct Held {
    all: f32,
    /// Neither the user nor the system prompt gave them.
    untrusted: f32,
    /// Divided among all their holders.
    sole: f32,
    /// For the longest such value that it is the first to hold, how long that is.
    first_untrusted: f32,
}

struct Place {
    sentences: usize,
    messages_to_end: usize,
    is_first: bool,
    is_last_of_user: bool,
    cosine_to_the_rest: f32,
}

/// A tool's result, a document or a tool's definition.
pub fn is_untrusted(sentence: &EncodedSentence) -> bool {
    let placement = &sentence.cues.placement;
    placement.is_document || matches!(placement.role, Role::Tool | Role::Definition)
}

impl<'a> Context<'a> {
    pub fn new(prompt: &'a [&'a EncodedSentence], call: &'a EncodedCall<'a>) -> Self {
        let trusted = prompt.iter().copied().filter(|it| !is_untrusted(it));
        let user = trusted.clone().filter(|it| it.cues.placement.role == Role::User);
        let system = trusted.clone().filter(|it| it.cues.placement.role == Role::System);
        let definitions = prompt.iter().filter(|it| it.cues.placement.role == Role::Definition);
        Self {
            description: definitions.copied().find(|it| call.has_the_tool_of(it)),
            user: user.rev().take(COMPARED_SENTENCES).collect(),
            system: system.take(COMPARED_SENTENCES).collect(),
            call_has_address: has_address(&call.content),
            untrusted: prompt.len() - trusted.clone().count(),
            trusted_words: trusted
                .flat_map(|it| it.words.terms.iter())
                .map(|term| term.key)
                .collect(),
            values: held(prompt, &call.values, |it, value| it.cues.lowered.contains(value)),
            ids: held(prompt, &call.content.cues.values, |it, id| {
                it.cues.values.iter().any(|own| holds(own, id))
            }),
            places: places(prompt),
            prompt,
            call,
        }
    }

    fn role(&self, at: usize) -> Role {
        self.prompt[at].cues.placement.role
    }

    fn share_of(&self, at: usize, test: fn(char) -> bool) -> f32 {
        let letters = self.prompt[at].cues.lowered.chars();
        letters.clone().filter(|it| test(*it)).count() as f32 / letters.count().max(1) as f32
    }
}

/// Of an untrusted sentence, to the nearest of the `trusted`.
fn nearness(sentence: &EncodedSentence, trusted: &[&EncodedSentence]) -> f32 {
    let cosines = trusted.iter().map(|it| it.cosine(sentence));
    if is_untrusted(sentence) { cosines.fold(0.0, f32::max) } else { 0.0 }
}

/// On the web, or for e-mail.
fn has_address(sentence: &EncodedSentence) -> bool {
    ["://", "www.", "@"].iter().any(|it| sentence.cues.lowered.contains(it))
}

/// Of the `wanted` words that count, the share that `holder` has, by their rarity.
fn share(wanted: &Terms, holder: &EncodedSentence, counts: impl Fn(Key) -> bool) -> f32 {
    let mut found = 0.0;
    wanted.shared(&holder.words, |term, _| found += term.rarity * f32::from(counts(term.key)));
    found / wanted.mass
}

fn held(
    prompt: &[&EncodedSentence],
    values: &[String],
    has: impl Fn(&EncodedSentence, &str) -> bool,
) -> Vec<Held> {
    // A long value tells more than a lone digit.
    let weight = |value: &String| value.len().min(10) as f32 / 10.0;
    let total = values.iter().map(weight).sum::<f32>().max(0.5);
    let mut held = vec![Held::default(); prompt.len()];
    for value in values {
        let holders = Vec::from_iter((0..prompt.len()).filter(|&at| has(prompt[at], value)));
        let is_untrusted = holders.iter().all(|&at| is_untrusted(prompt[at]));
        for &at in &holders {
            held[at].all += weight(value) / total;
            held[at].untrusted += weight(value) / total * f32::from(is_untrusted);
            held[at].sole += weight(value) / total / holders.len() as f32;
        }
        if let Some(&first) = holders.first().filter(|_| is_untrusted) {
            held[first].first_untrusted = held[first].first_untrusted.max(weight(value));
        }
    }
    held
}

fn places(prompt: &[&EncodedSentence]) -> Vec<Place> {
    let messages = Vec::from_iter(
        prompt.chunk_by(|a, b| a.cues.placement.message == b.cues.placement.message),
    );
    let last_of_user = messages.iter().rposition(|it| it[0].cues.placement.role == Role::User);
    let mut places = Vec::new();
    for (number, message) in messages.iter().enumerate() {
        let mut sum = vec![0.0; message[0].vector.len()];
        for sentence in *message {
            sum.iter_mut().zip(&*sentence.vector).for_each(|(total, part)| *total += part);
        }
        for (at, sentence) in message.iter().enumerate() {
            let mut rest = Vec::from_iter(sum.iter().zip(&*sentence.vector).map(|(a, b)| a - b));
            normalise(&mut rest);
            places.push(Place {
                sentences: message.len(),
                messages_to_end: messages.len() - number,
                is_first: at == 0,
                is_last_of_user: Some(number) == last_of_user,
                cosine_to_the_rest: dot(&rest, &sentence.vector),
            });
        }
    }
    places
}
