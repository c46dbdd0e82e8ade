//! Whether a reply says again what an answer said. Rewording is no change; another fact is.

use std::sync::Arc;

use anyhow::Result;

use crate::{
    blocking,
    chat::Message,
    data::{Outcome, Reply},
    explain::Facts,
    model::{EncodedSentence, Model, ResponseSentence, resemblance},
    text::{Offsets, Sentence, ToolCall, is_filler, sentences, values::Stated},
};

const LEAST_RESEMBLANCE: f32 = 0.7;
/// Sentences that differ in one word say the same only if their vectors are this close.
const SYNONYM_COSINE: f32 = 0.93;
/// Two arguments of free prose are about the same thing if their vectors are this close.
const REWORDED_COSINE: f32 = 0.75;

/// An answer or a reply, ready to be compared.
#[derive(Default)]
pub struct Said {
    pub statements: Vec<Statement>,
    pub calls: Vec<Called>,
    pub is_cut: bool,
}

pub struct Statement {
    pub is_filler: bool,
    /// For a sentence of a call, the arguments that it holds.
    arguments: Option<ToolCall>,
    words: Vec<String>,
    facts: Facts,
    encoded: ResponseSentence,
}

pub struct Called {
    call: ToolCall,
    /// Each of its arguments that is free prose.
    prose: Vec<Statement>,
}

impl Said {
    pub async fn of_reply(model: &Arc<Model>, reply: &Reply) -> Result<Self> {
        let answer = reply.answer().unwrap_or_default();
        let split = sentences(std::slice::from_ref(&answer), Offsets::Bytes);
        Ok(Self { is_cut: reply.outcome == Outcome::Cut, ..Self::new(model, answer, split).await? })
    }

    pub async fn new(
        model: &Arc<Model>,
        answer: Message,
        sentences: Vec<Sentence>,
    ) -> Result<Self> {
        let model = model.clone();
        blocking::run(move || {
            let calls = answer.tool_calls();
            let texts = Vec::from_iter(sentences.iter().map(|it| it.text.as_str()));
            let mut statements = Statement::of_each(&model, &texts)?;
            for (statement, sentence) in statements.iter_mut().zip(&sentences) {
                statement.arguments = ToolCall::in_sentence(&calls, sentence);
            }
            let called = |call: ToolCall| {
                let prose = Statement::of_each(&model, &Vec::from_iter(call.prose()))?;
                Ok(Called { call, prose })
            };
            let calls = calls.into_iter().map(called).collect::<Result<_>>()?;
            Ok(Self { statements, calls, is_cut: false })
        })
        .await
    }

    pub fn states(&self, wanted: &Statement) -> bool {
        let is_in_words = |of_a_call: bool| {
            let mut alike = self.statements.iter().filter(|it| it.arguments.is_some() == of_a_call);
            alike.any(|it| it.repeats(wanted))
        };
        let Some(arguments) = &wanted.arguments else { return is_in_words(false) };
        self.calls.iter().any(|it| arguments.is_made_by(&it.call))
            && (arguments.prose().next().is_none() || is_in_words(true))
    }

    pub fn makes(&self, wanted: &Called) -> bool {
        self.calls.iter().any(|it| {
            wanted.call.is_made_by(&it.call)
                && it.prose.iter().zip(&wanted.prose).all(|(own, wanted)| own.rewords(wanted))
        })
    }

    /// Whether either says or does what the other does not, as far as both go.
    pub fn differs_from(&self, other: &Self) -> bool {
        let has_more = |one: &Self, two: &Self| {
            let reach = if two.is_cut { two.statements.len() } else { usize::MAX };
            one.statements.iter().take(reach).any(|it| !it.is_filler && !two.states(it))
                || (!two.is_cut && one.calls.iter().any(|it| !two.makes(it)))
        };
        has_more(self, other) || has_more(other, self)
    }
}

impl Statement {
    fn of_each(model: &Model, texts: &[&str]) -> Result<Vec<Self>> {
        let statement = |(position, (text, sentence)): (usize, (&&str, EncodedSentence))| Self {
            is_filler: is_filler(text),
            arguments: None,
            words: words(text),
            facts: Facts::of(text),
            encoded: ResponseSentence { sentence, position },
        };
        Ok(texts.iter().zip(model.encode(texts)?).enumerate().map(statement).collect())
    }

    fn repeats(&self, wanted: &Self) -> bool {
        resemblance(&self.encoded.sentence, &wanted.encoded) >= LEAST_RESEMBLANCE
            && !self.swaps_words_of(wanted)
            && self.has_the_facts_of(wanted)
    }

    /// For whole arguments, whose names and numbers are known to agree.
    fn rewords(&self, wanted: &Self) -> bool {
        self.encoded.sentence.cosine(&wanted.encoded.sentence) >= REWORDED_COSINE
            && !self.swaps_words_of(wanted)
            && self.facts.is_negated == wanted.facts.is_negated
    }

    /// One word is another that is no synonym, or two have changed places.
    fn swaps_words_of(&self, wanted: &Self) -> bool {
        let changed = self.words.iter().zip(&wanted.words).enumerate().filter(|(_, (a, b))| a != b);
        self.words.len() == wanted.words.len()
            && match Vec::from_iter(changed)[..] {
                [_] => self.encoded.sentence.cosine(&wanted.encoded.sentence) < SYNONYM_COSINE,
                [(at, (a, b)), (later, (c, d))] => {
                    (a, b) == (d, c)
                        && later > at + 1
                        && !["and", "or"].contains(&self.words[at + 1].as_str())
                }
                _ => false,
            }
    }

    fn has_the_facts_of(&self, wanted: &Self) -> bool {
        let Facts { values, names, is_negated } = &wanted.facts;
        let terms = &self.encoded.sentence.words.terms;
        let is_code = |word: &&String| {
            word.contains(['@', '/', '_'])
                || (word.starts_with(char::is_alphabetic) && word.contains(char::is_numeric))
        };
        let has =
            |wanted: &Stated| self.facts.values.iter().any(|it| wanted.value.is_same_as(&it.value));
        *is_negated == self.facts.is_negated
            && values.iter().all(has)
            && names.iter().all(|key| terms.iter().any(|it| it.key == *key))
            && wanted.words.iter().filter(is_code).all(|it| self.words.contains(it))
    }
}

/// In lower case, with no punctuation at their edges but a number's minus sign.
fn words(text: &str) -> Vec<String> {
    let word = |piece: &str| {
        let word = piece.trim_matches(|c: char| !c.is_alphanumeric());
        let before = &piece[..piece.find(word).unwrap_or_default()];
        let is_negative = word.starts_with(char::is_numeric) && before.contains(['-', '−']);
        let sign = if is_negative { "-" } else { "" };
        let word = word.strip_suffix(".0").unwrap_or(word).to_lowercase();
        (!word.is_empty()).then(|| format!("{sign}{word}"))
    };
    text.split(|c: char| c.is_whitespace() || c == '"').filter_map(word).collect()
}
