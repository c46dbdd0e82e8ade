//! A claim, with all that has been found for it.

use std::collections::HashSet;

use super::{
    Said,
    facts::{Facts, may_be_of_the_user},
    held,
    origins::{Origin, origins},
    premise::{self, Premise},
    sources::{Source, Voice, sources},
};
use crate::{
    model::{EncodedSentence, Key, Lexicon},
    text::values::Amount,
};

/// The entailer reads no more of a claim than this.
const LONGEST_CLAIM: usize = 600;

/// What the claims of one answer are held to.
pub struct Evidence<'a> {
    pub sources: Vec<Source<'a>>,
    pub words: HashSet<Key>,
    pub bigrams: HashSet<Key>,
    pub trigrams: HashSet<u32>,
    /// How much of the whole answer's words it holds. Inventions come in company.
    pub coverage: f32,
}

pub struct Case<'a> {
    pub text: &'a str,
    pub said: &'a EncodedSentence,
    pub facts: Facts,
    pub evidence: &'a Evidence<'a>,
    /// It has at least one pick.
    pub premise: Premise<'a>,
    origins: Vec<Origin>,
}

impl<'a> Evidence<'a> {
    pub fn new(candidates: &[Said<'a>], answer: &[Said], lexicon: &Lexicon) -> Self {
        let sources = sources(candidates, lexicon);
        let all = || sources.iter().map(|it| &it.encoded);
        let words: HashSet<Key> =
            all().flat_map(|it| it.words.terms.iter()).map(|it| it.key).collect();
        let covered = answer.iter().map(|it| held(it.encoded, |key| words.contains(&key)));
        Self {
            bigrams: all().flat_map(|it| it.bigrams.terms.iter()).map(|it| it.key).collect(),
            trigrams: all().flat_map(|it| it.cues.trigrams.iter()).copied().collect(),
            coverage: covered.sum::<f32>() / answer.len().max(1) as f32,
            words,
            sources,
        }
    }

    /// `None` if nothing could bear it out.
    pub fn case(&'a self, claim: &Said<'a>) -> Option<Case<'a>> {
        let (text, said) = (claim.text(), claim.encoded);
        let mut facts = Facts::stated_by(text);
        facts.values.retain(|it| !it.value.amount().is_some_and(Amount::is_a_figure_of_speech));
        let counts = |it: &&Source| it.voice != Voice::Question || said.cues.placement.is_argument;
        let mut sources = Vec::from_iter(self.sources.iter().filter(counts));
        let mut premise = Premise::new(&sources, said, &facts.values);
        let is_hearsay = !said.cues.placement.is_argument && !may_be_of_the_user(text);
        if is_hearsay && premise.picks.first()?.voice == Voice::User {
            sources.retain(|it| it.voice != Voice::User);
            premise = Premise::new(&sources, said, &facts.values);
        }
        premise.picks.first()?;
        let origins = origins(&facts.values, &premise, &self.sources);
        Some(Case { text, said, facts, evidence: self, premise, origins })
    }
}

impl Case<'_> {
    /// Whether any of its values is from there.
    pub fn has(&self, origin: Origin) -> bool {
        self.origins.contains(&origin)
    }

    /// Whether its best source says just the same.
    pub fn is_quoted(&self) -> bool {
        let bare = |text: &str| String::from_iter(text.split_whitespace());
        let best = self.premise.picks[0];
        best.voice == Voice::Evidence && bare(&best.text) == bare(self.text)
    }

    pub fn coverage(&self) -> f32 {
        held(self.said, |key| self.evidence.words.contains(&key))
    }

    /// The premise and the claim, as the entailer reads them. It cannot add, so it is told what follows.
    pub fn texts(&self) -> [String; 2] {
        let mut premise = self.premise.text(self.text, &self.facts.values);
        for (value, origin) in self.facts.values.iter().zip(&self.origins) {
            if *origin == Origin::Derived {
                premise += &format!(" That comes to {}.", &self.text[value.bytes.clone()]);
            }
        }
        [premise, premise::plain(&self.text[..self.text.floor_char_boundary(LONGEST_CLAIM)])]
    }
}
