//! Turns named arrays, in the hub's layout, into layers.

use anyhow::Result;
use burn::{
    module::{Module, Param},
    nn::{Embedding, RmsNorm},
    tensor::{DType, Device, Tensor, TensorData},
};
use burn_aten::nn::Linear;

use crate::Ops;

/// The float type that a model's matrices are kept in. It computes in f32 either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// f32, whatever the files hold.
    F32,
    /// f16 or bf16 where the files hold that, which halves the bytes that each token reads.
    /// With [`Ops::Stock`], or on a device that lacks the type, this is f32 too.
    Stored,
}

/// A layer norm's parameters. Burn's module and ours hide `epsilon`, so neither suits both [`Ops`].
#[derive(Module, Debug)]
pub(crate) struct LayerNorm {
    pub weight: Param<Tensor<1>>,
    pub bias: Param<Tensor<1>>,
    pub epsilon: f64,
}

/// Gives the floats of the tensor with this name, which must have this shape.
pub(crate) type Source<'a> = &'a mut dyn FnMut(&str, &[usize]) -> Result<TensorData>;

/// Builds layers on `device`, laid out as suits `ops`.
pub(crate) struct Weights<'a> {
    pub source: Source<'a>,
    pub ops: Ops,
    pub precision: Precision,
    pub device: &'a Device,
}

impl Weights<'_> {
    /// In the type that `precision` asks for.
    pub fn tensor<const D: usize>(&mut self, name: &str, shape: [usize; D]) -> Result<Tensor<D>> {
        let data = (self.source)(name, &shape)?;
        let stored = data.dtype();
        let keep = self.precision == Precision::Stored
            && self.ops == Ops::Ours
            && matches!(stored, DType::F16 | DType::BF16)
            && self.device.supports_dtype(stored);
        let dtype = if keep { stored } else { DType::F32 };
        Ok(Tensor::from_data(data.convert_dtype(dtype), (self.device, dtype)))
    }

    pub fn embedding(&mut self, name: &str, shape: [usize; 2]) -> Result<Embedding> {
        let table = self.tensor(&format!("{name}.weight"), shape)?;
        Ok(Embedding { weight: Param::from_tensor(table) })
    }

    pub fn rms_norm(&mut self, name: &str, size: usize, epsilon: f64) -> Result<RmsNorm> {
        Ok(RmsNorm { gamma: self.f32_vector(&format!("{name}.weight"), size)?, epsilon })
    }

    pub fn layer_norm(&mut self, name: &str, size: usize, epsilon: f64) -> Result<LayerNorm> {
        let weight = self.f32_vector(&format!("{name}.weight"), size)?;
        Ok(LayerNorm { weight, bias: self.f32_vector(&format!("{name}.bias"), size)?, epsilon })
    }

    /// One layer that gives the outputs of the named layers side by side. Each of them maps
    /// `inputs` values to `outputs`.
    pub fn linear(
        &mut self,
        names: &[String],
        [inputs, outputs]: [usize; 2],
        bias: bool,
    ) -> Result<Linear> {
        // PyTorch keeps a weight as `[outputs, inputs]`, and Burn the other way round.
        let weight = self.joined(names, "weight", [outputs, inputs])?;
        let bias = bias.then(|| self.joined(names, "bias", [outputs])).transpose()?;
        let weight: Tensor<2> = match self.ops {
            // A view: for a few rows our products are fastest with memory in PyTorch's order.
            Ops::Ours => burn_aten::t(weight),
            // Flattening makes the transpose real. NdArray would copy a mere view in every product.
            Ops::Stock => {
                let width = names.len() * outputs;
                let flat: Tensor<1> = weight.transpose().reshape([inputs * width]);
                flat.reshape([inputs, width])
            }
        };
        Ok(Linear { weight: Param::from_tensor(weight), bias: bias.map(Param::from_tensor) })
    }

    fn f32_vector(&mut self, name: &str, size: usize) -> Result<Param<Tensor<1>>> {
        let data = (self.source)(name, &[size])?.convert::<f32>();
        Ok(Param::from_tensor(Tensor::from_data(data, self.device)))
    }

    fn joined<const D: usize>(
        &mut self,
        names: &[String],
        part: &str,
        shape: [usize; D],
    ) -> Result<Tensor<D>> {
        let parts = names.iter().map(|name| self.tensor(&format!("{name}.{part}"), shape));
        let mut parts = parts.collect::<Result<Vec<_>>>()?;
        if parts.iter().any(|part| part.dtype() != parts[0].dtype()) {
            parts = parts.into_iter().map(|part| part.cast(DType::F32)).collect();
        }
        Ok(Tensor::cat(parts, 0))
    }
}
