//! Turns named arrays, in the hub's layout, into Burn's layers.

use anyhow::Result;
use burn::{
    module::Param,
    nn::{Linear, RmsNorm},
    tensor::{Device, Tensor, TensorData},
};

/// Gives the f32 values of the tensor with this name, which must have this shape.
pub(super) type Source<'a> = &'a mut dyn FnMut(&str, &[usize]) -> Result<TensorData>;

pub(super) struct Weights<'a> {
    pub source: Source<'a>,
    pub device: &'a Device,
}

impl Weights<'_> {
    pub fn tensor<const D: usize>(&mut self, name: &str, shape: [usize; D]) -> Result<Tensor<D>> {
        Ok(Tensor::from_data((self.source)(name, &shape)?, self.device))
    }

    pub fn norm(&mut self, name: &str, size: usize, epsilon: f64) -> Result<RmsNorm> {
        let gamma = self.tensor(&format!("{name}.weight"), [size])?;
        Ok(RmsNorm { gamma: Param::from_tensor(gamma), epsilon })
    }

    /// One layer that gives the outputs of the named layers side by side. Each of them maps
    /// `inputs` values to `outputs`.
    pub fn linear(
        &mut self,
        names: &[String],
        [inputs, outputs]: [usize; 2],
        bias: bool,
    ) -> Result<Linear> {
        let weight = self.joined(names, "weight", [outputs, inputs])?;
        let bias = bias.then(|| self.joined(names, "bias", [outputs])).transpose()?;
        // Flattening makes the transpose real. NdArray would copy a mere view in every product.
        let width = names.len() * outputs;
        let weight: Tensor<1> = weight.transpose().reshape([inputs * width]);
        let weight: Tensor<2> = weight.reshape([inputs, width]);
        Ok(Linear { weight: Param::from_tensor(weight), bias: bias.map(Param::from_tensor) })
    }

    fn joined<const D: usize>(
        &mut self,
        names: &[String],
        part: &str,
        shape: [usize; D],
    ) -> Result<Tensor<D>> {
        let parts = names.iter().map(|name| self.tensor(&format!("{name}.{part}"), shape));
        Ok(Tensor::cat(parts.collect::<Result<Vec<_>>>()?, 0))
    }
}
