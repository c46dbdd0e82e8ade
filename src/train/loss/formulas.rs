//! The losses, as functions of tensors alone.

use serde::{Deserialize, Serialize};
use tch::{Kind, Reduction, Tensor};

/// With nothing removed, a sentence is expected to survive with this logit.
const INTACT: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapLoss {
    /// Table 4: InfoNCE between the selection and the remainder.
    InfoNce,
    /// Equation 3: the gap itself.
    Plain,
}

/// Equation 2. `energies` is [contrasts, 1 + K]: the positive, then negatives or +∞.
pub fn info_nce(energies: &Tensor, temperature: f64, margin: f64) -> Tensor {
    let positive = energies.narrow(1, 0, 1) + margin;
    let logits = Tensor::cat(&[positive, energies.slice(1, 1, None, 1)], 1) / -temperature;
    -logits.log_softmax(1, Kind::Float).select(1, 0).mean(Kind::Float)
}

/// Equation 1's weights on the fidelity, response dependency and prompt dependency losses.
pub fn term_weights(lambda: f64) -> [f64; 3] {
    [1.0 - lambda, lambda, lambda]
}

/// Falls as the remainder's energy rises above the selection's.
pub fn gap(selected: &Tensor, remainder: &Tensor, form: GapLoss, temperature: f64) -> Tensor {
    let gap = remainder - selected;
    match form {
        GapLoss::InfoNce => (gap / -temperature).softplus().mean(Kind::Float),
        GapLoss::Plain => -gap.mean(Kind::Float),
    }
}

/// The energy's ablation loss: a rise in energy on masking should predict a sentence's loss.
pub fn survival(rise: &Tensor, survival: &Tensor, temperature: f64) -> Tensor {
    let logits = rise / -temperature + INTACT;
    logits.binary_cross_entropy_with_logits::<Tensor>(survival, None, None, Reduction::Mean)
}

/// The interpreter's ablation loss, for each row: cross-entropy to the measured shares.
pub fn shares(logits: &Tensor, shares: &Tensor) -> Tensor {
    -(logits.log_softmax(1, Kind::Float) * shares).sum_dim_intlist(1, false, Kind::Float)
}

/// The interpreter's ablation loss on groundings, for each row: minus the log of the trials'
/// likelihood, averaged over the causes that the scores expect.
pub fn likelihood(logits: &Tensor, log_likelihoods: &Tensor) -> Tensor {
    -(logits.log_softmax(1, Kind::Float) + log_likelihoods).logsumexp(1, false)
}

/// For each row, the cross-entropy of the logits' total against that of "no cause", which is 0.
pub fn level(logits: &Tensor, is_caused: &Tensor) -> Tensor {
    let level = logits.logsumexp(1, false);
    level.binary_cross_entropy_with_logits::<Tensor>(is_caused, None, None, Reduction::None)
}

/// For each row, the Kullback-Leibler divergence of the scores from those `expected`.
pub fn divergence(logits: &Tensor, expected: &Tensor) -> Tensor {
    let expected_shares = expected.softmax(1, Kind::Float);
    shares(logits, &expected_shares) - shares(expected, &expected_shares)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::testing::assert_close;

    fn vector(values: &[f32]) -> Tensor {
        Tensor::from_slice(values)
    }

    #[test]
    fn info_nce_is_minus_the_log_share_of_the_positive() {
        let energies = Tensor::from_slice2(&[[0.1f32, 0.2, 0.4], [0.3, 0.1, f32::INFINITY]]);
        // ln(1 + e^-1 + e^-3) = 0.349012 and ln(1 + e^2) = 2.126928.
        assert_close(&info_nce(&energies, 0.1, 0.0), &[1.23797]);
        // A margin of 0.5 adds 5 to each exponent: 4.142932 and 7.000911.
        assert_close(&info_nce(&energies, 0.1, 0.5), &[5.571921]);
    }

    #[test]
    fn the_gap_has_a_two_way_form_and_a_plain_one() {
        let (selected, remainder) = (vector(&[0.1, 0.5]), vector(&[0.4, 0.4]));
        // ln(1 + e^-3) = 0.048587 and ln(1 + e^1) = 1.313262.
        assert_close(&gap(&selected, &remainder, GapLoss::InfoNce, 0.1), &[0.680925]);
        assert_close(&gap(&selected, &remainder, GapLoss::Plain, 0.1), &[-0.1]);
    }

    #[test]
    fn survival_is_cross_entropy_on_the_rise_in_energy() {
        // Logits 3 and -2: ln(1 + e^-3) = 0.048587, and 0.25 × 2.126928 + 0.75 × 0.126928.
        assert_close(&survival(&vector(&[0.0, 0.5]), &vector(&[1.0, 0.25]), 0.1), &[0.337758]);
    }

    #[test]
    fn likelihood_averages_over_the_expected_causes() {
        let logits = Tensor::from_slice2(&[[3f32.ln(), 0.0, -1e9]]);
        // -ln(0.75 × 0.2 + 0.25 × 1).
        assert_close(
            &likelihood(&logits, &Tensor::from_slice2(&[[0.2f32.ln(), 0.0, 0.0]])),
            &[0.916291],
        );
    }

    #[test]
    fn the_level_is_the_odds_of_any_cause() {
        let logits = Tensor::from_slice2(&[[2f32.ln(), 0.0, -1e9]; 2]);
        // -ln 0.75 and -ln 0.25.
        assert_close(&level(&logits, &vector(&[1.0, 0.0])), &[0.287682, 1.386294]);
    }

    #[test]
    fn divergence_is_from_the_expected_scores() {
        let [logits, even] =
            [3f32.ln(), 0.0].map(|first| Tensor::from_slice2(&[[first, 0.0, -1e9]]));
        // 0.5 ln(0.5 / 0.75) + 0.5 ln(0.5 / 0.25).
        assert_close(&divergence(&logits, &even), &[0.143841]);
    }

    #[test]
    fn shares_is_cross_entropy_that_ignores_padding() {
        let logits = Tensor::from_slice2(&[[3f32.ln(), 0.0, -1e9]]);
        // -0.8 ln 0.75 - 0.2 ln 0.25.
        assert_close(&shares(&logits, &Tensor::from_slice2(&[[0.8f32, 0.2, 0.0]])), &[0.507405]);
    }
}
