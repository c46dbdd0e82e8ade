//! A sentence's words and runs of letters by hash, for linear classifiers of what sort it is.
//! Trained weights rest on every number here.

pub const GRAMS: usize = 1 << 15;
/// Of a longer sentence, so many characters of each end are read.
const EDGE: usize = 150;

/// Sorted and distinct, each below [`GRAMS`].
pub fn grams(text: &str) -> Vec<usize> {
    let lowered = text.trim().to_lowercase();
    let plain = |it: char| match it {
        '’' => '\'',
        _ if it.is_numeric() => '0',
        _ if it.is_whitespace() => ' ',
        _ => it,
    };
    let mut letters =
        Vec::from_iter(['^'].into_iter().chain(lowered.chars().map(plain)).chain(['$']));
    if letters.len() > 2 * EDGE {
        letters.drain(EDGE..letters.len() - EDGE);
    }
    let words = letters.split(|it| !it.is_alphanumeric()).filter(|it| !it.is_empty());
    let words = Vec::from_iter(words);
    let mut found =
        Vec::from_iter((2..=4).flat_map(|it| letters.windows(it)).map(|it| hash(0, &[it])));
    found.extend((1..=2).flat_map(|it| words.windows(it)).map(|it| hash(1, it)));
    found.extend((1..=words.len().min(3)).map(|it| hash(2, &words[..it])));
    found.sort_unstable();
    found.dedup();
    found
}

/// `weights` has one for each gram, and then a bias.
pub fn logit(grams: &[usize], weights: &[f32]) -> f32 {
    let sum: f32 = grams.iter().map(|&at| weights[at]).sum();
    weights[GRAMS] + sum / (grams.len() as f32).sqrt()
}

/// FNV-1a, which no release of Rust or of a crate can change.
fn hash(kind: u32, pieces: &[&[char]]) -> usize {
    let numbers =
        pieces.iter().flat_map(|it| it.iter().map(|&letter| u32::from(letter)).chain([kind]));
    let hash = numbers.fold(0x811c_9dc5_u32, |hash, it| (hash ^ it).wrapping_mul(0x0100_0193));
    (hash ^ hash >> 15) as usize % GRAMS
}
