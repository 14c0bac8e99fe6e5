//! Activations, plain and gated.

use burn::tensor::Tensor;
use burn_aten_ops::{Approximate, Index, plan::Activation};

use super::apply;
use crate::{operators, raw::Raw};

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
        apply(x, |x| operators::activate(x, approximate.into(), None))
    }

    /// [`gelu`], given a buffer for the result.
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
        apply(x, |x| operators::activate(x, approximate.into(), Some(out)))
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
        apply(x, |x| operators::activate(x, Activation::Silu, None))
    }

    /// `a sigmoid(b)`, where `a` and `b` are the two halves of `dim`. Refuses an odd size.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let y = burn_aten::glu(Tensor::<1>::from_data([2.0, 6.0, 0.0, 0.0], &device), -1);
    /// y.into_data().assert_eq(&[1.0, 3.0].into(), false);
    /// ```
    fn glu[const D: usize](x: Tensor<D>, dim: impl Index) -> Tensor<D> {
        apply(x, |x| operators::glu(x, dim, None))
    }

    /// [`glu`], given a buffer as in [`gelu_out`]. The result has the dtype of `out`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1>::from_data([2.0, 6.0, 0.0, 0.0], &device);
    /// let y = burn_aten::glu_out(x, -1, Tensor::zeros([2], &device));
    /// y.into_data().assert_eq(&[1.0, 3.0].into(), false);
    /// ```
    fn glu_out[const D: usize](x: Tensor<D>, dim: impl Index, out: Tensor<D>) -> Tensor<D> {
        let out = Raw::from_tensor(out)?;
        apply(x, |x| operators::glu(x, dim, Some(out)))
    }

    /// `silu(gate) up`, in one pass forward and one backward.
    ///
    /// Refuses unequal shapes or dtypes: nothing is broadcast.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let gate = Tensor::<1>::from_data([0.0, 40.0], &device);
    /// let y = burn_aten::swiglu(gate, Tensor::from_data([3.0, 2.0], &device));
    /// y.into_data().assert_eq(&[0.0, 80.0].into(), false);
    /// ```
    fn swiglu[const D: usize](gate: Tensor<D>, up: Tensor<D>) -> Tensor<D> {
        apply(gate, |gate| operators::gate(gate, Raw::from_tensor(up)?, Activation::Silu))
    }

    /// `gelu(gate) up`, by the rules of [`swiglu`].
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let gate = Tensor::<1>::from_data([0.0, 20.0], &device);
    /// let up = Tensor::from_data([3.0, 2.0], &device);
    /// let y = burn_aten::geglu(gate, up, burn_aten::Approximate::None);
    /// y.into_data().assert_eq(&[0.0, 40.0].into(), false);
    /// ```
    fn geglu[const D: usize](
        gate: Tensor<D>,
        up: Tensor<D>,
        approximate: Approximate,
    ) -> Tensor<D> {
        apply(gate, |gate| operators::gate(gate, Raw::from_tensor(up)?, approximate.into()))
    }
}
