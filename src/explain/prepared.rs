//! Everything that can be refused is settled here, before any model runs.

use std::{collections::HashSet, ops::Range, sync::Arc};

use super::{
    backlog::Pace,
    limits::Allowance,
    request::{Candidates, Options, Turns},
    support::Judge,
};
use crate::{
    chat::{Conversation, Message},
    model::{Model, Placement, Role, Transcript, Unfinished},
    problem::Problem,
    text::{Offsets, Sentence, action_text, name_text, sentences},
    warning::{Warning, WarningCode},
};

/// A token costs the encoder about as much as this many pairs of sentences cost the interpreter.
const PAIRS_PER_TOKEN: usize = 20;
/// So many sentences are weighed for a shortlist in the time that the interpreter takes for a pair.
const SHORTLISTED_PER_PAIR: usize = 12;
/// The energy model reads the whole prompt, so with it a score counts as this many.
const ENERGY_WEIGHT: usize = 16;
/// Setting up a turn's prompt costs about as much as this many targets.
pub(super) const TARGETS_PER_TURN: usize = 2;
/// Calling the networks for a turn costs about as much as this many tokens.
const TOKENS_PER_TURN: usize = 20;
/// Judging a sentence's support costs about as much as this many tokens.
const TOKENS_PER_CLAIM: usize = 250;
/// A token that a reader reads counts as this many, and a trace's scores as this many too.
const READER_WEIGHT: usize = 3;
/// About what a reply spends on a sentence besides its text and its labels.
const BYTES_PER_SENTENCE: usize = 200;

pub struct Prepared {
    pub(super) model: Arc<Model>,
    /// Of the whole conversation. Each turn's prompt is those before its own.
    pub(super) sentences: Vec<Sentence>,
    /// What the encoder reads: each sentence, each action that is explained, and their tools' names.
    pub(super) texts: Vec<Unfinished>,
    /// The sentences that the model reads as a prompt: not blank, and within its reach.
    pub(super) read: Vec<usize>,
    pub(super) candidates: Vec<usize>,
    pub(super) turns: Vec<Turn>,
    /// For a model with a reader.
    pub(super) transcript: Option<Transcript>,
    /// Of each sentence and action.
    pub(super) placements: Vec<Placement>,
    pub(super) options: Options,
    /// A filter wrote the answer, so nothing is named as its cause.
    pub(super) is_filtered: bool,
    /// With `support`.
    pub(super) judge: Option<Judge>,
    pub(super) warnings: Vec<Warning>,
    /// Roughly how much work it is, in tokens to encode.
    pub cost: usize,
}

/// One message of the assistant's.
#[derive(Default)]
pub(super) struct Turn {
    pub sentences: Range<usize>,
    /// Otherwise it is looked at only to follow a source back.
    pub is_explained: bool,
    /// Numbered within the turn.
    pub targets: Vec<Vec<usize>>,
    pub calls: Vec<ToolCall>,
    /// The documents in its prompt.
    pub documents: HashSet<String>,
    pub warnings: Vec<Warning>,
}

pub(super) struct ToolCall {
    pub tool: Option<String>,
    pub arguments: String,
    /// Its place among what the encoder reads, and that of its name.
    pub text: usize,
    pub name: usize,
}

impl Prepared {
    pub fn new(
        conversation: &Conversation,
        mut options: Options,
        model: Arc<Model>,
        allowance: &mut Allowance,
    ) -> Result<Self, Problem> {
        let is_filtered = conversation.details.filtered && options.turns == Turns::Last;
        options.support &= !is_filtered;
        let limits = allowance.limits;
        if options.turns == Turns::All {
            limits.check_turns(conversation.messages().filter(|it| it.is_assistants()).count())?;
        }
        let (sentences, mut placements, mut turns) = split(conversation, options.offsets);
        let Some((answer, last)) = turns.last_mut() else {
            return Err(Problem::invalid("`response` is missing."));
        };
        let (prompt, response) = sentences.split_at(last.sentences.start);
        limits.check_sentences(prompt.len(), response.len())?;
        if let Some(target) = &options.target {
            last.targets = vec![target.resolve(answer, response, options.offsets)?];
        }
        if let Some(trusted) = &options.guarding {
            let is_trusted =
                |it: &Sentence| it.place.tool.as_ref().is_some_and(|it| trusted.contains(it));
            for (sentence, placement) in prompt.iter().zip(&mut placements) {
                if placement.role == Role::Tool && is_trusted(sentence) {
                    (placement.role, placement.is_document) = (Role::System, false);
                }
            }
        }
        let is_guarding = options.guarding.is_some();
        let is_idle = |at: usize| is_guarding && placements[at].role == Role::Assistant;
        let visible =
            Vec::from_iter((0..prompt.len()).filter(|&at| !prompt[at].is_blank() && !is_idle(at)));
        let candidates = candidates(conversation, prompt, &visible, &options)?;
        let reach = model.reach();
        let mut actions = Vec::new();
        let mut names = Vec::new();
        let last = turns.len() - 1;
        let first = match options.turns {
            Turns::All => 0,
            Turns::Last if is_guarding => last,
            Turns::Last => last - calls_of_the_reply(conversation),
        };
        let calls: usize = turns[first..].iter().map(|(message, _)| message.calls().count()).sum();
        for (number, (message, turn)) in turns.iter_mut().enumerate().skip(first) {
            limits.check_sentences(0, turn.sentences.len().max(message.calls().count()))?;
            turn.is_explained = true;
            let prompt = before(&visible, turn.sentences.start).len();
            turn.warnings.extend(truncations(reach, prompt, turn.sentences.len()));
            let earlier = conversation.messages().take_while(|it| !std::ptr::eq(*it, *message));
            turn.documents = documents(earlier);
            let is_asked_about = options.turns == Turns::All || (number == last && !is_guarding);
            if options.target.is_none() && is_asked_about {
                turn.targets = (0..turn.sentences.len()).map(|at| vec![at]).collect();
            }
            placements.extend(Placement::of_calls(message));
            for (call, part) in message.calls() {
                turn.calls.push(ToolCall {
                    tool: call.tool.clone(),
                    arguments: part.text.clone(),
                    text: sentences.len() + actions.len(),
                    name: sentences.len() + calls + names.len(),
                });
                actions.push(action_text(call, &part.text));
                names.push(name_text(call));
            }
        }
        let mut prepared = Self {
            model,
            sentences,
            texts: Vec::new(),
            transcript: None,
            placements,
            read: visible.into_iter().take(reach).collect(),
            candidates,
            turns: turns.into_iter().map(|(_, turn)| turn).collect(),
            options,
            is_filtered,
            judge: None,
            warnings: conversation.details.warnings(),
            cost: 0,
        };
        prepared.count_scores(allowance)?;
        prepared.begin_encoding([actions, names].concat(), allowance)?;
        prepared.transcribe(conversation, first, allowance)?;
        if prepared.options.support {
            prepared.judge = Some(Judge::new(prepared.model.clone()).map_err(Problem::internal)?);
        }
        Ok(prepared)
    }

    fn transcribe(
        &mut self,
        conversation: &Conversation,
        first: usize,
        allowance: &mut Allowance,
    ) -> Result<(), Problem> {
        let Some(reader) = self.model.reader.as_ref().filter(|_| self.options.guarding.is_none())
        else {
            return Ok(());
        };
        let is_wanted = |at: usize| match (self.turns.last(), &self.options.target) {
            (Some(last), Some(_)) if at >= last.sentences.start => {
                last.targets[0].contains(&(at - last.sentences.start))
            }
            _ => true,
        };
        let transcript =
            reader.transcribe(conversation, first, &is_wanted).map_err(Problem::internal)?;
        allowance.spend(transcript.cost() * READER_WEIGHT, 0)?;
        self.cost += transcript.cost() * READER_WEIGHT;
        self.transcript = Some(transcript);
        Ok(())
    }

    fn count_scores(&mut self, allowance: &mut Allowance) -> Result<(), Problem> {
        let mut scores = 0;
        let mut bytes = 0;
        let mut pairs = 0;
        for turn in self.turns.iter().filter(|turn| turn.is_explained) {
            let prompt = &self.sentences[..turn.sentences.start];
            // Each sentence of a target is scored.
            let members = turn.targets.iter().map(Vec::len).sum::<usize>() + turn.calls.len();
            scores += prompt.len() * members;
            let read = before(&self.read, prompt.len()).len();
            let scored = if self.options.energy { read } else { self.model.sentences_read(read) };
            pairs += (scored + read / SHORTLISTED_PER_PAIR) * (members + TARGETS_PER_TURN);
            self.cost += TOKENS_PER_TURN;
            self.cost += if self.options.support { members * TOKENS_PER_CLAIM } else { 0 };
            if self.options.repeats_prompts {
                bytes += prompt.iter().map(bytes_in_a_reply).sum::<usize>();
            }
        }
        if self.options.energy {
            scores *= ENERGY_WEIGHT;
        }
        self.cost += pairs * if self.options.energy { 8 } else { 1 } / PAIRS_PER_TOKEN;
        match self.options.turns {
            Turns::Last => allowance.spend(0, scores),
            Turns::All => allowance.limits.check_trace(
                scores * if self.model.reader.is_some() { READER_WEIGHT } else { 1 },
                bytes,
            ),
        }
    }

    /// All tokens are counted first, so that too many are refused at little cost.
    fn begin_encoding(
        &mut self,
        actions: Vec<String>,
        allowance: &mut Allowance,
    ) -> Result<(), Problem> {
        let mut is_needed = vec![false; self.sentences.len()];
        let explained =
            self.turns.iter().filter(|it| it.is_explained && self.options.guarding.is_none());
        let explained = explained.flat_map(|it| it.sentences.clone());
        self.read.iter().copied().chain(explained).for_each(|at| is_needed[at] = true);
        let sentences = self.sentences.iter().zip(is_needed);
        let sentences = sentences.map(|(it, is_needed)| is_needed.then(|| it.as_read()));
        let mut all = Vec::new();
        for text in sentences.chain(actions.into_iter().map(|it| Some(it.into()))) {
            let counted = text.map(|it| self.model.count(&it, allowance.tokens_left()));
            let counted = counted.transpose().map_err(Problem::internal)?;
            allowance.spend(counted.as_ref().map_or(0, |it| it.tokens()), 0)?;
            all.push(counted);
        }
        let model = &self.model;
        let begun =
            |it: Option<_>| it.map_or_else(|| Unfinished::unread(model), |it| model.begin(it));
        self.texts = all.into_iter().map(begun).collect();
        self.cost += self.texts.iter().map(|it| model.cost(it)).sum::<usize>();
        Ok(())
    }

    /// From reading the request, in place of those that its conversation gives. They go with its last turn.
    pub fn with_warnings(self, warnings: Vec<Warning>) -> Self {
        Self { warnings, ..self }
    }

    /// Whether its answer calls a tool.
    pub fn has_calls(&self) -> bool {
        self.turns.last().is_some_and(|it| !it.calls.is_empty())
    }

    pub(super) fn pace(&self) -> Pace {
        if self.transcript.is_some() { Pace::Reader } else { Pace::Encoder }
    }
}

/// How many turns before the answer belong to the same reply, since the provider ran their calls.
fn calls_of_the_reply(conversation: &Conversation) -> usize {
    let said = conversation.prompt.iter().rev().filter(|it| it.definition.is_none());
    let within = said.take_while(|it| it.is_tool_result() || it.provider_ran);
    within.filter(|it| it.is_assistants()).count()
}

fn bytes_in_a_reply(sentence: &Sentence) -> usize {
    let labels = [&sentence.place.tool, &sentence.place.document, &sentence.place.role];
    let labels = labels.into_iter().flatten().map(String::len).sum::<usize>();
    sentence.text.len() + labels + BYTES_PER_SENTENCE
}

/// Those of some ascending indices that are below `end`.
pub(super) fn before(indices: &[usize], end: usize) -> &[usize] {
    &indices[..indices.partition_point(|&at| at < end)]
}

fn split(
    conversation: &Conversation,
    offsets: Offsets,
) -> (Vec<Sentence>, Vec<Placement>, Vec<(&Message, Turn)>) {
    let mut placements = Vec::new();
    let mut all = Vec::new();
    let mut turns = Vec::new();
    for (number, message) in conversation.messages().enumerate() {
        let start = all.len();
        all.extend(sentences(std::slice::from_ref(message), offsets));
        placements.extend(Placement::of_sentences(&all[start..], message, number));
        if message.is_assistants() {
            turns.push((message, Turn { sentences: start..all.len(), ..Turn::default() }));
        }
    }
    (all, placements, turns)
}

fn documents<'a>(messages: impl Iterator<Item = &'a Message>) -> HashSet<String> {
    messages.flat_map(|it| &it.parts).filter_map(|part| part.place.document.clone()).collect()
}

fn candidates(
    conversation: &Conversation,
    prompt: &[Sentence],
    visible: &[usize],
    options: &Options,
) -> Result<Vec<usize>, Problem> {
    let mut candidates = match &options.candidates {
        Some(candidates) => {
            candidates.check_documents(&documents(conversation.prompt.iter()))?;
            candidates.resolve(prompt)?
        }
        None => visible.to_vec(),
    };
    candidates.retain(|at| visible.binary_search(at).is_ok());
    let found_nothing = options.candidates.as_ref().is_some_and(Candidates::is_no_document);
    if candidates.is_empty() && !found_nothing {
        return Err(Problem::invalid(
            "`candidates` matches no prompt sentence that has text. Widen it.",
        ));
    }
    Ok(candidates)
}

fn truncations(reach: usize, prompt: usize, response: usize) -> impl Iterator<Item = Warning> {
    let prompt = (prompt > reach).then(|| {
        let message =
            format!("This model reads only the first {reach} of the prompt's {prompt} sentences.");
        Warning::new(WarningCode::PromptTruncated, message)
    });
    let response = (response > reach).then(|| {
        let message = format!(
            "This model reads the response's {response} sentences {reach} at a time. A target is \
             explained only by its sentences in the same {reach} as its first."
        );
        Warning::new(WarningCode::ResponseTruncated, message)
    });
    prompt.into_iter().chain(response)
}
