//! Weighted logistic regression, by Fisher scoring.

use anyhow::{Result, ensure};
use tch::{Device, Kind, Tensor};

/// The pull towards the prior, which is all there is where rows are few.
const RIDGE: f64 = 1.0;
const NEWTON_STEPS: usize = 40;

pub struct Row<const N: usize> {
    pub inputs: [f32; N],
    pub weight: f32,
    pub truth: bool,
    /// Its chance is the logistic times this.
    pub ceiling: f32,
}

pub fn regress<const N: usize>(
    prior: [f32; N],
    rows: impl Iterator<Item = Row<N>>,
) -> Result<[f32; N]> {
    let row = |it: Row<N>| it.inputs.into_iter().chain([it.weight, it.truth.into(), it.ceiling]);
    let width = N as i64;
    let double = |values: &[f32]| Tensor::from_slice(values).to_kind(Kind::Double);
    let values = Vec::from_iter(rows.flat_map(row));
    if values.is_empty() {
        return Ok(prior);
    }
    let table = double(&values).view([-1, width + 3]);
    let x = table.narrow(1, 0, width);
    let [weight, truth, ceiling] = [0, 1, 2].map(|at| table.select(1, width + at));
    let start = double(&prior);
    let ridge = Tensor::eye(width, (Kind::Double, Device::Cpu)) * RIDGE;
    let mut fitted = start.copy();
    for _ in 0..NEWTON_STEPS {
        let share = x.mv(&fitted).sigmoid();
        let chance = &share * &ceiling;
        let rest = -&share + 1.0;
        let slope = &weight * &rest / (-&chance + 1.0).clamp_min(1e-12);
        let gradient = x.tr().mv(&((&truth - &chance) * &slope)) - ridge.mv(&(&fitted - &start));
        let information = (x.tr() * (slope * chance * rest)).mm(&x) + &ridge;
        let step = Tensor::f_linalg_solve(&information, &gradient, true)?;
        // From a start far off, a whole step overshoots.
        fitted += &step / x.mv(&step).square().mean(Kind::Double).sqrt().clamp_min(1.0);
    }
    let fitted = Vec::<f32>::try_from(fitted.to_kind(Kind::Float))?;
    ensure!(fitted.iter().all(|weight| weight.is_finite()), "calibration diverged");
    Ok(std::array::from_fn(|at| fitted[at]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fit_gives_each_kind_of_row_its_share_of_right_ones_under_the_ceiling() {
        let row = |kind: usize, truth, weight| Row {
            inputs: std::array::from_fn(|at| f32::from(at == kind)),
            weight,
            truth,
            ceiling: 0.8,
        };
        let rows = [row(0, true, 6e4), row(0, false, 4e4), row(1, true, 2e4), row(1, false, 8e4)];
        let fitted = regress([5.0; 3], rows.into_iter()).unwrap();
        // 0.6 / 0.8 and 0.2 / 0.8 have log-odds of ±ln 3. A sign that never shows keeps its prior.
        for (found, expected) in fitted.into_iter().zip([3f32.ln(), -(3f32.ln()), 5.0]) {
            assert!((found - expected).abs() < 1e-3, "{fitted:?}");
        }
    }
}
