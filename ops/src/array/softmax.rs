//! The softmaxes.

use ndarray::{Array, ArrayRef, Dimension};

use super::{layout, map, map_into, spec};
use crate::{
    Error, ErrorKind, Float, Index,
    plan::{Checked, SoftmaxForm, check, named},
};

/// `exp(x) / Σ exp(x)` along `dim`. A lane of only -∞ becomes NaN.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::softmax(&array![1.0, f32::NEG_INFINITY, 1.0], 0)?, array![0.5, 0.0, 0.5]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn softmax<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<Array<T, D>, Error> {
    named("softmax", || normalize(x, dim, SoftmaxForm::Plain))
}

/// `x - ln Σ exp(x)` along `dim`.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let y = ops::log_softmax(&array![3.0f64, 3.0], 0)?;
/// assert!((y[0] + std::f64::consts::LN_2).abs() < 1e-12);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn log_softmax<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<Array<T, D>, Error> {
    named("log_softmax", || normalize(x, dim, SoftmaxForm::Log))
}

/// As [`softmax`], but a lane of only -∞ becomes 0: a query that may attend to nothing.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::safe_softmax(&array![f32::NEG_INFINITY], 0)?, array![0.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn safe_softmax<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<Array<T, D>, Error> {
    named("safe_softmax", || normalize(x, dim, SoftmaxForm::Safe))
}

/// [`softmax`] of `x` cast to `U`, in one pass. Refuses a `U` that does not hold every `T`.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let y: ndarray::Array1<f64> = ops::softmax_as(&array![1.0f32, 1.0], 0)?;
/// assert_eq!(y, array![0.5, 0.5]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn softmax_as<U: Float, T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<Array<U, D>, Error> {
    named("softmax_as", || normalize(x, dim, SoftmaxForm::Plain))
}

/// [`log_softmax`] of `x` cast to `U`, as in [`softmax_as`].
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let y: ndarray::Array1<f64> = ops::log_softmax_as(&array![3.0f32, 3.0], 0)?;
/// assert!((y[0] + std::f64::consts::LN_2).abs() < 1e-12);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn log_softmax_as<U: Float, T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<Array<U, D>, Error> {
    named("log_softmax_as", || normalize(x, dim, SoftmaxForm::Log))
}

/// [`softmax`] into `out`, which is treated as in [`gelu_out`](crate::gelu_out).
///
/// As ExecuTorch does, it refuses an `x` or `out` in neither row-major nor channels-last dim order.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let mut out = array![0.0, 0.0];
/// ops::softmax_out(&array![1.0, 1.0], 0, &mut out)?;
/// assert_eq!(out, array![0.5, 0.5]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn softmax_out<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    out: &mut Array<T, D>,
) -> Result<(), Error> {
    named("softmax_out", || normalize_into(x, dim, SoftmaxForm::Plain, out))
}

/// [`log_softmax`] into `out`, by the rules of [`softmax_out`].
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let mut out = array![0.0, 0.0];
/// ops::log_softmax_out(&array![3.0f64, 3.0], 0, &mut out)?;
/// assert!((out[0] + std::f64::consts::LN_2).abs() < 1e-12);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn log_softmax_out<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    out: &mut Array<T, D>,
) -> Result<(), Error> {
    named("log_softmax_out", || normalize_into(x, dim, SoftmaxForm::Log, out))
}

fn normalize<T: Float, U: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    form: SoftmaxForm,
) -> Checked<Array<U, D>> {
    if !check::widens(T::DTYPE, U::DTYPE) {
        return Err(ErrorKind::invalid("dtype", format!("{} or wider", T::DTYPE), U::DTYPE));
    }
    map(x, &check::softmax(&spec(x), dim, form, Some(U::DTYPE))?)
}

fn normalize_into<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    form: SoftmaxForm,
    out: &mut Array<T, D>,
) -> Checked<()> {
    let call = check::softmax(&spec(x), dim, form, None)?;
    check::dim_order("self", &layout(x))?;
    check::dim_order("out", &layout(out))?;
    map_into(x, &call, out)
}
