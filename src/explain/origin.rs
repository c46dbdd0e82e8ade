//! Follows a source that the assistant only repeated back to where it entered the conversation.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::{
    prepared::{Prepared, TARGETS_PER_TURN},
    reply::{Origin, OriginRole},
    scoring::Scorer,
    trace::ExplainedTurn,
};
use crate::{
    model::EncodedSentence,
    text::Sentence,
    warning::{Warning, WarningCode},
};

/// The most pairs of sentences to score for turns that nobody asked about.
const MOST_PAIRS: usize = 500_000;

/// For a sentence of the assistant's, its top source, which always comes before it.
type Causes = HashMap<usize, usize>;

/// Returns a warning if some trail was too long to follow to its end.
pub(super) fn add(
    prepared: &Prepared,
    encoded: &[EncodedSentence],
    turns: &mut [ExplainedTurn],
) -> Result<Option<Warning>> {
    let mut causes = Causes::new();
    let mut named = BTreeSet::new();
    for turn in turns.iter() {
        for attribution in &turn.attributions {
            if let (&[said], Some(&top)) = (&attribution.target[..], attribution.selected.first()) {
                causes.insert(turn.sentences.start + said, top);
            }
            named.extend(attribution.selected.first());
        }
        named.extend(turn.actions.iter().filter_map(|action| action.selected.first()));
    }
    let is_complete = explain_earlier(prepared, encoded, named, &mut causes)?;
    let follow =
        |selected: &[usize]| Some(follow(*selected.first()?, &causes, &prepared.sentences));
    for turn in turns {
        turn.attributions.iter_mut().for_each(|it| it.origin = follow(&it.selected));
        turn.actions.iter_mut().for_each(|it| it.origin = follow(&it.selected));
    }
    let message = "Some origins stop at the assistant, since following them would take too long. /explain/trace follows all.";
    Ok((!is_complete).then(|| Warning::new(WarningCode::OriginNotFollowed, message)))
}

/// From the last turn to the first, so that each is visited once, with all that is wanted of it.
fn explain_earlier(
    prepared: &Prepared,
    encoded: &[EncodedSentence],
    mut named: BTreeSet<usize>,
    causes: &mut Causes,
) -> Result<bool> {
    let mut pairs = 0;
    for turn in prepared.turns.iter().rev().filter(|turn| !turn.is_explained) {
        let start = turn.sentences.start;
        let targets =
            Vec::from_iter(named.range(turn.sentences.clone()).map(|at| vec![at - start]));
        let Some(scorer) = Scorer::new(prepared, turn, encoded).filter(|_| !targets.is_empty())
        else {
            continue;
        };
        pairs += prepared.model.sentences_read(start) * (targets.len() + TARGETS_PER_TURN);
        if pairs > MOST_PAIRS {
            return Ok(false);
        }
        for attribution in scorer.attributions(&targets, scorer.causes(&targets)?)? {
            if let Some(&top) = attribution.selected.first() {
                causes.insert(start + attribution.target[0], top);
                named.insert(top);
            }
        }
    }
    Ok(true)
}

fn follow(mut sentence: usize, causes: &Causes, sentences: &[Sentence]) -> Origin {
    let mut via = Vec::new();
    while let Some(&cause) = causes.get(&sentence) {
        via.push(sentence);
        sentence = cause;
    }
    let place = &sentences[sentence].place;
    let role = OriginRole::of(place);
    Origin { sentence, role, tool: place.tool.clone(), document: place.document.clone(), via }
}
