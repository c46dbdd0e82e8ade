//! Decides whether a new model beats the active one, on prompts that no job has trained on and by
//! causes that neither model had a say in finding.

use serde::Serialize;

use crate::train::{Agreement, Comparison};

/// With fewer, a win says too little.
const LEAST_TARGETS: usize = 10;
const LEAST_PROMPTS: usize = 5;
/// In standard errors: about the 95th percentile of Student's t, for ten to twenty prompts.
const CLEAR_GAIN: f64 = 1.8;

#[derive(Debug, Serialize)]
pub struct Gate {
    /// The model that was active, as `name@version`.
    pub against: String,
    pub before: Option<Agreement>,
    pub after: Option<Agreement>,
    pub passed: bool,
    pub reason: &'static str,
}

impl Gate {
    /// There is a comparison for each prompt.
    pub fn judge(against: String, prompts: &[Comparison]) -> Self {
        let before = Agreement::total(prompts.iter().map(|it| it.rival));
        let after = Agreement::total(prompts.iter().map(|it| it.candidate));
        let is_clear = |gain: fn(&Comparison) -> f64| is_clearly_positive(prompts.iter().map(gain));
        let (passed, reason) = match before.zip(after) {
            Some((before, after))
                if after.targets >= LEAST_TARGETS && prompts.len() >= LEAST_PROMPTS =>
            {
                if after.top1 < before.top1 {
                    (false, "its first pick is right less often")
                } else if is_clear(|it| it.candidate.top1 - it.rival.top1) {
                    (true, "its first pick is right more often, beyond chance")
                } else if is_clear(|it| (-it.candidate.loss).exp() - (-it.rival.loss).exp()) {
                    (
                        true,
                        "it gives the causes more of its score, beyond chance, and picks no worse",
                    )
                } else {
                    (false, "any gain may be chance; label or ground more pairs")
                }
            }
            _ => (false, "too few held-out targets have labels; label or ground more pairs"),
        };
        Self { against, before, after, passed, reason }
    }
}

/// A paired test. Targets of one prompt stand or fall together, so each prompt counts once.
fn is_clearly_positive(gains: impl ExactSizeIterator<Item = f64> + Clone) -> bool {
    const NEGLIGIBLE: f64 = 0.01;
    let count = gains.len() as f64;
    let mean = gains.clone().sum::<f64>() / count;
    let variance = gains.map(|gain| (gain - mean).powi(2)).sum::<f64>() / (count - 1.0);
    mean > NEGLIGIBLE.max(CLEAR_GAIN * (variance / count).sqrt())
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::random;

    /// In how many of 1,000 draws it passes, on prompts of two targets. The models err independently,
    /// and give the cause about .8 of their score when right and .15 when wrong.
    fn passes(prompts: usize, rival: f64, candidate: f64) -> usize {
        let random = &mut random(0, "gate", 0);
        let mut prompt = |accuracy: f64| {
            let hits = [(); 2].map(|()| random.random_bool(accuracy));
            let mut loss =
                |hit| -f64::ln(random.random_range(if hit { 0.6..1.0 } else { 0.01..0.3 }));
            let top1 = hits.iter().filter(|&&hit| hit).count() as f64 / 2.0;
            Agreement { targets: 2, top1, loss: (loss(hits[0]) + loss(hits[1])) / 2.0 }
        };
        let mut draw = || {
            let compared = |_| Comparison { rival: prompt(rival), candidate: prompt(candidate) };
            Gate::judge(String::new(), &Vec::from_iter((0..prompts).map(compared))).passed
        };
        (0..1000).filter(|_| draw()).count()
    }

    #[test]
    fn a_better_model_passes_and_an_equal_or_a_worse_one_seldom_does() {
        let [better, equal, worse] = [0.95, 0.7, 0.6].map(|candidate| passes(25, 0.7, candidate));
        println!("{better}, {equal} and {worse} of 1,000");
        assert!(better > 900 && equal < 70 && worse < 15, "{better}, {equal}, {worse}");
    }

    #[test]
    fn too_few_prompts_or_a_broken_loss_never_pass() {
        assert_eq!(passes(4, 0.0, 1.0), 0);
        assert!(!Gate::judge(String::new(), &[]).passed);
        let rival = Agreement { targets: 2, top1: 0.5, loss: 1.0 };
        let broken = Comparison { rival, candidate: Agreement { loss: f64::NAN, ..rival } };
        assert!(!Gate::judge(String::new(), &[broken; 10]).passed);
    }
}
