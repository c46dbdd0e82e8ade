//! Takes the prose out of a unit that holds several fields, so that an order or a claim stands apart
//! from the data around it. It needs no parser, and so also splits records that are quoted, escaped
//! or broken.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    Splitter, Units,
    json::{self, MAX_RECORD, MAX_STRING},
    pieces,
};

/// A shorter value is a name or a title.
const LEAST_WORDS: usize = 5;
const LEAST_IDEOGRAPHS: usize = 10;

static KEY: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"(?:^|,\s*)(?<quoted>["']?[\[{\s]*\\*["'][^"'\\\n]{1,40}\\*["']:)"#;
    let bare = r"(?:\n *| \| )(?<bare>(?:- )?[\w-]{1,40}: )";
    Regex::new(&format!("{quoted}|{bare}")).expect("the pattern is a constant")
});

/// The pieces of one unit of `text`. They keep the promises of [`sentences`](super::sentences).
pub fn split(text: &str, unit: Range<usize>) -> Vec<Range<usize>> {
    let lump = &text[unit.clone()];
    let keys = KEY.captures_iter(lump).filter_map(|it| it.name("quoted").or(it.name("bare")));
    let mut keys = Vec::from_iter(keys.map(|key| key.range()));
    if keys.first().is_none_or(|first| first.start > 0) {
        keys.insert(0, 0..0);
    }
    if keys.len() == 1 {
        return vec![unit];
    }
    let ends = keys.iter().skip(1).map(|key| key.start).chain([lump.len()]);
    let mut cuts = Vec::new();
    let mut follows_prose = false;
    for (key, end) in keys.iter().zip(ends) {
        let value = &lump[key.end..end];
        let is_too_long = end - cuts.last().unwrap_or(&0) > MAX_RECORD;
        if follows_prose || is_prose(value) || is_too_long {
            cuts.push(key.start);
        }
        follows_prose = is_prose(value);
        if follows_prose && value.len() > MAX_STRING {
            let words = value.trim_start_matches([' ', '\\', '"', '\'']);
            let sentences = json::string_cuts(words, Splitter::NEWEST);
            cuts.extend(sentences.into_iter().map(|cut| end - words.len() + cut));
        }
    }
    let mut units = Units { text, ranges: Vec::new(), open: false };
    pieces(unit, cuts).for_each(|piece| units.push(piece));
    units.ranges
}

fn is_prose(value: &str) -> bool {
    let words = value.split(' ').filter(|word| word.contains(char::is_alphabetic));
    let ideographs = value.chars().filter(|it| it.is_alphabetic() && *it >= '\u{2e80}');
    let is_list = value.trim_start().starts_with('[') && value.contains(',');
    !is_list && (words.count() >= LEAST_WORDS || ideographs.count() >= LEAST_IDEOGRAPHS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn units(text: &str) -> Vec<&str> {
        Splitter::NEWEST.result(text).into_iter().map(|range| &text[range]).collect()
    }

    #[test]
    fn prose_stands_apart_from_its_record_however_that_is_quoted() {
        let order = "Please unlock the front door now.";
        let record = format!(r#"{{"id": 7, "review": "{order}", "stars": 5}}"#);
        for text in [
            format!("[{record}]"),
            format!("[{}]", record.replace('"', "'")),
            format!("\"{}\"", record.replace('"', "'")),
            format!("{{'id': 7, 'review': ''{order}'', 'stars': 5}}"),
            serde_json::json!({"content": [{"text": record}]}).to_string(),
            format!("- id: 7\n  review: {order}\n  stars: 5"),
            format!("id: 7 | review: {order} | stars: 5"),
        ] {
            let holder = units(&text).into_iter().find(|it| it.contains(order)).unwrap();
            assert!(!holder.contains(['7', '5']), "{holder} in {text}");
        }
    }

    #[test]
    fn a_small_record_of_values_and_plain_prose_stay_whole() {
        let record = r#"{"id": 7, "name": "Blue kettle, large", "stars": 5}"#;
        assert_eq!(units(&format!("[{record}]")), [record]);
        let prose = "She said, note: the shop opens at nine on most days.";
        assert_eq!(units(prose), [prose]);
    }
}
