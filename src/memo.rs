//! Remembers what was worked out from a text, since a conversation brings its earlier ones again
//! with every turn. It holds their hashes, and no text.

use std::{ops::Range, sync::LazyLock};

use moka::{policy::EvictionPolicy, sync::Cache};
use sha2::{Digest, Sha256};

const MOST_BYTES: u64 = 32 << 20;
/// What an entry costs besides its ranges.
const OVERHEAD_BYTES: usize = 320;
/// A shorter text is as quickly read again.
const SHORTEST: usize = 200;

type Ranges = Vec<Range<usize>>;

static KNOWN: LazyLock<Cache<[u8; 32], Ranges>> = LazyLock::new(|| {
    Cache::builder()
        .max_capacity(MOST_BYTES)
        .weigher(|_, it: &Ranges| (OVERHEAD_BYTES + size_of_val(it.as_slice())) as u32)
        .eviction_policy(EvictionPolicy::lru())
        .build()
});

/// `purpose` tells one way to `find` them from another.
pub fn ranges(purpose: &str, text: &str, find: impl FnOnce(&str) -> Ranges) -> Ranges {
    if text.len() < SHORTEST {
        return find(text);
    }
    let key = Sha256::new().chain_update(purpose).chain_update([0]).chain_update(text).finalize();
    KNOWN.get_with(key.into(), || find(text))
}
