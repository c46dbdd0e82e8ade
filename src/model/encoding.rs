//! From texts to what the networks read of them. A text that came lately is not worked on again.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::{
    EncodedSentence, Model, Tokens,
    encoder::cache::{Key, Known},
    torch::cores::Cores,
};
use crate::metrics::METRICS;

/// A text whose tokens have been counted.
pub struct Counted(State);

enum State {
    Known(Arc<Known>),
    New { key: Key, tokens: Tokens, text: String },
}

/// A sentence that lacks at most its vector.
pub struct Unfinished {
    pub sentence: EncodedSentence,
    lacking: Option<(Key, Tokens)>,
}

impl Counted {
    pub fn tokens(&self) -> usize {
        match &self.0 {
            State::Known(known) => known.tokens,
            State::New { tokens, .. } => tokens.len(),
        }
    }
}

impl Unfinished {
    /// Stands for a sentence that nothing reads.
    pub fn unread(model: &Model) -> Self {
        Self { sentence: EncodedSentence::new("", Vec::new(), &model.lexicon), lacking: None }
    }
}

impl Model {
    /// Gives up soon after `enough` tokens. Such a result is only good for refusing the text.
    pub fn count(&self, text: &str, enough: usize) -> Result<Counted> {
        let key = Sha256::new().chain_update(self.lexicon_digest).chain_update(text);
        let key = key.finalize().into();
        Ok(Counted(match self.encoder.cache.get(&key) {
            Some(known) => State::Known(known),
            None => {
                State::New { key, tokens: self.encoder.tokenize(text, enough)?, text: text.into() }
            }
        }))
    }

    /// All the work that needs no encoder.
    pub fn begin(&self, counted: Counted) -> Unfinished {
        match counted.0 {
            State::Known(known) => Unfinished { sentence: known.sentence.clone(), lacking: None },
            State::New { key, tokens, text } => Unfinished {
                sentence: EncodedSentence::new(&text, Vec::new(), &self.lexicon),
                lacking: Some((key, tokens)),
            },
        }
    }

    /// How many tokens have yet to go through the encoder.
    pub fn cost(&self, unfinished: &Unfinished) -> usize {
        unfinished.lacking.as_ref().map_or(0, |(_, tokens)| self.encoder.cost(tokens))
    }

    /// Embeds each distinct text once. `wanted` is asked between batches, and ends the work with an error.
    pub fn finish(
        &self,
        all: Vec<&mut Unfinished>,
        cores: Option<&Cores>,
        wanted: &(dyn Fn() -> bool + Sync),
    ) -> Result<()> {
        let cache = &self.encoder.cache;
        let read = all.iter().filter(|it| it.lacking.is_some() || !it.sentence.vector.is_empty());
        let read = read.count();
        let mut vectors = HashMap::new();
        let mut missing = Vec::new();
        for (key, tokens, sentence) in
            all.iter().filter_map(|it| it.lacking.as_ref().map(|own| (own.0, &own.1, &it.sentence)))
        {
            // Another request may have brought it meanwhile.
            vectors.entry(key).or_insert_with(|| match cache.get(&key) {
                Some(known) => known.sentence.vector.clone(),
                None => {
                    missing.push((key, tokens.as_slice(), sentence));
                    Arc::default()
                }
            });
        }
        for (outcome, count) in [("miss", missing.len()), ("hit", read - missing.len())] {
            METRICS.sentence_cache.with_label_values(&[outcome]).inc_by(count as u64);
        }
        // In parts, so that a retry of a request that ran out of time goes on from there.
        missing.sort_by_key(|(_, tokens, _)| tokens.len());
        for part in missing.chunks(self.encoder.batch_tokens()) {
            let tokens = Vec::from_iter(part.iter().map(|(_, tokens, _)| *tokens));
            let embedded = self.encoder.embed_on(cores, &tokens, wanted)?;
            for (&(key, tokens, sentence), vector) in part.iter().zip(embedded) {
                let vector = Arc::<[f32]>::from(vector);
                let sentence = EncodedSentence { vector: vector.clone(), ..sentence.clone() };
                cache.insert(key, Arc::new(Known { tokens: tokens.len(), sentence }));
                vectors.insert(key, vector);
            }
        }
        for unfinished in all {
            if let Some((key, _)) = unfinished.lacking.take() {
                unfinished.sentence.vector.clone_from(&vectors[&key]);
            }
        }
        Ok(())
    }

    pub fn encode(&self, texts: &[&str]) -> Result<Vec<EncodedSentence>> {
        let begun = texts.iter().map(|text| Ok(self.begin(self.count(text, usize::MAX)?)));
        let mut all = begun.collect::<Result<Vec<_>>>()?;
        self.finish(all.iter_mut().collect(), None, &|| true)?;
        Ok(all.into_iter().map(|it| it.sentence).collect())
    }
}
