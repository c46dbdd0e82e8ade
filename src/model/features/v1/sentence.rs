//! A sentence as the networks read it: its vector and its words.

use std::{collections::HashSet, sync::Arc};

use super::lexicon::{Key, Lexicon, keys};
use crate::model::features::v2::cues::Cues;

/// A word, or two in a row, and how much holding it tells.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub key: Key,
    pub count: f32,
    pub rarity: f32,
    /// In an answer: no earlier sentence holds it.
    pub new: bool,
}

/// Distinct terms, sorted by key.
#[derive(Clone, Debug)]
pub struct Terms {
    pub terms: Arc<[Term]>,
    /// Their total rarity, kept above zero so that it can divide.
    pub mass: f32,
}

impl Terms {
    fn new(mut found: Vec<(Key, f32)>) -> Self {
        found.sort_by_key(|&(key, _)| key);
        let term = |same: &[(Key, f32)]| Term {
            key: same[0].0,
            count: same.len() as f32,
            rarity: same[0].1,
            new: true,
        };
        let terms: Arc<[Term]> = found.chunk_by(|a, b| a.0 == b.0).map(term).collect();
        Self { mass: terms.iter().map(|term| term.rarity).sum::<f32>().max(1e-6), terms }
    }

    /// Visits each term that both hold: this side's, then the other's.
    pub fn shared(&self, other: &Self, mut visit: impl FnMut(&Term, &Term)) {
        let mut mine = 0;
        let mut theirs = 0;
        while let (Some(a), Some(b)) = (self.terms.get(mine), other.terms.get(theirs)) {
            if a.key == b.key {
                visit(a, b);
            }
            mine += usize::from(a.key <= b.key);
            theirs += usize::from(b.key <= a.key);
        }
    }
}

/// Its lists are shared, since every turn of a conversation takes a copy from the cache.
#[derive(Clone, Debug)]
pub struct EncodedSentence {
    pub vector: Arc<[f32]>,
    pub words: Terms,
    pub bigrams: Terms,
    pub length: f32,
    pub question: bool,
    /// For later versions. This one never reads it.
    pub cues: Cues,
}

impl EncodedSentence {
    pub fn new(text: &str, vector: Vec<f32>, lexicon: &Lexicon) -> Self {
        let words: Vec<(Key, f32)> =
            keys(text).into_iter().map(|key| (key, lexicon.rarity(key))).collect();
        let bigram =
            |two: &[(Key, f32)]| (two[0].0.rotate_left(21) ^ two[1].0, (two[0].1 + two[1].1) / 2.0);
        Self {
            vector: vector.into(),
            length: words.len() as f32,
            bigrams: Terms::new(words.windows(2).map(bigram).collect()),
            words: Terms::new(words),
            cues: Cues::new(text),
            question: text.contains(['?', '？', '؟']),
        }
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        dot(&self.vector, &other.vector)
    }
}

/// A response's sentence, which also knows what the response had said before it.
#[derive(Clone, Debug)]
pub struct ResponseSentence {
    pub sentence: EncodedSentence,
    pub position: usize,
}

impl ResponseSentence {
    pub fn sequence(sentences: impl IntoIterator<Item = EncodedSentence>) -> Vec<Self> {
        let mut said = HashSet::new();
        let answer = |(position, mut sentence): (usize, EncodedSentence)| {
            for own in [&mut sentence.words, &mut sentence.bigrams] {
                Arc::make_mut(&mut own.terms)
                    .iter_mut()
                    .for_each(|it| it.new = said.insert(it.key));
            }
            Self { sentence, position }
        };
        sentences.into_iter().enumerate().map(answer).collect()
    }
}

/// A prompt and a response, as the networks read them.
#[derive(Clone)]
pub struct EncodedPair<'a> {
    pub prompt: Vec<&'a EncodedSentence>,
    pub response: Vec<&'a ResponseSentence>,
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate running sums let the compiler use vector instructions.
    let (a_runs, a_rest) = a.as_chunks::<16>();
    let (b_runs, b_rest) = b.as_chunks::<16>();
    let mut sums = [0.0; 16];
    for (a, b) in a_runs.iter().zip(b_runs) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}
