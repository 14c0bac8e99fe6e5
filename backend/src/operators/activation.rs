//! Functions of one element: `gelu`, `silu` and `sigmoid`.

use burn_aten_ops::{
    Approximate,
    operators::activation::{Activate, Activation},
};

use super::prelude::*;

functions! {
    /// `x Φ(x)`, where `Φ` is the standard normal distribution function or its tanh approximation.
    ///
    /// Each form has its own gradient.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1>::from_data([0.0, 20.0], &device);
    /// let y = burn_aten::gelu(x, burn_aten::Approximate::Tanh);
    /// y.into_data().assert_eq(&[0.0, 20.0].into(), false);
    /// ```
    fn gelu[const D: usize](x: Tensor<D>, approximate: Approximate) -> Tensor<D> {
        apply(x, |x| activate(x, approximate.into(), None))
    }

    /// [`gelu`], given a buffer for the result.
    ///
    /// The `_out` functions are for callers that plan their memory ahead. They follow the rules of
    /// ExecuTorch, PyTorch's runtime for small devices, which calls every operator in this form.
    ///
    /// On a CPU nothing is allocated for the result if `out` has its shape and is the only handle
    /// to its buffer. Otherwise the result gets a new one. Refuses an `out` of another dtype.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1>::from_data([0.0, 20.0], &device);
    /// let y = burn_aten::gelu_out(x, burn_aten::Approximate::None, Tensor::zeros([2], &device));
    /// y.into_data().assert_eq(&[0.0, 20.0].into(), false);
    /// ```
    fn gelu_out[const D: usize](
        x: Tensor<D>,
        approximate: Approximate,
        out: Tensor<D>,
    ) -> Tensor<D> {
        let out = Raw::from_tensor(out)?;
        apply(x, |x| activate(x, approximate.into(), Some(out)))
    }

    /// `x sigmoid(x)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let y = burn_aten::silu(Tensor::<1>::from_data([0.0, 40.0], &device));
    /// y.into_data().assert_eq(&[0.0, 40.0].into(), false);
    /// ```
    fn silu[const D: usize](x: Tensor<D>) -> Tensor<D> {
        apply(x, |x| activate(x, Activation::Silu, None))
    }

    /// `1 / (1 + e^-x)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let y = burn_aten::sigmoid(Tensor::<1>::from_data([0.0, 40.0], &device));
    /// y.into_data().assert_eq(&[0.5, 1.0].into(), false);
    /// ```
    fn sigmoid[const D: usize](x: Tensor<D>) -> Tensor<D> {
        apply(x, |x| activate(x, Activation::Sigmoid, None))
    }
}

rows! { ATEN;
    "gelu.default" (this: Raw, approximate: Approximate = "none")
        => activate(this, approximate.into(), None);
    "gelu.out" (this: Raw, approximate: Approximate = "none", out: Raw)
        => activate(this, approximate.into(), Some(out));
    "silu.default" (this: Raw) => activate(this, Activation::Silu, None);
    "sigmoid.default" (this: Raw) => activate(this.into_float()?, Activation::Sigmoid, None);
}

fn activate(x: Raw, activation: Activation, out: Option<Raw>) -> Checked<Raw> {
    Raw::call(Activate(activation), [x], out)
}

/// [`gelu`](crate::gelu()) as a module.
#[derive(Module, Debug, Default)]
pub struct Gelu {
    /// Whether the tanh form stands in for the erf form.
    pub approximate: bool,
}

impl Gelu {
    /// The erf form.
    pub fn new() -> Self {
        Self { approximate: false }
    }

    /// The tanh form.
    pub fn new_approximate() -> Self {
        Self { approximate: true }
    }

    /// Maps each element.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        crate::gelu(input, gelu_form(self.approximate))
    }
}

/// Burn's modules choose the form of gelu with a flag.
pub(super) fn gelu_form(approximate: bool) -> Approximate {
    if approximate { Approximate::Tanh } else { Approximate::None }
}
