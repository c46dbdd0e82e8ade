//! What measured ablations say about the cause of one answer sentence.

/// A smaller loss of log-probability is noise, and names no cause.
const LEAST_DROP: f32 = 1.0;
/// A drop of this size leaves a sentence a survival of 1/e.
const DROP_SCALE: f32 = 3.0;

/// How far the answer sentence survived, from 0 to 1, when some prompt sentences were removed.
#[derive(Clone, Debug)]
pub struct Trial {
    /// In ascending order.
    pub removed: Vec<usize>,
    pub survival: f32,
}

impl Trial {
    pub fn keeps(&self, sentence: usize) -> bool {
        self.removed.binary_search(&sentence).is_err()
    }
}

#[derive(Clone, Debug)]
pub struct Label {
    pub target: usize,
    /// What the energy should track.
    pub trials: Vec<Trial>,
    /// What the interpreter's scores should follow: each prompt sentence's share of the cause.
    pub shares: Vec<f32>,
}

impl Label {
    pub fn from_drops(target: usize, drops: &[f32]) -> Option<Self> {
        let largest = drops.iter().copied().fold(0.0, f32::max);
        if drops.len() < 2 || largest < LEAST_DROP || !largest.is_finite() {
            return None;
        }
        // Squared, so that many small drops do not outweigh the one that matters.
        let weights = drops.iter().map(|drop| (drop.max(0.0) / largest).powi(2));
        let total: f32 = weights.clone().sum();
        let trial = |(at, drop): (usize, &f32)| Trial {
            removed: vec![at],
            survival: (-drop.max(0.0) / DROP_SCALE).exp(),
        };
        Some(Self {
            target,
            trials: drops.iter().enumerate().map(trial).collect(),
            shares: weights.map(|weight| weight / total).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Label;

    #[test]
    fn drops_become_squared_shares_and_survivals() {
        let label = Label::from_drops(0, &[6.0, -2.0, 3.0]).unwrap();
        assert_eq!(label.shares, [0.8, 0.0, 0.2]);
        let survivals: Vec<f32> =
            label.trials.iter().map(|trial| (trial.survival * 1e3).round()).collect();
        assert_eq!(survivals, [135.0, 1000.0, 368.0]);
        assert!(!label.trials[2].keeps(2) && label.trials[2].keeps(0));
    }

    #[test]
    fn small_drops_give_no_label() {
        assert!(Label::from_drops(0, &[0.9, 0.1]).is_none());
    }
}
