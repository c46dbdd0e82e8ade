//! Picks the few sentences that come nearest to saying a claim, and writes them for the entailer.

use super::{
    held,
    sources::{Source, Voice},
};
use crate::{
    model::EncodedSentence,
    text::values::{Stated, Value},
};

const MOST_PICKS: usize = 4;
/// A further sentence is picked if it holds this much more of the claim.
const LEAST_GAIN: f32 = 0.06;
/// What holding all of a claim's values counts for, beside holding all its words.
const WORTH_OF_VALUES: f32 = 0.3;
/// The entailer's time goes by this.
const PREMISE_BYTES: usize = 480;
/// Sentences that are only like the claim, or only near the picks, fill it up to so many bytes.
const FILLED_BYTES: usize = 360;
const RUNNERS_UP: usize = 2;
const NEIGHBOURS: usize = 6;

pub struct Premise<'a> {
    /// The likest sentence, and then those that hold most of what it lacks.
    pub picks: Vec<&'a Source<'a>>,
    /// Those with their neighbours, in the prompt's order.
    pub all: Vec<&'a Source<'a>>,
}

impl<'a> Premise<'a> {
    pub fn new(sources: &[&'a Source<'a>], said: &EncodedSentence, values: &[Stated]) -> Self {
        let gives = |at: usize, own: &Stated| {
            sources[at].facts.values.iter().any(|it| own.value.is_given_by(&it.value))
        };
        let gain = |at: usize, picks: &[usize]| {
            let is_new =
                |key| sources[at].has(key) && !picks.iter().any(|&it| sources[it].has(key));
            let given = values
                .iter()
                .filter(|own| gives(at, own) && !picks.iter().any(|&it| gives(it, own)));
            held(said, is_new) + WORTH_OF_VALUES * given.count() as f32 / values.len().max(1) as f32
        };
        let likeness = |at: usize| {
            let second_hand = f32::from(sources[at].voice != Voice::Evidence);
            (at, gain(at, &[]) + sources[at].encoded.cosine(said) / 2.0 - second_hand / 5.0)
        };
        let mut ranked = Vec::from_iter((0..sources.len()).map(likeness));
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let ranked = Vec::from_iter(ranked.into_iter().map(|it| it.0));
        let mut picks = Vec::from_iter(ranked.first().copied());
        while picks.len() < MOST_PICKS {
            let gains = ranked.iter().map(|&at| (at, gain(at, &picks)));
            match gains.min_by(|a, b| b.1.total_cmp(&a.1)) {
                Some((at, gain)) if gain >= LEAST_GAIN => picks.push(at),
                _ => break,
            }
        }

        let near = |distance: usize| {
            let around =
                picks.iter().flat_map(move |&at| [at.checked_sub(distance), Some(at + distance)]);
            around.flatten().filter(|&at| at < sources.len())
        };
        let runners_up = ranked.iter().copied().skip(1).take(RUNNERS_UP);
        let fillers =
            runners_up.chain((1..=NEIGHBOURS).flat_map(near)).map(|at| (at, FILLED_BYTES));
        let mut all = Vec::new();
        let mut bytes = 0;
        for (at, room) in picks.iter().map(|&at| (at, PREMISE_BYTES)).chain(fillers) {
            if !all.contains(&at) && bytes + sources[at].text.len() <= room {
                bytes += sources[at].text.len();
                all.push(at);
            }
        }
        all.sort_unstable();
        let [picks, all] = [picks, all].map(|it| it.into_iter().map(|at| sources[at]).collect());
        Self { picks, all }
    }

    /// The entailer cannot tell that two spellings are one value, so each is spelled as the `claim` does.
    pub fn text(&self, claim: &str, values: &[Stated]) -> String {
        let mut parts = Vec::new();
        let mut speaker = "";
        for source in &self.all {
            if source.speaker != speaker {
                speaker = &source.speaker;
                parts.push(if speaker.is_empty() { "Source:" } else { speaker }.into());
            }
            parts.push(plain(&respelled(source, claim, values)));
        }
        Vec::from_iter(parts.iter().flat_map(|it| it.split_whitespace())).join(" ")
    }
}

fn respelled(source: &Source, claim: &str, claimed: &[Stated]) -> String {
    let mut text = source.text.clone();
    for known in source.facts.values.iter().rev() {
        let is_the_same = |own: &&Stated| match (&own.value, &known.value) {
            // A unit that the source does not give must not be put in its mouth.
            (Value::Amount(a), Value::Amount(b)) if a.has_unit() && !b.has_unit() => false,
            (Value::Amount(_), Value::Date(_) | Value::Code(_)) | (Value::Code(_), _) => false,
            (own, known) => own.is_given_by(known),
        };
        let mut spellings =
            Vec::from_iter(claimed.iter().filter(is_the_same).map(|it| &claim[it.bytes.clone()]));
        spellings.truncate(if matches!(known.value, Value::Date(_)) { 2 } else { 1 });
        if !spellings.is_empty() {
            let is_joined = text[known.bytes.end..].starts_with(char::is_alphanumeric);
            text.replace_range(
                known.bytes.clone(),
                &(spellings.join(" ") + if is_joined { " " } else { "" }),
            );
        }
    }
    text
}

/// Data as words, which takes half the tokens.
pub fn plain(text: &str) -> String {
    let mut text =
        text.replace("\":", ": ").replace("':", ": ").replace(",\"", ", ").replace('_', " ");
    text.retain(|it| !"\"{}[]*`".contains(it));
    let mut words = Vec::<&str>::new();
    for word in text.split_whitespace().map(|it| it.trim_start_matches('\'')) {
        let is_a_field = words.last().is_some_and(|it| it.ends_with(':'));
        words.push(match word {
            "true" | "True" if is_a_field => "yes",
            "true," | "True," if is_a_field => "yes,",
            "false" | "False" if is_a_field => "no",
            "false," | "False," if is_a_field => "no,",
            _ => word,
        });
    }
    let text = words.join(" ");
    if text.ends_with(char::is_alphanumeric) { text + "." } else { text }
}
