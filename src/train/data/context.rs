//! What a training pair's sentences get from the conversation around them, as they do in /explain.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Result, ensure};

use super::texts::PairTexts;
use crate::{
    chat::Conversation,
    files::sha256,
    model::{EncodedSentence, Placement, Reader, Reuse},
    observer::{Interrupted, Observer},
    text::{Offsets, sentences},
};

/// For each sentence that has text: the prompt's, and the answer's followed by its calls.
#[derive(Clone, Debug, Default)]
pub struct Context {
    prompt: Vec<Placement>,
    response: Vec<(Placement, Option<Arc<[u8]>>)>,
}

/// Keeps what it has read, since a fine-tune prepares its growing corpus several times.
#[derive(Default)]
pub struct Contexts(HashMap<String, Context>);

impl Contexts {
    pub fn attach(
        &mut self,
        pairs: &mut [PairTexts],
        reader: Option<&Reader>,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let total = pairs.len();
        for (done, pair) in pairs.iter_mut().enumerate() {
            ensure!(!observer.wants_stop(), Interrupted);
            if reader.is_some() {
                observer.progress("read", done, total);
            }
            pair.context = self.of(&pair.conversation, reader)?;
            for control in pair.groundings.iter_mut().filter(|it| it.removed.is_empty()) {
                let again = Conversation {
                    answer: Some(control.answer.clone()),
                    ..pair.conversation.clone()
                };
                control.context = self.of(&again, reader)?;
            }
        }
        Ok(())
    }

    fn of(&mut self, conversation: &Conversation, reader: Option<&Reader>) -> Result<Context> {
        if reader.is_none() {
            return Context::new(conversation, None);
        }
        let key = sha256(&serde_json::to_vec(&conversation.to_fields())?);
        if !self.0.contains_key(&key) {
            self.0.insert(key.clone(), Context::new(conversation, reader)?);
        }
        Ok(self.0[&key].clone())
    }
}

impl Context {
    fn new(conversation: &Conversation, reader: Option<&Reader>) -> Result<Self> {
        let turn = conversation.prompt.iter().filter(|it| it.is_assistants()).count();
        let mut placements = Vec::new();
        let mut is_blank = Vec::new();
        let mut prompt = 0;
        for (number, message) in conversation.messages().enumerate() {
            let said = sentences(std::slice::from_ref(message), Offsets::Bytes);
            placements.extend(Placement::of_sentences(&said, message, number));
            is_blank.extend(said.iter().map(|it| it.is_blank()));
            prompt += if number < conversation.prompt.len() { said.len() } else { 0 };
        }
        placements.extend(conversation.answer.iter().flat_map(Placement::of_calls));
        let read = |reader: &Reader| {
            reader.read(
                &reader.transcribe(conversation, turn, &|at| at >= prompt)?,
                Reuse::Nothing,
                &|| true,
            )
        };
        let mut attention = reader.map(read).transpose()?.unwrap_or_default();
        let mut context = Self::default();
        for (at, placement) in placements.into_iter().enumerate() {
            match is_blank.get(at) {
                Some(true) => {}
                _ if at < prompt => context.prompt.push(placement),
                _ => context.response.push((placement, attention.remove(&at))),
            }
        }
        Ok(context)
    }

    pub fn apply<'a>(
        &self,
        prompt: &mut [EncodedSentence],
        response: impl Iterator<Item = &'a mut EncodedSentence>,
    ) {
        prompt
            .iter_mut()
            .zip(&self.prompt)
            .for_each(|(it, placement)| it.cues.placement = placement.clone());
        for (sentence, (placement, attention)) in response.zip(&self.response) {
            sentence.cues.placement = placement.clone();
            sentence.cues.attention = attention.clone();
        }
    }
}
