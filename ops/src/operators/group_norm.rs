//! `group_norm`: `layer_norm` over each group of channels, with a weight and a bias for each channel.

use super::{layer_norm::Centered, normalization::Routine, prelude::*, sum::Sum};

/// `x, [weight], [bias] → y`
///
/// `x` is `[batch, groups, channels in a group, the rest]`, and each parameter is
/// `[groups, channels in a group, 1]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupNorm {
    pub eps: f64,
    pub has_weight: bool,
    pub has_bias: bool,
}

/// `grad, x, [weight] → dx, [dweight], [dbias]`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupNormBackward {
    pub eps: f64,
    pub weight_grad: bool,
    /// The dtype of the bias, if its gradient is wanted.
    pub bias_grad: Option<DType>,
}

impl GroupNorm {
    /// The dims of a lane.
    pub fn dims() -> DimSet {
        (2..4).collect()
    }

    /// The positions of the weight and of the bias among the inputs.
    pub fn parameters(&self) -> [Option<usize>; 2] {
        [self.has_weight.then_some(1), self.has_bias.then_some(1 + usize::from(self.has_weight))]
    }
}

/// The shape of a parameter.
fn parameter_shape(x: &Spec) -> Checked<[usize; 3]> {
    let [_, groups, channels, _] = check::sizes("input", x)?;
    Ok([groups, channels, 1])
}

impl Operator for GroupNorm {
    const NAME: &'static str = "group_norm";
    const PLACEMENT: Placement = Placement { order_of: Some(0), in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let count = 1 + usize::from(self.has_weight) + usize::from(self.has_bias);
        if inputs.len() != count {
            return Err(check::wrong_count(count, inputs));
        }
        let (x, shape) = (&inputs[0], parameter_shape(&inputs[0])?);
        check::float("input", x.dtype)?;
        for (name, at) in ["weight", "bias"].into_iter().zip(self.parameters()) {
            at.map_or(Ok(()), |at| check::floats_of_shape(name, &inputs[at], &shape))?;
        }
        Ok(smallvec![x.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, inputs: &[Spec], wanted: &[bool]) -> Option<Gradient> {
        let [weight, bias] = self.parameters().map(|at| at.filter(|&at| wanted[at]));
        let (weight_grad, bias_grad) = (weight.is_some(), bias.map(|at| inputs[at].dtype));
        let backward = GroupNormBackward { eps: self.eps, weight_grad, bias_grad };
        let saved = (0..=usize::from(self.has_weight)).map(Saved::Input);
        Some(Gradient::new(backward, saved, [0].into_iter().chain(weight).chain(bias)).recomputed())
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let (x, [weight, bias]) = (inputs[0], self.parameters().map(|at| at.map(|at| inputs[at])));
        let routine = Routine::<Centered>::new(Self::dims(), self.eps, x);
        routine.forward(x, weight, bias, &mut outputs[0]);
        Ok(())
    }
}

impl Operator for GroupNormBackward {
    const NAME: &'static str = "group_norm_backward";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [grad, x, ..] = inputs else { return Err(check::wrong_count("2 or 3", inputs)) };
        let has_weight = self.weight_grad || inputs.len() > 2;
        let mut outputs =
            GroupNorm { eps: self.eps, has_weight, has_bias: false }.outputs(&inputs[1..])?;
        check::floats_of_shape("grad", grad, &x.shape)?;
        outputs.extend(self.weight_grad.then(|| inputs[2].clone()));
        if let Some(dtype) = self.bias_grad {
            outputs.push(Spec::new(&parameter_shape(x)?, check::float("bias", dtype)?));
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
        let (outputs, dbias) = outputs.split_at_mut(1 + usize::from(self.weight_grad));
        if self.bias_grad.is_some() {
            Sum { dims: [0, 3].into_iter().collect() }.cpu(&inputs[..1], dbias)?;
        }
        Routine::<Centered>::new(GroupNorm::dims(), self.eps, inputs[1]).backward(inputs, outputs)
    }
}
