//! `layer_norm`: `rms_norm` of each lane less its mean, plus a bias.

use burn_aten_ops::operators::layer_norm as op;

use super::prelude::*;

functions! {
    /// `(x - mean) / √(variance + eps) · weight + bias`, with the mean and the biased variance over
    /// the trailing `normalized_shape`. PyTorch's default `eps` is `1e-5`.
    ///
    /// The variance does not cancel when the mean is large. The weight and the bias may be of any
    /// float dtype, and the result has that of `x`. Refuses sizes that `x` does not end in, and a
    /// weight or bias of another shape than those.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1002.0, 998.0]], &device);
    /// let bias = Tensor::<1>::from_data([3.0, 5.0], &device);
    /// let y = burn_aten::layer_norm(x, [2], None, Some(bias), 0.0);
    /// y.into_data().assert_eq(&[[4.0, 4.0]].into(), false);
    /// ```
    fn layer_norm[const D: usize, const W: usize](
        x: Tensor<D>,
        normalized_shape: [impl Index; W],
        weight: Option<Tensor<W>>,
        bias: Option<Tensor<W>>,
        eps: f64,
    ) -> Tensor<D> {
        let [weight, bias] = [weight, bias].map(|each| each.map(Raw::from_tensor).transpose());
        apply(x, |x| run(x, &normalized_shape, weight?, bias?, eps))
    }
}

rows! { ATEN;
    "layer_norm.default" (
        input: Raw, normalized_shape: Vec<i64>, weight: Option<Raw> = NONE,
        bias: Option<Raw> = NONE, eps: f64 = 1e-5, _cudnn_enable: bool = true
    ) => run(input, &normalized_shape, weight, bias, eps);
}

fn run(
    x: Raw,
    normalized_shape: &[impl Index],
    weight: Option<Raw>,
    bias: Option<Raw>,
    eps: f64,
) -> Checked<Raw> {
    let plain = op::LayerNorm::new(&x.shape(), normalized_shape, eps)?;
    let norm = op::LayerNorm { has_weight: weight.is_some(), has_bias: bias.is_some(), ..plain };
    Raw::call(norm, [x].into_iter().chain(weight).chain(bias), None)
}

/// Builds a [`LayerNorm`].
#[derive(Config, Debug)]
pub struct LayerNormConfig {
    /// The size of the input's last dim.
    pub d_model: usize,
    /// Added to the variance.
    #[config(default = 1e-5)]
    pub epsilon: f64,
    /// Whether a bias is added.
    #[config(default = true)]
    pub bias: bool,
}

impl LayerNormConfig {
    /// A new module on `device`, with a weight of ones and a bias of zeros.
    pub fn init(&self, device: &Device) -> LayerNorm {
        LayerNorm {
            gamma: Initializer::Ones.init([self.d_model], device),
            beta: self.bias.then(|| Initializer::Zeros.init([self.d_model], device)),
            epsilon: self.epsilon,
        }
    }
}

/// [`layer_norm`](crate::layer_norm()) over the last dim.
#[derive(Module, Debug)]
pub struct LayerNorm {
    /// The weight, under the name that Burn saves it by.
    pub gamma: Param<Tensor<1>>,
    /// The bias, likewise.
    pub beta: Option<Param<Tensor<1>>>,
    epsilon: f64,
}

impl LayerNorm {
    /// Normalises each row of a `[..., d_model]` tensor.
    ///
    /// # Panics
    ///
    /// If the last dim is not `d_model` long.
    #[track_caller]
    pub fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        let (gamma, beta) = (self.gamma.val(), self.beta.as_ref().map(Param::val));
        let shape = gamma.dims();
        crate::layer_norm(x, shape, Some(gamma), beta, self.epsilon)
    }
}
