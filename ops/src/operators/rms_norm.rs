//! `rms_norm`: each lane over its root mean square.

use ndarray::{Array, ArrayRef, Dimension};

use super::{
    normalization::{self, Centering, Routine},
    prelude::*,
};
use crate::{
    Error, Float,
    array::{run, source, spec},
    named,
};

/// `x, [weight] → y`, over the trailing `dims`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RmsNorm {
    pub dims: DimSet,
    pub eps: f64,
}

/// `grad, x, [weight] → dx, [dweight]`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RmsNormBackward {
    pub dims: DimSet,
    pub eps: f64,
    pub weight_grad: bool,
}

impl RmsNorm {
    /// `eps` defaults to the epsilon of `f64` for such an input, and else to that of `f32`.
    pub fn new(x: &Spec, normalized_shape: &[impl Index], eps: Option<f64>) -> Checked<Self> {
        let epsilon = if x.dtype == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
        let dims = normalization::trailing_dims(&x.shape, normalized_shape)?;
        Ok(Self { dims, eps: eps.unwrap_or(epsilon) })
    }
}

impl Operator for RmsNorm {
    const NAME: &'static str = "rms_norm";
    const PLACEMENT: Placement = Placement { order_of: None, in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        normalization::outputs(inputs, self.dims, if inputs.len() > 1 { &["weight"] } else { &[] })
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, inputs: &[Spec], wanted: &[bool]) -> Option<Gradient> {
        let weight_grad = wanted.get(1) == Some(&true);
        let backward = RmsNormBackward { dims: self.dims, eps: self.eps, weight_grad };
        let (saved, of_inputs) =
            ((0..inputs.len()).map(Saved::Input), 0..=usize::from(weight_grad));
        Some(Gradient::new(backward, saved, of_inputs).recomputed())
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let (x, weight) = (inputs[0], inputs.get(1).copied());
        let routine = Routine::<Uncentered>::new(self.dims, self.eps, x);
        routine.forward(x, weight, None, &mut outputs[0]);
        Ok(())
    }
}

impl Operator for RmsNormBackward {
    const NAME: &'static str = "rms_norm_backward";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        normalization::backward_outputs(inputs, self.dims, self.weight_grad)
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(0.0)
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        Routine::<Uncentered>::new(self.dims, self.eps, inputs[1]).backward(inputs, outputs)
    }
}

struct Uncentered;

impl Centering for Uncentered {
    const SUBTRACTS_MEAN: bool = false;
    const GAIN: f64 = 1.0;

    fn center<S: Simd, V: Floats<S>>(
        group: &mut Group<'_, S, V>,
        _: In,
        _: f64,
    ) -> [Lanes<S, V>; 2] {
        [(); 2].map(|()| group.full(Default::default()))
    }

    #[inline(always)]
    fn deviation<S: Simd, V: Floats<S>>(x: V, _: [V; 2]) -> V {
        x
    }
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
    named("rms_norm", || run(RmsNorm::new(&spec(x), normalized_shape, eps)?, &[source(x)]))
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
        run(RmsNorm::new(&spec(x), weight.shape(), eps)?, &[source(x), source(weight)])
    })
}
