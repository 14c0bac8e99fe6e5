//! `rms_norm`: each lane over its root mean square.

use burn_aten_ops::operators::rms_norm as op;

use super::prelude::*;

functions! {
    /// `x / √(mean(x²) + eps) · weight`, with the mean over the trailing `normalized_shape`.
    ///
    /// The weight may be of any float dtype, and the result has that of `x`. `eps` defaults to the
    /// epsilon of `f64` for such an `x`, and else to that of `f32`. Refuses sizes that `x` does not
    /// end in, and a weight of another shape than those.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[2.0, -2.0]], &device);
    /// let weight = Tensor::<1>::from_data([3.0, 5.0], &device);
    /// let y = burn_aten::rms_norm(x, [2], Some(weight), Some(0.0));
    /// y.into_data().assert_eq(&[[3.0, -5.0]].into(), false);
    /// ```
    fn rms_norm[const D: usize, const W: usize](
        x: Tensor<D>,
        normalized_shape: [impl Index; W],
        weight: Option<Tensor<W>>,
        eps: Option<f64>,
    ) -> Tensor<D> {
        let weight = weight.map(Raw::from_tensor).transpose()?;
        apply(x, |x| run(x, &normalized_shape, weight, eps))
    }
}

rows! { ATEN;
    "rms_norm.default" (
        input: Raw, normalized_shape: Vec<i64>, weight: Option<Raw> = NONE,
        eps: Option<f64> = NONE
    ) => run(input, &normalized_shape, weight, eps);
}

fn run(
    x: Raw,
    normalized_shape: &[impl Index],
    weight: Option<Raw>,
    eps: Option<f64>,
) -> Checked<Raw> {
    let norm = op::RmsNorm::new(&x.spec(), normalized_shape, eps)?;
    Raw::call(norm, [x].into_iter().chain(weight), None)
}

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
