//! Rounds long lists of scores, which then take little room to store.

/// Scores become multiples of one over this.
const SCORE_STEPS: f64 = 20_000.0;

/// Rounding the running total, and not each score, keeps their sum at 1.
pub fn round(scores: &mut [f32]) {
    let mut total = 0.0;
    let mut given = 0.0;
    for score in scores {
        total += f64::from(*score) * SCORE_STEPS;
        *score = ((total.round() - given) / SCORE_STEPS) as f32;
        given = total.round();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_small_scores_keep_their_sum_and_a_zero_stays_one() {
        let mut scores = [vec![0.96, 0.0], vec![0.00001; 4000]].concat();
        round(&mut scores);
        assert_eq!(scores[..2], [0.96, 0.0]);
        assert!((scores.iter().copied().map(f64::from).sum::<f64>() - 1.0).abs() < 1e-6);
    }
}
