//! Activations and `rms_norm`. Halves are computed in `f32` and rounded once.

use ndarray::{Array, ArrayRef, Dimension};

use super::{map, map_into, run, source, spec};
use crate::{
    Approximate, Error, Float, Index,
    plan::{Activation, Checked, check, named},
};

/// `x Φ(x)`, where `Φ` is the standard normal distribution function or its tanh approximation.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::gelu(&array![0.0f32, 20.0], ops::Approximate::Tanh)?, array![0.0, 20.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn gelu<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    approximate: Approximate,
) -> Result<Array<T, D>, Error> {
    named("gelu", || map(x, &check::activate(&spec(x), approximate.into())?))
}

/// [`gelu`] into `out`. Nothing is allocated if `out` has the result's shape; otherwise it is
/// replaced. Refuses an `out` of another rank.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let mut out = array![9.0f32, 9.0];
/// ops::gelu_out(&array![0.0, 20.0], ops::Approximate::None, &mut out)?;
/// assert_eq!(out, array![0.0, 20.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn gelu_out<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    approximate: Approximate,
    out: &mut Array<T, D>,
) -> Result<(), Error> {
    named("gelu_out", || map_into(x, &check::activate(&spec(x), approximate.into())?, out))
}

/// `x sigmoid(x)`.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::silu(&array![0.0f32, 40.0])?, array![0.0, 40.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn silu<T: Float, D: Dimension>(x: &ArrayRef<T, D>) -> Result<Array<T, D>, Error> {
    named("silu", || map(x, &check::activate(&spec(x), Activation::Silu)?))
}

/// `a sigmoid(b)`, where `a` and `b` are the halves of `dim`.
///
/// Refuses an odd size and a 0-dim array.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::glu(&array![2.0, 6.0, 0.0, 0.0], -1)?, array![1.0, 3.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn glu<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<Array<T, D>, Error> {
    named("glu", || map(x, &check::glu(&spec(x), dim, T::DTYPE)?))
}

/// [`glu`] into an `out` of any float type, which is treated as in [`gelu_out`].
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let mut out = array![0.0f64];
/// ops::glu_out(&array![2.0f32, 6.0, 0.0, 0.0], -1, &mut out)?;
/// assert_eq!(out, array![1.0, 3.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn glu_out<T: Float, U: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    out: &mut Array<U, D>,
) -> Result<(), Error> {
    named("glu_out", || map_into(x, &check::glu(&spec(x), dim, U::DTYPE)?, out))
}

/// `silu(gate) up` in one pass. Refuses unequal shapes: nothing is broadcast.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::swiglu(&array![0.0f32, 40.0], &array![3.0, 2.0])?, array![0.0, 80.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn swiglu<T: Float, D: Dimension>(
    gate: &ArrayRef<T, D>,
    up: &ArrayRef<T, D>,
) -> Result<Array<T, D>, Error> {
    named("swiglu", || gated(gate, up, Activation::Silu))
}

/// `gelu(gate) up` in one pass. Refuses unequal shapes: nothing is broadcast.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let y = ops::geglu(&array![0.0f32, 20.0], &array![3.0, 2.0], ops::Approximate::None)?;
/// assert_eq!(y, array![0.0, 40.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn geglu<T: Float, D: Dimension>(
    gate: &ArrayRef<T, D>,
    up: &ArrayRef<T, D>,
    approximate: Approximate,
) -> Result<Array<T, D>, Error> {
    named("geglu", || gated(gate, up, approximate.into()))
}

/// `x / √(mean(x²) + eps)`, with the mean over the trailing dims of `normalized_shape`.
///
/// `eps` defaults to the epsilon of the type computed in. Refuses sizes that `x` does not end in.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::rms_norm(&array![[2.0, -2.0]], &[2], Some(0.0))?, array![[1.0, -1.0]]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn rms_norm<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    normalized_shape: &[impl Index],
    eps: Option<f64>,
) -> Result<Array<T, D>, Error> {
    named("rms_norm", || map(x, &check::rms_norm(&spec(x), normalized_shape, None, eps)?))
}

/// [`rms_norm`] over the shape of `weight`, times `weight`.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let y = ops::rms_norm_weighted(&array![[2.0, -2.0]], &array![3.0, 5.0], Some(0.0))?;
/// assert_eq!(y, array![[3.0, -5.0]]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn rms_norm_weighted<T: Float, D: Dimension, W: Dimension>(
    x: &ArrayRef<T, D>,
    weight: &ArrayRef<T, W>,
    eps: Option<f64>,
) -> Result<Array<T, D>, Error> {
    named("rms_norm_weighted", || {
        let call = check::rms_norm(&spec(x), weight.shape(), Some(&spec(weight)), eps)?;
        run(&call, &[source(x), source(weight)], x.ndim())
    })
}

fn gated<T: Float, D: Dimension>(
    gate: &ArrayRef<T, D>,
    up: &ArrayRef<T, D>,
    activation: Activation,
) -> Checked<Array<T, D>> {
    let call = check::gate(&spec(gate), &spec(up), activation)?;
    run(&call, &[source(gate), source(up)], gate.ndim())
}
