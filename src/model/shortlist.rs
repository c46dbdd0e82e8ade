//! Of a long prompt, the networks read only the sentences that could well matter to a target.
//!
//! Each way of mattering has places of its own, so other text, however long, cannot push a sentence
//! out: only many sentences that are closer to the target in every way can.

use super::{EncodedSentence, Role};

/// A prompt of up to so many sentences is read whole. A shortlist is seldom as long.
pub const LONGEST: usize = 512;
const BY_EACH_SIGN: usize = 40;
/// So many of the best bring their neighbours, since an order and its values may be sentences apart.
const WITH_NEIGHBOURS: usize = 8;
const NEIGHBOURS: usize = 2;
/// A rule or a request may have nothing in common with its effect.
const RULES: usize = 96;
const OF_THE_USER: usize = 32;
const AT_EACH_END: usize = 12;

pub type Sign<'a> = &'a dyn Fn(&EncodedSentence) -> f32;

/// Places in the prompt, in ascending order. The best by each sign are taken from each of the
/// `groups`, which are places too.
pub fn choose(prompt: &[&EncodedSentence], groups: &[&[usize]], signs: &[Sign]) -> Vec<usize> {
    let having = |role: Role| {
        let has = move |at: &usize| {
            let placement = &prompt[*at].cues.placement;
            placement.role == role && !placement.is_document
        };
        (0..prompt.len()).filter(has)
    };
    let mut is_chosen = vec![false; prompt.len()];
    let mut add =
        |places: &mut dyn Iterator<Item = usize>| places.for_each(|at| is_chosen[at] = true);
    for (number, sign) in signs.iter().enumerate() {
        let scores = Vec::from_iter(prompt.iter().map(|it| sign(it)));
        for group in groups {
            let best = best(group.iter().copied(), &scores, BY_EACH_SIGN);
            for at in best.iter().take(WITH_NEIGHBOURS / signs.len() + 1) {
                add(&mut (at.saturating_sub(NEIGHBOURS)..prompt.len().min(at + NEIGHBOURS + 1)));
            }
            add(&mut best.into_iter());
        }
        if number == 0 {
            let lifted = Vec::from_iter(scores.iter().map(|it| it + 2.0));
            add(&mut best(having(Role::System), &lifted, RULES).into_iter());
        }
    }
    add(&mut having(Role::User)
        .rev()
        .take(OF_THE_USER)
        .chain(having(Role::User).take(AT_EACH_END)));
    add(&mut (0..prompt.len()).rev().take(AT_EACH_END));
    (0..prompt.len()).filter(|&at| is_chosen[at]).collect()
}

/// Those with a score above 0, best first. Of equals, those nearer to an end of the prompt.
fn best(places: impl Iterator<Item = usize>, scores: &[f32], count: usize) -> Vec<usize> {
    let mut places = Vec::from_iter(places.filter(|&at| scores[at] > 0.0));
    let from_an_end = |at: usize| at.min(scores.len() - 1 - at);
    let order = |a: &usize, b: &usize| {
        scores[*b].total_cmp(&scores[*a]).then(from_an_end(*a).cmp(&from_an_end(*b))).then(b.cmp(a))
    };
    if places.len() > count {
        places.select_nth_unstable_by(count, order);
        places.truncate(count);
    }
    places.sort_unstable_by(order);
    places
}

/// The share of the words of `wanted`, by their rarity, that a sentence holds.
pub fn holds_words(wanted: &EncodedSentence, holder: &EncodedSentence) -> f32 {
    let mut found = 0.0;
    wanted.words.shared(&holder.words, |term, _| found += term.rarity);
    found / wanted.words.mass
}
