//! One step of training: the loss, its gradients, clipping and AdamW.

use anyhow::Result;
use burn::{
    module::{Module, ModuleVisitor, Param},
    optim::{GradientsParams, ModuleOptimizer},
    tensor::Tensor,
};

use crate::{
    Ops,
    llama::{Cache, Llama},
};

const MAX_GRADIENT_NORM: f64 = 1.0;

/// A model with its optimizer.
pub struct Trainer {
    pub(super) model: Llama,
    pub(super) optimizer: ModuleOptimizer,
    pub(super) ops: Ops,
}

/// What a step found before it changed the weights.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The mean cross-entropy of the next token.
    pub loss: f64,
    /// The 2-norm of all the gradients, before clipping.
    pub gradient_norm: f64,
}

impl Trainer {
    /// Turns on autodiff for `model`. AdamW gets the settings that are PyTorch's defaults.
    pub fn new(model: Llama, ops: Ops) -> Self {
        Self { model: model.train(), optimizer: ops.adam_w(), ops }
    }

    /// Learns to predict each token of equally long `windows` from those before it.
    pub fn step(&mut self, windows: &[&[u32]], learning_rate: f64) -> Result<Step> {
        let loss = self.loss(windows);
        let mut gradients = GradientsParams::from_grads(loss.backward(), &self.model);
        let gradient_norm = self.clip(&mut gradients)?;
        self.model = self.optimizer.step(learning_rate, self.model.clone(), gradients);
        Ok(Step { loss: self.ops.item(loss.without_autodiff())?, gradient_norm })
    }

    fn loss(&self, windows: &[&[u32]]) -> Tensor<1> {
        let (model, ops) = (&self.model, self.ops);
        let (batch, length) = (windows.len(), windows[0].len() - 1);
        let shifted = |by: usize| -> Vec<u32> {
            windows.iter().flat_map(|window| &window[by..by + length]).copied().collect()
        };
        let inputs = model.ids(shifted(0), [batch, length]);
        let targets = model.ids(shifted(1), [batch, length]).reshape([batch * length]);
        let states = model.forward(ops, inputs, &mut Cache::default());
        ops.cross_entropy(model.logits(ops, states), targets)
    }

    /// Scales all the gradients alike, as PyTorch does. Burn's own clipping takes each by itself.
    fn clip(&self, gradients: &mut GradientsParams) -> Result<f64> {
        let mut norms = Norms { ops: self.ops, gradients, each: Vec::new() };
        self.model.visit(&mut norms);
        let norm = self.ops.item(self.ops.norm(Tensor::cat(norms.each, 0)))?;
        if norm > MAX_GRADIENT_NORM {
            self.model.visit(&mut Scale { gradients, factor: MAX_GRADIENT_NORM / norm });
        }
        Ok(norm)
    }
}

struct Norms<'a> {
    ops: Ops,
    gradients: &'a GradientsParams,
    each: Vec<Tensor<1>>,
}

impl ModuleVisitor for Norms<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        if let Some(gradient) = self.gradients.get::<D>(param.id) {
            self.each.push(self.ops.norm(gradient));
        }
    }
}

struct Scale<'a> {
    gradients: &'a mut GradientsParams,
    factor: f64,
}

impl ModuleVisitor for Scale<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        if let Some(gradient) = self.gradients.remove::<D>(param.id) {
            self.gradients.register(param.id, gradient.mul_scalar(self.factor));
        }
    }
}
