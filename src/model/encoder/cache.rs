//! Recent sentences, as the networks read them.

use std::sync::Arc;

use moka::policy::EvictionPolicy;

use crate::model::EncodedSentence;

/// What an entry costs besides its lists: its key, its links and the allocator's share.
const OVERHEAD_BYTES: usize = 800;

pub type Key = [u8; 32];
pub type Cache = moka::sync::Cache<Key, Arc<Known>>;

pub struct Known {
    pub tokens: usize,
    pub sentence: EncodedSentence,
}

/// The sentence that has been unused for longest makes room.
pub fn holding(most_bytes: usize) -> Cache {
    Cache::builder()
        .max_capacity(most_bytes as u64)
        .weigher(|_, known: &Arc<Known>| (OVERHEAD_BYTES + bytes(&known.sentence)) as u32)
        .eviction_policy(EvictionPolicy::lru())
        .build()
}

fn bytes(EncodedSentence { vector, words, bigrams, cues, .. }: &EncodedSentence) -> usize {
    let texts = cues.values.iter().chain(&*cues.quotes);
    texts.map(|it| size_of::<String>() + it.len()).sum::<usize>()
        + cues.lowered.len()
        + size_of_val(&**vector)
        + size_of_val(&*words.terms)
        + size_of_val(&*bigrams.terms)
        + size_of_val(&*cues.trigrams)
}
