//! The softmaxes.

use burn::tensor::FloatDType;
use burn_aten_ops::operators::softmax::{
    self as op,
    SoftmaxForm::{self, Log, Plain, Safe},
};

use super::prelude::*;
use crate::dtype::from_burn;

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
        apply(x, |x| run(x, dim, Plain, None))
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
        apply(x, |x| run(x, dim, Log, None))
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
        apply(x, |x| run(x, dim, Safe, None))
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
        apply(x, |x| run(x, dim, Plain, Some(dtype)))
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
        apply(x, |x| run(x, dim, Log, Some(dtype)))
    }

    /// [`softmax()`], given a buffer as in [`gelu_out`](crate::gelu_out).
    ///
    /// Refuses an `out` of another dtype. On a CPU it also refuses an `x` or `out` in neither
    /// row-major nor channels-last dim order, as ExecuTorch, PyTorch's runtime for small devices,
    /// does. [`softmax()`] takes any order.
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
        apply(x, |x| primitive_softmax(x, dim, Plain, false, Some(out)))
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
        apply(x, |x| primitive_softmax(x, dim, Log, false, Some(out)))
    }
}

rows! { ATEN;
    "_softmax.default" (this: Raw, dim: i64, half_to_float: bool)
        => primitive_softmax(this, dim, Plain, half_to_float, None);
    "_softmax.out" (this: Raw, dim: i64, half_to_float: bool, out: Raw)
        => primitive_softmax(this, dim, Plain, half_to_float, Some(out));
    "_log_softmax.default" (this: Raw, dim: i64, half_to_float: bool)
        => primitive_softmax(this, dim, Log, half_to_float, None);
    "_log_softmax.out" (this: Raw, dim: i64, half_to_float: bool, out: Raw)
        => primitive_softmax(this, dim, Log, half_to_float, Some(out));
    "softmax.int" (this: Raw, dim: i64, dtype: Option<DType> = NONE)
        => run(this, dim, Plain, dtype);
    "log_softmax.int" (this: Raw, dim: i64, dtype: Option<DType> = NONE)
        => run(this, dim, Log, dtype);
    "_safe_softmax.default" (this: Raw, dim: i64, dtype: Option<DType> = NONE)
        => run(this, dim, Safe, dtype);
}

/// The softmax of `x` cast to `dtype`.
fn run(x: Raw, dim: impl Index, form: SoftmaxForm, dtype: Option<DType>) -> Checked<Raw> {
    let Spec { shape, dtype: own } = x.spec();
    let dtype = dtype.map_or(Ok(own), |dtype| check::float("dtype", dtype))?;
    let softmax = op::Softmax::new(shape.len(), dim, form, dtype)?;
    // The kernel converts floats by itself, so the cast matters only if it rounds some element.
    let exact = own == dtype || check::widens(own, dtype) || own.is_float() && shape.contains(&0);
    let x = if exact { x } else { x.cast(dtype)? };
    Raw::call(softmax, [x], None)
}

/// `_softmax` and `_log_softmax`, whose rules depend on the device.
fn primitive_softmax(
    x: Raw,
    dim: impl Index,
    form: SoftmaxForm,
    half_to_float: bool,
    out: Option<Raw>,
) -> Checked<Raw> {
    let dtype = match x.dtype() {
        own if !half_to_float => own,
        _ if x.is_on_cpu() => {
            return Err(ErrorKind::invalid("half_to_float", "false on a CPU", true));
        }
        DType::F16 | DType::BF16 => DType::F32,
        found => {
            let (argument, expected) = ("self", "a half type with half_to_float");
            return Err(ErrorKind::WrongDType { argument, expected, found });
        }
    };
    let softmax = op::Softmax::new(x.shape().len(), dim, form, dtype)?;
    if let Some(out) = &out
        && let Some((layout, out_layout)) = x.apparent_layout().zip(out.apparent_layout())
    {
        check::dim_order("self", &layout)?;
        check::dim_order("out", &out_layout)?;
    }
    Raw::call(softmax, [x], out)
}

/// [`softmax`](crate::softmax()) as a module.
#[derive(Module, Debug)]
pub struct Softmax {
    dim: isize,
}

impl Softmax {
    /// Normalises along `dim`, which may be negative.
    pub fn new(dim: impl AsIndex) -> Self {
        Self { dim: dim.as_index() }
    }

    /// Turns scores into probabilities.
    ///
    /// # Panics
    ///
    /// If the input has no such dim.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        crate::softmax(input, self.dim)
    }
}

/// [`log_softmax`](crate::log_softmax()) as a module.
#[derive(Module, Debug)]
pub struct LogSoftmax {
    dim: isize,
}

impl LogSoftmax {
    /// Normalises along `dim`, which may be negative.
    pub fn new(dim: impl AsIndex) -> Self {
        Self { dim: dim.as_index() }
    }

    /// Turns scores into the logarithms of probabilities.
    ///
    /// # Panics
    ///
    /// If the input has no such dim.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        crate::log_softmax(input, self.dim)
    }
}
