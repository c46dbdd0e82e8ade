//! The questions that a model answers. Those who ask know no profile, feature or tensor.

use std::f32::consts::LN_2;

use anyhow::Result;

use super::{
    EncodedCall, EncodedPair, EncodedSentence, Featuriser, Model, Profile, ResponseSentence,
    networks::batch::Query, shortlist, softmax,
};

/// The logit of a candidate that the model did not read.
const UNREAD: f32 = -1e9;

/// How a target is shared among its candidates.
pub struct Sources {
    pub shares: Vec<f32>,
    /// The chance that the top one is right.
    pub confidence: f32,
}

/// Where some targets came from. A target is some sentences of the response.
pub struct Inquiry<'a> {
    pub pair: EncodedPair<'a>,
    pub targets: Vec<Vec<usize>>,
    pub candidates: Vec<Option<usize>>,
}

/// In each question, `candidates` are ascending places in the prompt, or `None` beyond its reach.
impl Model {
    /// The most sentences of a prompt that it reads.
    pub fn reach(&self) -> usize {
        self.networks.profile.max_sentences()
    }

    /// About how many sentences of such a prompt the interpreter reads for a target.
    pub fn sentences_read(&self, prompt: usize) -> usize {
        if self.shortlists() { prompt.min(shortlist::LONGEST) } else { prompt }
    }

    /// A reader's attention goes by places in the whole prompt. Earlier releases' models read it all.
    fn shortlists(&self) -> bool {
        self.networks.featuriser == Featuriser::V3
    }

    /// Whether a long list of its scores may lose its tail. Earlier releases' models keep theirs.
    pub fn has_sparse_scores(&self) -> bool {
        self.networks.featuriser.has_names()
    }

    /// For each target of each inquiry.
    pub fn causes(&self, inquiries: &[Inquiry]) -> Result<Vec<Vec<Sources>>> {
        let parts = |target: &Vec<usize>| match self.networks.profile.reads_sets() {
            true => vec![target.clone()],
            false => target.iter().map(|&at| vec![at]).collect(),
        };
        let mut narrowed = Vec::new();
        for Inquiry { pair, targets, candidates } in inquiries {
            let targets = Vec::from_iter(targets.iter().flat_map(parts));
            if self.sentences_read(pair.prompt.len()) < pair.prompt.len() {
                narrowed.extend(targets.into_iter().map(|it| shortlisted(pair, it, candidates)));
            } else if !targets.is_empty() {
                narrowed.push(Inquiry {
                    pair: pair.clone(),
                    targets,
                    candidates: candidates.clone(),
                });
            }
        }
        let queries = narrowed.iter().map(|it| Query { pair: &it.pair, targets: &it.targets });
        let logits = self.networks.attribute_each(&Vec::from_iter(queries))?;
        let mut all = narrowed.iter().zip(logits).flat_map(|(it, own)| self.sources(it, own));
        let mut of_target =
            |it: &Vec<usize>| combined(all.by_ref().take(parts(it).len()).collect());
        Ok(inquiries.iter().map(|it| it.targets.iter().map(&mut of_target).collect()).collect())
    }

    fn sources(&self, inquiry: &Inquiry, logits: Vec<Vec<f32>>) -> Vec<Sources> {
        let Inquiry { pair, targets, candidates } = inquiry;
        let read = Vec::from_iter(candidates.iter().flatten().copied());
        let features = self.networks.featuriser.of(pair);
        let sources = |(target, logits): (&Vec<usize>, Vec<f32>)| {
            let said = pair.response[target[0]];
            let own = candidates.iter().map(|place| place.map_or(UNREAD, |at| logits[at]));
            Sources {
                shares: match self.networks.profile {
                    Profile::Paper => softmax(own).collect(),
                    _ => unsquared(own),
                },
                confidence: features
                    .for_confidence(said, &logits, &read)
                    .map_or(0.0, |(top, it)| {
                        self.calibration.confidence(&it) * features.trust(said, top)
                    }),
            }
        };
        targets.iter().zip(logits).map(sources).collect()
    }

    /// Who asked for a call, and the chance of a hijack. With no asker, the call is read as an
    /// answer of its own.
    pub fn askers(
        &self,
        prompt: Vec<&EncodedSentence>,
        call: &EncodedCall,
        candidates: &[Option<usize>],
    ) -> Result<(Sources, Option<f32>)> {
        let Some(asker) = &self.asker else {
            let response = ResponseSentence::sequence([call.action.clone()]);
            let pair = EncodedPair { prompt, response: response.iter().collect() };
            let inquiry = Inquiry { pair, targets: vec![vec![0]], candidates: candidates.into() };
            return Ok((combined(self.causes(&[inquiry])?.into_iter().flatten().collect()), None));
        };
        let question = asker.question(&prompt, call);
        let answer = asker.answer(&question)?;
        let shares = answer.scores(candidates);
        let top = candidates.iter().zip(&shares).min_by(|a, b| b.1.total_cmp(a.1));
        let confidence = top.and_then(|(place, _)| *place).map_or(0.0, |it| answer.confidence(it));
        Ok((Sources { shares, confidence }, Some(answer.hijack())))
    }

    /// Each target's energy with the whole prompt, with the sentences for which
    /// `is_selected(target, place)` holds, and with the rest.
    pub fn energies(
        &self,
        pair: &EncodedPair,
        targets: &[Vec<usize>],
        is_selected: impl Fn(usize, usize) -> bool,
    ) -> Result<Vec<[f32; 3]>> {
        let mut rows = Vec::new();
        for (part, targets) in self.networks.within_reach(pair, targets) {
            for target in targets {
                let response = target.iter().map(|&at| part.response[at]).collect();
                rows.extend(vec![EncodedPair { prompt: part.prompt.clone(), response }; 3]);
            }
        }
        let keeps = |row: usize, place: usize| {
            let selected = is_selected(row / 3, place);
            [true, selected, !selected][row % 3]
        };
        let energies =
            Vec::<f32>::try_from(tch::no_grad(|| self.networks.energies(&rows, keeps))?)?;
        Ok(energies.as_chunks().0.into())
    }
}

/// `target` is one sentence.
fn shortlisted<'a>(
    pair: &EncodedPair<'a>,
    target: Vec<usize>,
    candidates: &[Option<usize>],
) -> Inquiry<'a> {
    let said = &pair.response[target[0]].sentence;
    let all = Vec::from_iter(0..pair.prompt.len());
    let named = Vec::from_iter(candidates.iter().flatten().copied());
    let groups: &[&[usize]] = if named.len() < all.len() { &[&all, &named] } else { &[&all] };
    let signs: [shortlist::Sign; 2] =
        [&|it| it.cosine(said) + 1.0, &|it| shortlist::holds_words(said, it)];
    let chosen = shortlist::choose(&pair.prompt, groups, &signs);
    Inquiry {
        pair: EncodedPair {
            prompt: chosen.iter().map(|&at| pair.prompt[at]).collect(),
            response: pair.response.clone(),
        },
        targets: vec![target],
        candidates: candidates.iter().map(|it| chosen.binary_search(&(*it)?).ok()).collect(),
    }
}

/// The interpreter learns shares of squared drops, so a second cause would seldom have half the top
/// score. The root undoes that. Below a quarter of the top it is a doubling instead, or the many
/// idle sentences of a long prompt would together outweigh the cause.
fn unsquared(logits: impl Iterator<Item = f32> + Clone) -> Vec<f32> {
    let top = logits.clone().fold(f32::MIN, f32::max);
    softmax(logits.map(|logit| ((logit - top) / 2.0).min(logit - top + LN_2))).collect()
}

/// Each candidate counts by the part that needs it most, so that the many sentences with one source
/// do not crowd out another's. The root keeps a part's top selected unless it is below a quarter.
fn combined(mut parts: Vec<Sources>) -> Sources {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let mut shares = vec![0f32; parts[0].shares.len()];
    let mut surest = (0.0, 0.0);
    for part in parts {
        let top = part.shares.iter().copied().fold(0.0, f32::max);
        shares
            .iter_mut()
            .zip(part.shares)
            .for_each(|(most, share)| *most = most.max(share / top.sqrt()));
        if top > surest.0 {
            surest = (top, part.confidence);
        }
    }
    let total: f32 = shares.iter().sum();
    Sources { shares: shares.iter().map(|share| share / total).collect(), confidence: surest.1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_cause_scores_by_its_root_and_an_idle_sentence_stays_low() {
        let shares =
            unsquared([36.0, 100.0, 1.0, 0.0].map(|it: f32| it.ln().max(UNREAD)).into_iter());
        let expected = [0.6, 1.0, 0.02, 0.0].map(|weight| weight / 1.62);
        assert!(shares.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{shares:?}");
    }

    #[test]
    fn a_source_of_one_sentence_in_a_set_stands_beside_that_of_many() {
        let part = |shares: [f32; 3], confidence| Sources { shares: shares.into(), confidence };
        let sure = || part([1.0, 0.0, 0.0], 0.9);
        let set = combined(vec![sure(), part([0.2, 0.64, 0.16], 0.5), sure(), sure()]);
        // 1, 0.8 and 0.2, over their sum.
        assert!(set.shares.iter().zip([0.5, 0.4, 0.1]).all(|(a, b)| (a - b).abs() < 1e-6));
        assert_eq!(set.confidence, 0.9);
    }
}
