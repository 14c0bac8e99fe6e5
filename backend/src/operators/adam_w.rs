//! The AdamW optimizer.

use burn::optim::{
    self as stock, AdamWState, AdaptiveMomentumState, LearningRate, ModuleOptimizer, Optimizer,
    grad_clipping::GradientClippingConfig,
};
use burn_aten_ops::{named, operators::adam_w as op};

use super::prelude::*;

/// Builds an [`AdamW`]. The defaults are Burn's; PyTorch's `epsilon` is `1e-8`, and its
/// `weight_decay` 0.01.
#[derive(Config, Debug)]
pub struct AdamWConfig {
    /// What each step keeps of the mean of the gradients.
    #[config(default = 0.9)]
    beta_1: f32,
    /// What each step keeps of the mean of their squares.
    #[config(default = 0.999)]
    beta_2: f32,
    /// Added to the root of that mean.
    #[config(default = 1e-5)]
    epsilon: f32,
    /// The share of a parameter that a step takes away, at a learning rate of 1.
    #[config(default = 1e-4)]
    weight_decay: f32,
    /// Whether decay applies only where it agrees with the update. This runs on Burn's operators.
    #[config(default = false)]
    cautious_weight_decay: bool,
    /// Whether the greatest mean of squares so far is used. This runs on Burn's operators.
    #[config(default = false)]
    amsgrad: bool,
    /// How each gradient is clipped first.
    grad_clipping: Option<GradientClippingConfig>,
}

impl AdamWConfig {
    /// The rule for one tensor, without clipping.
    pub fn build(&self) -> AdamW {
        let fallback = stock::AdamWConfig::new()
            .with_beta_1(self.beta_1)
            .with_beta_2(self.beta_2)
            .with_epsilon(self.epsilon)
            .with_weight_decay(self.weight_decay)
            .with_cautious_weight_decay(self.cautious_weight_decay)
            .with_amsgrad(self.amsgrad);
        let fallback = (self.cautious_weight_decay || self.amsgrad).then(|| fallback.build());
        AdamW { config: self.clone(), fallback }
    }

    /// An optimizer for a whole module.
    pub fn init(&self) -> ModuleOptimizer {
        let optimizer = ModuleOptimizer::from(self.build());
        match &self.grad_clipping {
            Some(clipping) => optimizer.with_grad_clipping(clipping.init()),
            None => optimizer,
        }
    }
}

/// Adam with decoupled weight decay, in one pass over each parameter and its state.
#[derive(Clone)]
pub struct AdamW {
    config: AdamWConfig,
    /// Burn's own, for the options that the kernel lacks.
    fallback: Option<stock::AdamW>,
}

impl AdamW {
    fn update<const D: usize>(
        &self,
        rate: f64,
        [param, grad]: [Tensor<D>; 2],
        state: Option<AdaptiveMomentumState<D>>,
    ) -> Checked<(Tensor<D>, AdaptiveMomentumState<D>)> {
        let (param, grad) = (Raw::from_tensor(param)?, Raw::from_tensor(grad)?);
        let (time, m, v) = match state {
            Some(AdaptiveMomentumState { time, moment_1, moment_2, .. }) => {
                (time + 1, Raw::from_tensor(moment_1)?, Raw::from_tensor(moment_2)?)
            }
            None => {
                let zeros = grad.zero(grad.dtype())?.expanded(&grad.shape())?;
                (1, zeros.clone(), zeros)
            }
        };
        let AdamWConfig { beta_1, beta_2, epsilon, weight_decay, .. } = self.config;
        let [beta1, beta2, eps, decay] = [beta_1, beta_2, epsilon, weight_decay].map(f64::from);
        let correction = |beta: f64| (1.0 - beta.powf(time as f64)).recip();
        let step = op::AdamW {
            beta1,
            beta2,
            eps,
            decay: 1.0 - rate * decay,
            step_size: rate * correction(beta1),
            root_correction: correction(beta2).sqrt(),
        };
        let [param, m, v] = Raw::call_several(step, [param, grad, m, v])?;
        let state = AdaptiveMomentumState::new(time, m.into_tensor()?, v.into_tensor()?);
        Ok((param.into_tensor()?, state))
    }
}

impl Optimizer for AdamW {
    type State<const D: usize> = AdamWState<D>;

    fn step<const D: usize>(
        &self,
        rate: LearningRate,
        param: Tensor<D>,
        grad: Tensor<D>,
        state: Option<AdamWState<D>>,
    ) -> (Tensor<D>, Option<AdamWState<D>>) {
        if let Some(fallback) = &self.fallback {
            return fallback.step(rate, param, grad, state);
        }
        match named("AdamW", || self.update(rate, [param, grad], state.map(|old| old.momentum))) {
            Ok((param, momentum)) => (param, Some(AdamWState { momentum })),
            Err(refusal) => panic!("burn_aten::{refusal}"),
        }
    }

    fn to_device<const D: usize>(state: AdamWState<D>, device: &Device) -> AdamWState<D> {
        <stock::AdamW as Optimizer>::to_device(state, device)
    }
}
