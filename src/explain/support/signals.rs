//! What speaks for a claim besides the entailer. A bundle lists those that it takes by name, so the
//! meaning of a name never changes: another meaning gets another name.

use super::{Case, held, origins::Origin, sources::Voice};
use crate::problem::NeedsNewerRelease;

pub type Signal = fn(&Case) -> f32;

pub const SIGNALS: &[(&str, Signal)] = &[
    ("bias", |_| 1.0),
    ("words_in_evidence", |it| it.coverage()),
    ("words_in_evidence_squared", |it| it.coverage().powi(2)),
    ("words_in_premise", |it| held(it.said, |key| it.premise.all.iter().any(|own| own.has(key)))),
    ("words_in_best", |it| held(it.said, |key| it.premise.picks[0].has(key))),
    ("bigrams_in_evidence", |it| {
        share(it.said.bigrams.terms.iter().map(|own| it.evidence.bigrams.contains(&own.key)))
    }),
    ("trigrams_in_evidence", |it| {
        share(it.said.cues.trigrams.iter().map(|own| it.evidence.trigrams.contains(own)))
    }),
    ("cosine_to_best", |it| it.premise.picks[0].encoded.cosine(it.said)),
    ("missing_words", |it| {
        let missing =
            it.said.words.terms.iter().filter(|own| !it.evidence.words.contains(&own.key));
        missing.map(|own| own.rarity).sum::<f32>().ln_1p() / 2.0
    }),
    ("missing_names", |it| {
        some(it.facts.names.iter().filter(|key| !it.evidence.words.contains(key)).count())
    }),
    ("lone_negation", |it| {
        (it.facts.is_negated && it.premise.picks.iter().all(|own| !own.facts.is_negated)).into()
    }),
    ("value_in_premise", |it| it.has(Origin::InPremise).into()),
    ("value_in_another_unit", |it| it.has(Origin::InAnotherUnit).into()),
    ("value_derived", |it| it.has(Origin::Derived).into()),
    ("value_elsewhere", |it| it.has(Origin::Elsewhere).into()),
    ("value_from_user", |it| it.has(Origin::FromUser).into()),
    ("value_replaced", |it| it.has(Origin::Replaced).into()),
    ("value_missing", |it| it.has(Origin::Missing).into()),
    ("best_is_the_user", |it| (it.premise.picks[0].voice == Voice::User).into()),
    ("picks", |it| some(it.premise.picks.len() - 1)),
    ("length", |it| it.said.length.ln_1p() / 4.0),
    ("words_of_answer_in_evidence", |it| it.evidence.coverage),
    ("size_of_evidence", |it| (it.evidence.words.len().min(400) as f32).ln_1p() / 4.0),
];

pub fn named(names: &[String]) -> Result<Vec<Signal>, NeedsNewerRelease> {
    let signal = |name: &String| {
        let known = SIGNALS.iter().find(|(known, _)| known == name).map(|(_, it)| *it);
        known.ok_or_else(|| NeedsNewerRelease(format!("this esci lacks the signal {name:?}")))
    };
    names.iter().map(signal).collect()
}

fn some(count: usize) -> f32 {
    count.min(3) as f32 / 3.0
}

fn share(tests: impl ExactSizeIterator<Item = bool>) -> f32 {
    let all = tests.len().max(1) as f32;
    tests.filter(|it| *it).count() as f32 / all
}
