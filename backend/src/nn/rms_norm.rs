//! Normalisation by the root mean square.

use burn::{
    config::Config,
    module::{Module, Param},
    nn::Initializer,
    tensor::{Device, Tensor},
};

/// Builds an [`RmsNorm`].
#[derive(Config, Debug)]
pub struct RmsNormConfig {
    /// The size of the input's last dim.
    pub d_model: usize,
    /// Added to the mean square.
    #[config(default = 1e-5)]
    pub epsilon: f64,
}

impl RmsNormConfig {
    /// A new module on `device`, with a weight of ones.
    ///
    /// # Panics
    ///
    /// If `epsilon` is not above zero.
    #[track_caller]
    pub fn init(&self, device: &Device) -> RmsNorm {
        let epsilon = self.epsilon;
        assert!(epsilon > 0.0, "RmsNorm: epsilon must be above zero, but is {epsilon}");
        RmsNorm { gamma: Initializer::Ones.init([self.d_model], device), epsilon }
    }
}

/// `x / sqrt(mean(x²) + epsilon) * gamma` over the last dim, by [`rms_norm`](crate::rms_norm()).
#[derive(Module, Debug)]
pub struct RmsNorm {
    /// The weight, under the name that Burn saves it by.
    pub gamma: Param<Tensor<1>>,
    /// Added to the mean square.
    pub epsilon: f64,
}

impl RmsNorm {
    /// Normalises each row of a `[..., d_model]` tensor.
    ///
    /// # Panics
    ///
    /// If the last dim is not `d_model` long.
    #[track_caller]
    pub fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        let gamma = self.gamma.val();
        let shape = gamma.dims();
        crate::rms_norm(x, shape, Some(gamma), Some(self.epsilon))
    }
}
