//! Means with 95% intervals.

use rand::seq::IndexedRandom;
use serde::Serialize;

use crate::train::random;

const RESAMPLES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// `pairs` holds each pair's values. Whole pairs are resampled, since the targets of one
    /// are not independent. No pair may be empty.
    pub fn of(pairs: &[Vec<f64>]) -> Self {
        let totals: Vec<(f64, usize)> =
            pairs.iter().map(|values| (values.iter().sum(), values.len())).collect();
        let mut random = random(0, "bootstrap", 0);
        let mut resampled = |_| mean(totals.iter().filter_map(|_| totals.choose(&mut random)));
        let mut means: Vec<f64> = (0..RESAMPLES).map(&mut resampled).collect();
        means.sort_by(f64::total_cmp);
        let tail = RESAMPLES / 40;
        Self { mean: mean(totals.iter()), low: means[tail], high: means[RESAMPLES - 1 - tail] }
    }

    /// The paired difference, `first` minus `second`.
    pub fn of_difference(first: &[Vec<f64>], second: &[Vec<f64>]) -> Self {
        let difference =
            |(a, b): (&Vec<f64>, &Vec<f64>)| a.iter().zip(b).map(|(a, b)| a - b).collect();
        Self::of(&Vec::from_iter(first.iter().zip(second).map(difference)))
    }
}

fn mean<'a>(totals: impl Iterator<Item = &'a (f64, usize)>) -> f64 {
    let (sum, count) =
        totals.fold((0.0, 0), |(sum, count), total| (sum + total.0, count + total.1));
    sum / count as f64
}

#[cfg(test)]
mod tests {
    use super::Estimate;

    fn coins(targets: usize) -> Vec<Vec<f64>> {
        (0..400).map(|pair| vec![f64::from(pair % 2); targets]).collect()
    }

    #[test]
    fn the_interval_is_the_binomial_one_and_repeated_targets_do_not_narrow_it() {
        // 1.96 × √(0.25 / 400) = 0.049.
        let Estimate { mean, low, high } = Estimate::of(&coins(1));
        assert!(mean == 0.5 && (low - 0.451).abs() < 0.006 && (high - 0.549).abs() < 0.006);
        assert_eq!(Estimate::of(&coins(9)), Estimate::of(&coins(1)));
    }

    #[test]
    fn a_paired_difference_cancels_what_the_two_share() {
        let better: Vec<_> = coins(1).iter().map(|values| vec![values[0] + 0.25]).collect();
        let difference = Estimate::of_difference(&better, &coins(1));
        assert_eq!(difference, Estimate { mean: 0.25, low: 0.25, high: 0.25 });
    }
}
