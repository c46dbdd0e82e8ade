//! Splits text into the units that attribution works on.
//!
//! Layout comes first: [`blocks`] cuts the text into blocks that stay whole (code, maths, table
//! rows, headings) and blocks of prose. [`prose`] then finds the sentences of each prose block
//! with `sentencex`. Every look-ahead is bounded, so time is linear in the input.

mod blocks;
mod chars;
mod html;
mod inline_list;
mod json;
mod lengths;
mod line;
mod lumps;
mod prose;
mod python;
mod spans;
mod stop;
mod wrap;
mod yaml;

#[cfg(test)]
mod tests;

use std::ops::Range;

use blocks::Block;
pub use chars::is_visible;

/// It rises whenever a text would split differently, and is recorded in manifests.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Splitter {
    /// Kept to read the sentence numbers that were stored before spans were.
    V1 = 1,
    /// Kept to read the corrections and verifications of the records that it split.
    V2 = 2,
    V3 = 3,
}

/// The sentences of `text`, as byte ranges.
///
/// The ranges are ordered, disjoint, on character boundaries and trimmed of white space. Each
/// holds something visible, and together they hold everything visible.
pub fn sentences(text: &str) -> Vec<Range<usize>> {
    Splitter::NEWEST.prose(text)
}

impl Splitter {
    pub const NEWEST: Self = Self::V3;

    /// See [`sentences`].
    pub fn prose(self, text: &str) -> Vec<Range<usize>> {
        let is_listing = self >= Self::V3 && line::is_listing(text);
        let is_html = self >= Self::V2 && !is_listing && html::has_blocks(text);
        let mut units = Units { text, ranges: Vec::new(), open: false };
        for block in blocks::blocks(text, self) {
            let range = match block {
                Block::Whole(range) => {
                    units.push(range);
                    continue;
                }
                Block::Prose(range) => range,
            };
            let breaks = if is_html { html::breaks(&text[range.clone()]) } else { Vec::new() };
            for element in pieces(range, breaks) {
                let cuts = prose::cuts(&text[element.clone()], self);
                pieces(element, cuts).for_each(|sentence| units.push(sentence));
            }
        }
        if is_html { html::with_markup_joined(text, units.ranges, self) } else { units.ranges }
    }

    /// By field, for JSON, Python's repr and YAML. Anything else is split as prose.
    pub fn data(self, text: &str) -> Vec<Range<usize>> {
        let others = || python::fields(text, self).or_else(|| yaml::fields(text));
        (json::fields(text, self).or_else(|| (self >= Self::V2).then(others)?))
            .unwrap_or_else(|| self.prose(text))
    }

    /// As [`Self::data`], but prose within a record stands apart.
    pub fn result(self, text: &str) -> Vec<Range<usize>> {
        if self < Self::V3 {
            return self.data(text);
        }
        let units = json::quoted_fields(text, self).unwrap_or_else(|| self.data(text));
        let units = units.into_iter().flat_map(|unit| lumps::split(text, unit));
        units.flat_map(|unit| lengths::split(text, unit)).collect()
    }

    /// As [`Self::prose`], but with no very long unit.
    pub fn definition(self, text: &str) -> Vec<Range<usize>> {
        let units = self.prose(text);
        if self < Self::V3 {
            return units;
        }
        units.into_iter().flat_map(|unit| lengths::split(text, unit)).collect()
    }
}

/// `range`, cut at ascending offsets within it.
fn pieces(range: Range<usize>, cuts: Vec<usize>) -> impl Iterator<Item = Range<usize>> {
    let ends = cuts.into_iter().map(move |cut| range.start + cut).chain([range.end]);
    ends.scan(range.start, |start, end| Some(std::mem::replace(start, end)..end))
}

/// Collects units. A piece without a word cannot be a cause or an effect by itself, so it joins
/// the unit before it, or the one after if it is first. A list number alone joins the one after.
struct Units<'a> {
    text: &'a str,
    ranges: Vec<Range<usize>>,
    /// Whether the last unit is waiting for its words.
    open: bool,
}

impl Units<'_> {
    fn push(&mut self, range: Range<usize>) {
        let range = chars::trim(self.text, range);
        let piece = &self.text[range.clone()];
        if !is_visible(piece) {
            return;
        }
        let has_word = chars::has_word(piece);
        match self.ranges.last_mut() {
            Some(last) if self.open || !has_word => {
                last.end = range.end;
                self.open &= !has_word;
            }
            _ => {
                self.ranges.push(range);
                self.open = !has_word || line::is_list_number(piece);
            }
        }
    }
}
