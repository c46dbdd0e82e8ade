//! AdamW. tch's own cannot save its moments, and exact resumption needs them.

use anyhow::{Context, Result, ensure};
use tch::{Kind, Tensor};

use crate::{
    model::{Script, torch::tensors::Named},
    problem::Problem,
};

const BETAS: [f64; 2] = [0.9, 0.999];
const EPSILON: f64 = 1e-8;
/// A longer gradient is scaled down to this length.
const CLIP: f64 = 1.0;

pub struct Rates {
    pub main: f64,
    /// For the parameters under `evidence` and `level`, which get no weight decay, and under `kinds`.
    pub evidence: f64,
    /// For those under `association`, and under the `refiner` of a bundle of format 2.
    pub association: f64,
    pub weight_decay: f64,
}

impl Rates {
    /// The learning rates scaled by `share`.
    pub fn times(&self, share: f64) -> Self {
        Self {
            main: share * self.main,
            evidence: share * self.evidence,
            association: share * self.association,
            weight_decay: self.weight_decay,
        }
    }
}

struct Slot {
    name: String,
    parameter: Tensor,
    /// Made at the first step, so that a network that is not being trained costs nothing.
    moments: Option<[Tensor; 2]>,
}

pub struct AdamW {
    slots: Vec<Slot>,
    steps: i32,
}

impl AdamW {
    pub fn new(script: &Script) -> Result<Self> {
        Ok(Self::over(script.parameters()?))
    }

    pub fn over(parameters: Vec<(String, Tensor)>) -> Self {
        let slot = |(name, parameter)| Slot { name, parameter, moments: None };
        Self { slots: parameters.into_iter().map(slot).collect(), steps: 0 }
    }

    /// Takes one step down `loss`. If its gradient is not finite, no weight changes.
    pub fn minimise(&mut self, loss: &Tensor, rates: &Rates) -> Result<()> {
        self.slots.iter_mut().for_each(|slot| slot.parameter.zero_grad());
        loss.f_backward()?;
        let _no_grad = tch::no_grad_guard();
        let gradients: Vec<Tensor> = (self.slots.iter())
            .map(|slot| {
                Some(slot.parameter.grad())
                    .filter(Tensor::defined)
                    .unwrap_or_else(|| slot.parameter.zeros_like())
            })
            .collect();
        let lengths: Vec<Tensor> = gradients.iter().map(Tensor::norm).collect();
        let length = Tensor::stack(&lengths, 0).to_kind(Kind::Double).norm().double_value(&[]);
        ensure!(
            length.is_finite(),
            Problem::invalid(
                "Training diverged: a gradient is not finite. Lower the learning rates."
            )
        );

        self.steps += 1;
        let [first_bias, second_bias] = BETAS.map(|beta| 1.0 - beta.powi(self.steps));
        for (slot, gradient) in self.slots.iter_mut().zip(gradients) {
            let gradient = gradient * (CLIP / length).min(1.0);
            let [first, second] =
                slot.moments.get_or_insert_with(|| [gradient.zeros_like(), gradient.zeros_like()]);
            let _ = first.f_lerp_(&gradient, 1.0 - BETAS[0])?;
            let _ = second.f_lerp_(&gradient.square(), 1.0 - BETAS[1])?;
            let (rate, decay) = match slot.name.split('.').next() {
                Some("evidence" | "level") => (rates.evidence, 0.0),
                Some("kinds") => (rates.evidence, rates.weight_decay),
                Some("association" | "refiner") => (rates.association, rates.weight_decay),
                _ if slot.parameter.dim() < 2 => (rates.main, 0.0),
                _ => (rates.main, rates.weight_decay),
            };
            slot.parameter *= 1.0 - rate * decay;
            slot.parameter -=
                &*first / ((&*second / second_bias).sqrt() + EPSILON) * (rate / first_bias);
        }
        Ok(())
    }

    pub fn save(&self, prefix: &str, tensors: &mut Named) {
        tensors.insert(format!("{prefix}steps"), Tensor::from_slice(&[self.steps as f32]));
        for slot in &self.slots {
            for (order, moment) in slot.moments.iter().flatten().enumerate() {
                tensors.insert(format!("{prefix}{order}.{}", slot.name), moment.shallow_clone());
            }
        }
    }

    pub fn restore(&mut self, prefix: &str, tensors: &Named) -> Result<()> {
        let find =
            |name: String| tensors.get(&name).with_context(|| format!("no tensor is named {name}"));
        self.steps = find(format!("{prefix}steps"))?.f_double_value(&[0])? as i32;
        for slot in self.slots.iter_mut().filter(|_| self.steps > 0) {
            let moment = |order| {
                anyhow::Ok(
                    find(format!("{prefix}{order}.{}", slot.name))?
                        .to_device(slot.parameter.device()),
                )
            };
            slot.moments = Some([moment(0)?, moment(1)?]);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tch::nn::{self, OptimizerConfig};

    use super::*;
    use crate::train::testing::assert_close;

    const RATES: Rates = Rates { main: 0.1, evidence: 0.0, association: 0.0, weight_decay: 0.3 };

    fn start() -> Tensor {
        Tensor::from_slice2(&[[1f32, -2.0], [0.5, 0.01]])
    }

    #[test]
    fn steps_match_libtorchs_adamw() {
        let store = nn::VarStore::new(tch::Device::Cpu);
        let theirs = store.root().var_copy("weight", &start());
        let mut reference = nn::AdamW { wd: 0.3, ..Default::default() }.build(&store, 0.1).unwrap();
        let ours = start().set_requires_grad(true);
        let mut optimizer = AdamW::over(vec![("weight".into(), ours.shallow_clone())]);
        for _ in 0..20 {
            reference.backward_step_clip_norm(&theirs.square().sum(Kind::Float), CLIP);
            optimizer.minimise(&ours.square().sum(Kind::Float), &RATES).unwrap();
        }
        assert_close(&ours, &Vec::try_from(theirs.flatten(0, 1)).unwrap());
    }

    #[test]
    fn a_gradient_that_is_not_finite_is_an_error_and_changes_nothing() {
        let weight = start().set_requires_grad(true);
        let mut optimizer = AdamW::over(vec![("weight".into(), weight.shallow_clone())]);
        let error = optimizer.minimise(&weight.sqrt().sum(Kind::Float), &RATES).unwrap_err();
        assert!(error.to_string().contains("diverged") && weight.equal(&start()));
    }
}
