//! `glu`: a sigmoid gate on the two halves of one dim.

use ndarray::{Array, ArrayRef, Dimension};

use super::{
    activation::Activation,
    gate::{Gate, GateBackward},
    prelude::*,
};
use crate::{
    Error, Float,
    array::{run, run_into, source},
    named,
    shape::existing_dim,
};

/// `x → y` of `dtype`: the first half of `dim` times the sigmoid of the second.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Glu {
    pub dim: usize,
    pub dtype: DType,
}

/// `grad, x → dx`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GluBackward {
    pub dim: usize,
}

impl Glu {
    pub fn new(shape: &[usize], dim: impl Index, dtype: DType) -> Checked<Self> {
        Ok(Self { dim: existing_dim(shape, dim)?, dtype })
    }
}

impl Operator for Glu {
    const NAME: &'static str = "glu";
    const PLACEMENT: Placement = Placement { order_of: Some(0), in_place: false };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [x] = check::exactly(inputs)?;
        check::float("self", x.dtype)?;
        let mut y = Spec::new(&x.shape, check::float("out", self.dtype)?);
        let dim = existing_dim(&x.shape, self.dim)?;
        if !x.shape[dim].is_multiple_of(2) {
            return Err(ErrorKind::invalid(format!("the size of dim {dim}"), "even", x.shape[dim]));
        }
        y.shape[dim] /= 2;
        Ok(smallvec![y])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        Some(Gradient::new(GluBackward { dim: self.dim }, [Saved::Input(0)], [0]).recomputed())
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let [up, gate] = &inputs[0].split_at(self.dim, inputs[0].shape()[self.dim] / 2);
        Gate(Activation::Sigmoid).cpu(&[gate, up], outputs)
    }
}

impl Operator for GluBackward {
    const NAME: &'static str = "glu_backward";
    const PLACEMENT: Placement = Placement { order_of: Some(1), in_place: false };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [grad, x] = check::exactly(inputs)?;
        let y = Glu { dim: self.dim, dtype: x.dtype }.outputs(&inputs[1..])?;
        check::floats_of_shape("grad", grad, &y[0].shape)?;
        Ok(smallvec![x.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([grad, x], [dx]) = tensors(inputs, outputs);
        let half = x.shape()[self.dim] / 2;
        let [up, gate] = &x.split_at(self.dim, half);
        let [dup, dgate] = dx.reborrow().split_at(self.dim, half);
        GateBackward(Activation::Sigmoid).cpu(&[grad, gate, up], &mut [dgate, dup])
    }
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
    named("glu", || run(Glu::new(x.shape(), dim, T::DTYPE)?, &[source(x)]))
}

/// [`glu`] into an `out` of any float type, which is treated as in [`gelu_out`](crate::gelu_out).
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
    named("glu_out", || run_into(Glu::new(x.shape(), dim, U::DTYPE)?, x, out))
}
