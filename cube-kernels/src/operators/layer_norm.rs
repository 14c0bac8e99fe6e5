//! `layer_norm`: `rms_norm` of each lane less its mean, plus a bias.

use burn_aten_ops::{
    operators::{
        layer_norm::{LayerNorm, LayerNormBackward},
        sum::Sum,
    },
    shape::DimSet,
};

use super::{
    normalization::{Centering, Routine, Spread},
    prelude::*,
};
use crate::{
    folds::{moments::Moments, whole_powers::squares},
    number::fenced,
};

impl Lower for LayerNorm {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let [weight, bias] = self.parameters().map(|at| at.map(|at| &inputs[at]));
        let routine = Routine { centering: Centered, dims: self.dims, eps: self.eps };
        routine.forward(planner, &inputs[0], weight, bias, &outputs[0])
    }
}

impl Lower for LayerNormBackward {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        // The routine's walk for the weight's gradient gives that of the bias too.
        if let [_, dbias] = outputs
            && !self.weight_grad
        {
            let dims = DimSet::repeated(&dbias.layout.shape, &inputs[0].layout.shape);
            Sum { dims }.lower(planner, &inputs[..1], &outputs[1..])?;
        }
        let outputs = if self.weight_grad { outputs } else { &outputs[..1] };
        Routine { centering: Centered, dims: self.dims, eps: self.eps }
            .backward(planner, inputs, outputs)
    }
}

/// Subtracts the mean, in two parts: the lane's first element (the *origin*), and the mean distance
/// from that (the *offset*). As one float, a large mean would lose the digits in which the elements
/// differ.
#[derive(Clone, Copy, Debug)]
struct Centered;

#[cube]
impl Centering for Centered {
    const SUBTRACTS_MEAN: bool = true;
    /// Both sides are halved first, so that their difference cannot overflow.
    const GAIN: f64 = 0.5;

    type Fold = Moments;

    fn state(x: Num, first: Num, y: Num, #[comptime] has_dot: bool) -> Moments {
        Moments {
            count: num(1.0),
            mean: Self::deviation(x, halved(first), num(0.0)),
            other: y,
            squares: squares(num(0.0), num(0.0), num(0.0), has_dot),
            is_single: true,
        }
    }

    fn spread(whole: &Moments, first: Num) -> Spread {
        Spread {
            origin: halved(first),
            offset: whole.mean,
            squares: whole.squares.clone(),
            other: whole.other,
        }
    }

    fn deviation(x: Num, origin: Num, offset: Num) -> Num {
        fenced(x * num(Self::GAIN) - origin) - offset
    }
}

#[cube]
fn halved(first: Num) -> Num {
    fenced(first * num(Centered::GAIN))
}
