//! Burn's own transformer encoder, which knows nothing of burn-aten: the decorator's model.
//!
//! Its weights and inputs come from a formula that PyTorch's worker has too, so it needs no file.

use anyhow::{Context, Result};
use burn::{
    module::{Module, ModuleMapper, Param},
    nn::transformer::{TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput},
    optim::{GradientsParams, ModuleOptimizer},
    tensor::{Device, Shape, Tensor, TensorData},
};

use super::protocol::{Job, Sizes, Task};
use crate::Ops;

pub struct Encoder {
    /// A step hands the model to the optimizer.
    model: Option<TransformerEncoder>,
    optimizer: ModuleOptimizer,
    input: Tensor<3>,
    target: Tensor<3>,
    learning_rate: f64,
}

impl Encoder {
    pub fn new(job: &Job, [batch, length]: [usize; 2], device: Device) -> Result<Self> {
        let Sizes { width, inner, heads, layers } = job.sizes.context("the job has no sizes")?;
        let device = if job.task == Task::Fit { device.autodiff() } else { device };
        let config = TransformerEncoderConfig::new(width, inner, heads, layers).with_dropout(0.0);
        let mut numbers = Numbers { tensors: 0, in_linear: false, device: device.clone() };
        Ok(Self {
            input: numbers.next([batch, length, width].into(), 1.0),
            target: numbers.next([batch, length, width].into(), 1.0),
            model: Some(config.init(&device).map(&mut numbers)),
            optimizer: Ops::Stock.adam_w(),
            learning_rate: job.learning_rate,
        })
    }

    pub fn infer(&self) -> Result<Vec<f32>> {
        let model = self.model.as_ref().context("an earlier step broke off")?;
        Ok(model.forward(TransformerEncoderInput::new(self.input.clone())).try_into_vec_as()?)
    }

    /// Takes a step towards the target, and gives the mean squared error before it.
    pub fn step(&mut self) -> Result<f32> {
        let model = self.model.take().context("an earlier step broke off")?;
        let output = model.forward(TransformerEncoderInput::new(self.input.clone()));
        let loss = (output - self.target.clone()).square().mean();
        let gradients = GradientsParams::from_grads(loss.backward(), &model);
        self.model = Some(self.optimizer.step(self.learning_rate, model, gradients));
        // The loss does not wait for the update.
        self.input.device().sync()?;
        Ok(loss.try_into_scalar()?)
    }
}

/// Gives one tensor of scattered numbers after another.
struct Numbers {
    tensors: u64,
    in_linear: bool,
    device: Device,
}

impl Numbers {
    const PRIME: u64 = 65_521;

    /// Within `±bound`.
    fn next<const D: usize>(&mut self, shape: Shape, bound: f64) -> Tensor<D> {
        self.tensors += 1;
        let number = |at: u64| {
            let mixed =
                (at * at % Self::PRIME * 31 + at * 7919 + self.tensors * 4099) % Self::PRIME;
            ((2.0 * mixed as f64 / Self::PRIME as f64 - 1.0) * bound) as f32
        };
        let values: Vec<f32> = (0..shape.num_elements() as u64).map(number).collect();
        Tensor::from_data(TensorData::new(values, shape), &self.device)
    }
}

/// Sets each linear layer. The norms keep their ones and zeros.
impl ModuleMapper for Numbers {
    fn enter_module(&mut self, _name: &str, container: &str) {
        self.in_linear = container == "Struct:Linear";
    }

    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        if !self.in_linear {
            return param;
        }
        let shape = param.lazy_shape();
        let bound = (shape[0] as f64).sqrt().recip();
        Param::from_tensor(self.next(shape, bound))
    }
}
