//! Runs the model on a prepared request.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{
    Explanation, Prepared,
    reply::{Attribution, Energy, ModelVersion, SentenceSpan},
};
use crate::{
    model::{Answer, Encoded, Row},
    text::is_filler,
};

/// The logit of a candidate that the model did not read.
const UNREAD: f32 = -1e9;

impl Prepared {
    /// Blocks for as long as the model takes.
    pub fn explain(self) -> Result<Explanation> {
        let (prompt, response) = self.encode()?;
        let pair = Row { prompt: prompt.iter().collect(), response: response.iter().collect() };
        let logits = self.model.networks.attribute(&pair, &self.targets)?;
        let mut attributions: Vec<_> = self
            .targets
            .iter()
            .zip(logits)
            .map(|(target, logits)| self.attribution(target, &logits))
            .collect();
        if self.energy {
            self.add_energies(&pair, &mut attributions)?;
        }
        Ok(Explanation {
            id: None,
            model: ModelVersion {
                name: self.model.reference.name.clone(),
                version: self.model.reference.version.clone(),
            },
            prompt_sentences: SentenceSpan::list(self.sentences.prompt),
            response_sentences: SentenceSpan::list(self.sentences.response),
            attributions,
            warnings: self.warnings,
        })
    }

    fn encode(&self) -> Result<(Vec<Encoded>, Vec<Answer>)> {
        let vectors =
            self.model.encoder.embed(&Vec::from_iter(self.tokens.iter().map(Vec::as_slice)))?;
        let sentences =
            self.read.iter().map(|&at| &self.sentences.prompt[at]).chain(&self.sentences.response);
        let mut encoded = sentences
            .zip(vectors)
            .map(|(sentence, vector)| Encoded::new(&sentence.text, vector, &self.model.lexicon));
        Ok((encoded.by_ref().take(self.read.len()).collect(), Answer::sequence(encoded)))
    }

    fn attribution(&self, target: &[usize], logits: &[f32]) -> Attribution {
        let logit = |at: &usize| self.read.binary_search(at).map_or(UNREAD, |place| logits[place]);
        let mut scores = vec![0.0; self.sentences.prompt.len()];
        for (&at, share) in self.candidates.iter().zip(softmax(self.candidates.iter().map(logit))) {
            scores[at] = share;
        }
        let mut selected = self.candidates.clone();
        selected.sort_by(|&a, &b| scores[b].total_cmp(&scores[a])); // Stable: ties go to the lower index.
        let top = scores[selected[0]];
        let filler = target.iter().all(|&at| is_filler(&self.sentences.response[at].text));
        let confidence = if filler { 0.0 } else { top };
        selected.truncate(match self.top_k {
            _ if confidence < self.min_confidence => 0,
            Some(count) => count,
            None if filler => 0,
            None => selected.partition_point(|&at| scores[at] >= top / 2.0), // Equation G1.
        });
        Attribution {
            target: target.to_vec(),
            documents: self.document_totals(&scores),
            scores: Some(scores),
            selected,
            selected_scores: None,
            confidence,
            filler,
            energy: None,
        }
    }

    fn document_totals(&self, scores: &[f32]) -> Option<BTreeMap<String, f32>> {
        let mut totals: BTreeMap<String, f32> =
            self.documents.iter().map(|id| (id.clone(), 0.0)).collect();
        for (sentence, score) in self.sentences.prompt.iter().zip(scores) {
            if let Some(total) = sentence.origin.document.as_ref().and_then(|id| totals.get_mut(id))
            {
                *total += score;
            }
        }
        (!totals.is_empty()).then_some(totals)
    }

    fn add_energies(&self, pair: &Row, attributions: &mut [Attribution]) -> Result<()> {
        let mut rows = Vec::new();
        for (part, targets) in self.model.networks.within_reach(pair, &self.targets) {
            for target in targets {
                let response = target.iter().map(|&at| part.response[at]).collect();
                rows.extend(vec![Row { prompt: part.prompt.clone(), response }; 3]);
            }
        }
        let mut chosen = vec![vec![false; self.sentences.prompt.len()]; attributions.len()];
        for (chosen, attribution) in chosen.iter_mut().zip(&*attributions) {
            attribution.selected.iter().for_each(|&at| chosen[at] = true);
        }
        let keeps = |row: usize, place: usize| {
            let selected = chosen[row / 3][self.read[place]];
            [true, selected, !selected][row % 3]
        };
        let energies =
            Vec::<f32>::try_from(tch::no_grad(|| self.model.networks.energies(&rows, keeps))?)?;
        for (attribution, &[full, selected, remainder]) in
            attributions.iter_mut().zip(energies.as_chunks().0)
        {
            attribution.energy =
                Some(Energy { full, selected, remainder, gap: remainder - selected });
        }
        Ok(())
    }
}

fn softmax(logits: impl Iterator<Item = f32> + Clone) -> impl Iterator<Item = f32> {
    let largest = logits.clone().fold(f32::MIN, f32::max);
    let weights = logits.map(move |logit| f64::from(logit - largest).exp());
    let total: f64 = weights.clone().sum();
    weights.map(move |weight| (weight / total) as f32)
}
