//! Cuts a unit that is too long to be read as one thought, such as a block of code or a run-on line.
//! In text that anyone may have written, an order could otherwise hide within it.

use std::ops::Range;

use super::{Units, pieces};

/// In bytes. Of a longer unit, no piece is above the second.
const LONGEST_UNIT: usize = 600;
const LONGEST_PIECE: usize = 200;
/// Where to cut, best first.
const EDGES: [&[char]; 3] = [&['\n'], &['.', ';', ':', ',', '。', '，'], &[' ']];

/// The pieces of one unit of `text`. They keep the promises of [`sentences`](super::sentences).
pub fn split(text: &str, unit: Range<usize>) -> Vec<Range<usize>> {
    let whole = &text[unit.clone()];
    if whole.len() <= LONGEST_UNIT {
        return vec![unit];
    }
    let mut cuts = Vec::new();
    let mut start = 0;
    while whole.len() - start > LONGEST_PIECE {
        let room = &whole[start..whole.floor_char_boundary(start + LONGEST_PIECE)];
        start += EDGES.iter().find_map(|edges| last_edge(room, edges)).unwrap_or(room.len());
        cuts.push(start);
    }
    let mut units = Units { text, ranges: Vec::new(), open: false };
    pieces(unit, cuts).for_each(|piece| units.push(piece));
    units.ranges
}

/// The end of the last of these that is past the first quarter, and not within a number or an address.
fn last_edge(text: &str, edges: &[char]) -> Option<usize> {
    let ends = text.rmatch_indices(edges).map(|(at, edge)| (at + edge.len(), edge));
    let mut ends = ends.take_while(|(end, _)| *end > text.len() / 4);
    let is_apart = |end: usize, edge: &str| {
        !edge.starts_with(|it: char| it.is_ascii_punctuation()) || text[end..].starts_with(' ')
    };
    ends.find(|(end, edge)| is_apart(*end, edge)).map(|(end, _)| end)
}
