//! Measures of one list of scores against the truth.

/// Indices, best first. Ties go to the lower index.
pub fn ranked(scores: &[f32]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..scores.len()).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}

/// Equation G1: those scoring at least half the maximum. The best is always among them.
pub fn selected(scores: &[f32]) -> Vec<usize> {
    let mut order = ranked(scores);
    let least = order.first().map_or(0.0, |&top| (scores[top] / 2.0).min(scores[top]));
    order.retain(|&at| scores[at] >= least);
    order
}

/// Equations F2 and F3.
pub fn ndcg(scores: &[f32], gains: &[f32]) -> f64 {
    let dcg = |order: Vec<usize>| -> f64 {
        order.iter().zip(2..).map(|(&at, rank)| f64::from(gains[at]) / f64::from(rank).log2()).sum()
    };
    dcg(ranked(scores)) / dcg(ranked(gains))
}

/// Top-1, nDCG, and the precision and recall of the selection. At least one must be a source.
pub fn against_sources(scores: &[f32], sources: &[bool]) -> [f64; 4] {
    let chosen = selected(scores);
    let right = chosen.iter().filter(|&&at| sources[at]).count() as f64;
    let gains: Vec<f32> = sources.iter().map(|&source| f32::from(source)).collect();
    [
        f64::from(sources[chosen[0]]),
        ndcg(scores, &gains),
        right / chosen.len() as f64,
        right / f64::from(gains.iter().sum::<f32>()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measures_match_values_worked_out_on_paper() {
        let [top1, ndcg, precision, recall] =
            against_sources(&[0.25, 0.4, 0.2, 0.15], &[true, false, false, true]);
        // The sources rank second and fourth: (0.630930 + 0.430677) / (1 + 0.630930).
        assert!((ndcg - 0.650921).abs() < 1e-6, "{ndcg}");
        assert_eq!([top1, precision, recall], [0.0, 1.0 / 3.0, 0.5]);
    }

    #[test]
    fn ties_go_to_the_lower_index_and_a_negative_best_is_still_selected() {
        assert_eq!(ranked(&[1.0, 2.0, 2.0]), [1, 2, 0]);
        assert_eq!(selected(&[-0.3, -0.1]), [1]);
    }
}
