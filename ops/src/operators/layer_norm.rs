//! `layer_norm`: `rms_norm` of each lane less its mean, plus a bias.

use super::{
    normalization::{self, Centering, Routine},
    prelude::*,
    sum::Sum,
};

/// `x, [weight], [bias] → y`, over the trailing `dims`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LayerNorm {
    pub dims: DimSet,
    pub eps: f64,
    pub has_weight: bool,
    pub has_bias: bool,
}

/// `grad, x, [weight] → dx, [dweight], [dbias]`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LayerNormBackward {
    pub dims: DimSet,
    pub eps: f64,
    pub weight_grad: bool,
    /// The dtype of the bias, if its gradient is wanted.
    pub bias_grad: Option<DType>,
}

impl LayerNorm {
    /// The norm with no weight and no bias.
    pub fn new(shape: &[usize], normalized_shape: &[impl Index], eps: f64) -> Checked<Self> {
        let dims = normalization::trailing_dims(shape, normalized_shape)?;
        Ok(Self { dims, eps, has_weight: false, has_bias: false })
    }

    /// The positions of the weight and of the bias among the inputs.
    pub fn parameters(&self) -> [Option<usize>; 2] {
        [self.has_weight.then_some(1), self.has_bias.then_some(1 + usize::from(self.has_weight))]
    }
}

impl Operator for LayerNorm {
    const NAME: &'static str = "layer_norm";
    const PLACEMENT: Placement = Placement { order_of: None, in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let names: &[_] = match (self.has_weight, self.has_bias) {
            (true, true) => &["weight", "bias"],
            (true, false) => &["weight"],
            (false, true) => &["bias"],
            (false, false) => &[],
        };
        normalization::outputs(inputs, self.dims, names)
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, inputs: &[Spec], wanted: &[bool]) -> Option<Gradient> {
        let [weight, bias] = self.parameters().map(|at| at.filter(|&at| wanted[at]));
        let (weight_grad, bias_grad) = (weight.is_some(), bias.map(|at| inputs[at].dtype));
        let backward = LayerNormBackward { dims: self.dims, eps: self.eps, weight_grad, bias_grad };
        let saved = (0..=usize::from(self.has_weight)).map(Saved::Input);
        Some(Gradient::new(backward, saved, [0].into_iter().chain(weight).chain(bias)).recomputed())
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let (x, [weight, bias]) = (inputs[0], self.parameters().map(|at| at.map(|at| inputs[at])));
        Routine::<Centered>::new(self.dims, self.eps, x).forward(x, weight, bias, &mut outputs[0]);
        Ok(())
    }
}

impl Operator for LayerNormBackward {
    const NAME: &'static str = "layer_norm_backward";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let mut outputs = normalization::backward_outputs(inputs, self.dims, self.weight_grad)?;
        if let Some(dtype) = self.bias_grad {
            let shape = &inputs[1].shape;
            let shape = self.dims.complement(shape.len()).remove(shape);
            outputs.push(Spec { shape, dtype: check::float("bias", dtype)? });
        }
        Ok(outputs)
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(0.0)
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let (grad, x) = (inputs[0], inputs[1]);
        let (outputs, dbias) = outputs.split_at_mut(1 + usize::from(self.weight_grad));
        if self.bias_grad.is_some() {
            Sum { dims: self.dims.complement(x.shape().len()) }.cpu(&[grad], dbias)?;
        }
        Routine::<Centered>::new(self.dims, self.eps, x).backward(inputs, outputs)
    }
}

/// Subtracts the mean, in two parts: the lane's first element (the *origin*), and the mean distance
/// from that (the *offset*). As one float, a large mean would lose the digits in which the elements
/// differ.
pub(super) struct Centered;

impl Centering for Centered {
    const SUBTRACTS_MEAN: bool = true;
    /// Both sides are halved first, so that their difference cannot overflow.
    const GAIN: f64 = 0.5;

    fn center<S: Simd, V: Floats<S>>(
        group: &mut Group<'_, S, V>,
        x: In,
        len: f64,
    ) -> [Lanes<S, V>; 2] {
        let [origin] =
            with!(lanewise([&group.read(x)]), |[first]| [first * first.full(Self::GAIN)]);
        // Each term is divided first, so that the sum cannot overflow either.
        let share = len.recip();
        let [offset] = with!(group.fold(Add, [x], [&origin]), move |[x], [origin]| {
            [x.mul_add(x.full(Self::GAIN), -origin) * x.full(share)]
        });
        [origin, offset]
    }

    #[inline(always)]
    fn deviation<S: Simd, V: Floats<S>>(x: V, [origin, offset]: [V; 2]) -> V {
        x.mul_add(x.full(Self::GAIN), -origin) - offset
    }
}
