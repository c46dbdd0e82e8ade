//! What speaks for a top candidate. Nothing here depends on which other sentences were candidates,
//! so leaving its rivals out never raises its confidence.

use super::{pairs::Context, values};
use crate::model::features::v1::{
    confidence::{ConfidenceInputs, softmax},
    pairs::Local,
    sentence::ResponseSentence,
};

const LEAST_SHARE: f32 = 0.005;
/// A source often runs over several sentences, which then split its score.
const NEIGHBOURS: usize = 2;
/// A value that is slightly off may have been miscopied from the top candidate, or have come from
/// elsewhere. No labels say how often, so this is not fitted.
const TRUST_IN_A_NEAR_MISS: f32 = 0.5;

impl Context<'_> {
    /// What confidence in `top` is multiplied by.
    pub fn trust(&self, answer: &ResponseSentence, top: usize) -> f32 {
        let prompt = self.v1.prompt;
        let is_near_miss = |value: &String| {
            let mut all = prompt.iter().flat_map(|it| it.cues.values.iter());
            prompt[top].cues.values.iter().any(|it| values::slightly_off(it, value))
                && !all.any(|it| values::holds(it, value))
        };
        if answer.sentence.cues.values.iter().any(is_near_miss) {
            TRUST_IN_A_NEAR_MISS
        } else {
            1.0
        }
    }

    pub fn confidence_inputs(
        &self,
        answer: &ResponseSentence,
        logits: &[f32],
        candidates: &[usize],
    ) -> Option<(usize, ConfidenceInputs)> {
        let top =
            candidates.iter().copied().reduce(|a, b| if logits[b] > logits[a] { b } else { a })?;
        // The last share is that of no cause at all, whose logit is 0.
        let shares = Vec::from_iter(softmax(logits.iter().copied().chain([0.0])));
        let odds = |share: f32| {
            let share = share.clamp(LEAST_SHARE, 1.0 - LEAST_SHARE);
            (share / (1.0 - share)).ln()
        };
        let around = top.saturating_sub(NEIGHBOURS)..logits.len().min(top + NEIGHBOURS + 1);
        let cause = self.v1.prompt[top];
        let effect = &answer.sentence;
        let local = Local::of(cause, answer);
        let (held, missing) = self.held(effect);
        let inputs = [
            1.0,
            odds(shares[top]),
            odds(shares[around].iter().sum()),
            odds(shares[logits.len()]),
            (logits[top] / 2.0).clamp(-4.0, 4.0),
            4.0 * local.cosine,
            4.0 * local.word_recall.sqrt(),
            4.0 * held[top].exactly,
            4.0 * held[top].nearly,
            4.0 * missing,
            2.0 * cause.cues.foreignness().max(effect.cues.foreignness()).sqrt(),
            2.0 * f32::from(effect.cues.placement.is_action),
            4.0 * local.effect_length,
        ];
        Some((top, inputs))
    }
}
