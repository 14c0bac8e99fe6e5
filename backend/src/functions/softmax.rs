//! The softmaxes.

use burn::tensor::{FloatDType, Tensor};
use burn_aten_ops::{Index, plan::SoftmaxForm};

use super::apply;
use crate::{dtype::from_burn, operators, raw::Raw};

functions! {
    /// `exp(x) / Σ exp(x)` along `dim`. A masked element, -∞, becomes 0; a lane of only those, NaN.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1>::from_data([1.0, f32::NEG_INFINITY, 1.0], &device);
    /// burn_aten::softmax(x, -1).into_data().assert_eq(&[0.5, 0.0, 0.5].into(), false);
    /// ```
    fn softmax[const D: usize](x: Tensor<D>, dim: impl Index) -> Tensor<D> {
        apply(x, |x| operators::softmax(x, dim, SoftmaxForm::Plain, None))
    }

    /// `x - ln Σ exp(x)` along `dim`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let y = burn_aten::log_softmax(Tensor::<1>::ones([2], &device), -1);
    /// assert!((burn_aten::item(burn_aten::max(y)) - 0.5f64.ln()).abs() < 1e-6);
    /// ```
    fn log_softmax[const D: usize](x: Tensor<D>, dim: impl Index) -> Tensor<D> {
        apply(x, |x| operators::softmax(x, dim, SoftmaxForm::Log, None))
    }

    /// As [`softmax()`], but a lane of only -∞ becomes 0: a query that may attend to nothing.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1>::from_data([f32::NEG_INFINITY; 2], &device);
    /// burn_aten::safe_softmax(x, -1).into_data().assert_eq(&[0.0, 0.0].into(), false);
    /// ```
    fn safe_softmax[const D: usize](x: Tensor<D>, dim: impl Index) -> Tensor<D> {
        apply(x, |x| operators::softmax(x, dim, SoftmaxForm::Safe, None))
    }

    /// [`softmax()`] of `x` cast to `dtype`. A cast that loses nothing takes no pass of its own.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// use burn::tensor::{DType, FloatDType};
    ///
    /// let y = burn_aten::softmax_as(Tensor::<1>::ones([2], &device), -1, FloatDType::F64);
    /// assert_eq!(y.dtype(), DType::F64);
    /// ```
    fn softmax_as[const D: usize](x: Tensor<D>, dim: impl Index, dtype: FloatDType) -> Tensor<D> {
        let dtype = from_burn(dtype.into())?;
        apply(x, |x| operators::softmax(x, dim, SoftmaxForm::Plain, Some(dtype)))
    }

    /// [`log_softmax`] of `x` cast to `dtype`, as in [`softmax_as`].
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// use burn::tensor::{DType, FloatDType};
    ///
    /// let y = burn_aten::log_softmax_as(Tensor::<1>::ones([2], &device), -1, FloatDType::F64);
    /// assert_eq!(y.dtype(), DType::F64);
    /// ```
    fn log_softmax_as[const D: usize](
        x: Tensor<D>,
        dim: impl Index,
        dtype: FloatDType,
    ) -> Tensor<D> {
        let dtype = from_burn(dtype.into())?;
        apply(x, |x| operators::softmax(x, dim, SoftmaxForm::Log, Some(dtype)))
    }

    /// [`softmax()`], given a buffer as in [`gelu_out`](crate::gelu_out).
    ///
    /// Refuses an `out` of another dtype. On a CPU it also refuses, as ExecuTorch does, an `x` or
    /// `out` in neither row-major nor channels-last dim order.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1>::ones([2], &device);
    /// let y = burn_aten::softmax_out(x, -1, Tensor::zeros([2], &device));
    /// y.into_data().assert_eq(&[0.5, 0.5].into(), false);
    /// ```
    fn softmax_out[const D: usize](x: Tensor<D>, dim: impl Index, out: Tensor<D>) -> Tensor<D> {
        let out = Raw::from_tensor(out)?;
        apply(x, |x| operators::primitive_softmax(x, dim, SoftmaxForm::Plain, false, Some(out)))
    }

    /// [`log_softmax`], given a buffer, by the rules of [`softmax_out`].
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1>::ones([2], &device);
    /// let y = burn_aten::log_softmax_out(x, -1, Tensor::zeros([2], &device));
    /// assert!((burn_aten::item(burn_aten::max(y)) - 0.5f64.ln()).abs() < 1e-6);
    /// ```
    fn log_softmax_out[const D: usize](x: Tensor<D>, dim: impl Index, out: Tensor<D>) -> Tensor<D> {
        let out = Raw::from_tensor(out)?;
        apply(x, |x| operators::primitive_softmax(x, dim, SoftmaxForm::Log, false, Some(out)))
    }
}
