//! Reads the sentences that are not English with a multilingual encoder, into the main one's space.
//!
//! It is loaded on first use. Now and then an English sentence of rare words goes to it too.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result};
use tch::{Device, Tensor};
use tokenizers::Tokenizer;

use super::{
    embed::{Encoder, Tuning, normalise},
    hub::EncoderSource,
};
use crate::model::torch::tensors;

/// A linear map between the two encoders, from models/bridge.py. Bundles rest on it, so it is frozen.
pub const BRIDGE: &[u8] = include_bytes!("../../../models/bridge.safetensors");
/// Of a longer sentence, the start decides.
const JUDGED_BYTES: usize = 600;
/// The English vocabulary lists words by frequency. Its hundred commonest have ids below this.
const COMMON_IDS: u32 = 2100;

pub fn source() -> EncoderSource {
    EncoderSource::new(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        128,
        [
            "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e",
            "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
            "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        ],
    )
}

pub struct OtherLanguages {
    source: EncoderSource,
    folder: Option<PathBuf>,
    device: Device,
    tuning: Tuning,
    loaded: Mutex<Option<Arc<Encoder>>>,
}

impl OtherLanguages {
    /// Fails if its files cannot be had, which is better known now than at some later request.
    pub fn new(
        main: &EncoderSource,
        folder: Option<PathBuf>,
        device: Device,
        tuning: Tuning,
    ) -> Result<Self> {
        let source = EncoderSource { eight_bits: main.eight_bits, ..source() };
        source.fetch(folder.as_deref())?;
        Ok(Self { source, folder, device, tuning, loaded: Mutex::default() })
    }

    pub fn encoder(&self) -> Result<Arc<Encoder>> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(encoder) = &*loaded {
            return Ok(encoder.clone());
        }
        let encoder = Encoder::load(
            &self.source,
            self.source.graph(),
            None,
            self.folder.as_deref(),
            self.device,
            self.tuning,
        )?;
        Ok(loaded.insert(Arc::new(encoder)).clone())
    }

    pub fn embed(&self, sentences: &[&[u32]], wanted: &dyn Fn() -> bool) -> Result<Vec<Vec<f32>>> {
        if sentences.is_empty() {
            return Ok(Vec::new());
        }
        let vectors = self.encoder()?.embed_while(sentences, wanted)?;
        let bridge = tensors::from_bytes(BRIDGE)?;
        let weight = bridge.get("weight").context("the bridge has no weight")?;
        let mapped = Tensor::from_slice2(&vectors).f_linear(weight, bridge.get("bias"))?;
        let mut vectors = tensors::rows(&mapped)?;
        vectors.iter_mut().for_each(|vector| normalise(vector));
        Ok(vectors)
    }
}

/// By its script, or by how many of its words an English vocabulary lacks. Names and ids, which no
/// vocabulary has, do not count.
pub fn is_foreign(text: &str, english: &Tokenizer) -> bool {
    let text = &text[..text.floor_char_boundary(JUDGED_BYTES)];
    let letters = text.chars().filter(|it| it.is_alphabetic());
    if 4 * letters.clone().filter(|it| *it > '\u{24f}').count() > letters.count() {
        return true;
    }
    let words =
        text.split_whitespace().map(|word| word.trim_matches(|it: char| !it.is_alphanumeric()));
    let plain =
        words.clone().filter(|word| !word.is_empty() && word.chars().all(char::is_lowercase));
    let unknown = plain.clone().filter(|word| english.token_to_id(word).is_none()).count();
    let plain = plain.count();
    if unknown >= 2 && 10 * unknown >= 3 * plain {
        return true;
    }
    // A short sentence may have a single unknown word, above all where nouns are capitalised.
    let is_accented = text.chars().any(|it| it.is_alphabetic() && !it.is_ascii());
    let is_sentence = plain >= 3 && text.ends_with(['.', '!', '?']);
    let has_common_word = words
        .filter(|word| word.chars().all(char::is_alphabetic))
        .filter_map(|word| english.token_to_id(&word.to_lowercase()))
        .any(|id| id < COMMON_IDS);
    unknown >= 1 && !has_common_word && (is_accented || is_sentence)
}
