//! The softmaxes.

use burn_aten_ops::{
    operators::softmax::{Softmax, SoftmaxBackward, SoftmaxForm},
    shape::DimSet,
};

use super::prelude::*;
use crate::{
    folds::{
        softmax::{Exponentials, exponential_of, shift_of},
        sum::Total,
    },
    math::{exponential, logarithm},
    number::fenced,
};

// The input of the forward pass, and those of the backward pass.
const X: usize = 0;
const Y: usize = 0;
const GRAD: usize = 1;

impl Lower for Softmax {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let task = Task::rowwise(Forward(self.form), DimSet::one(self.dim));
        planner.schedule(task.input(&inputs[0]).output(&outputs[0]))
    }
}

impl Lower for SoftmaxBackward {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let (grad, y, log) = (&inputs[0], &inputs[1], self.form == SoftmaxForm::Log);
        let task = Task::rowwise(Backward { log }, DimSet::one(self.dim));
        planner.schedule(task.input(y).input(grad).output(&outputs[0]))
    }
}

#[derive(Clone, Copy, Debug)]
struct Forward(SoftmaxForm);

#[derive(CubeType)]
pub struct Normalizer {
    pub shift: Num,
    /// The inverse of the sum, or for the logarithmic form its logarithm.
    pub correction: Num,
}

#[cube]
impl Term for Forward {
    type Fold = Exponentials;

    fn term(element: &Element, _lane: &Lane, #[comptime] _this: Self) -> Exponentials {
        exponential_of(element.inputs[X])
    }
}

#[cube]
impl Rowwise for Forward {
    type Statistics = Normalizer;

    /// The sum is 0 only in a lane of -inf, and NaN in a lane with NaN or +inf.
    fn statistics(whole: &Exponentials, _lane: &Lane, #[comptime] this: Self) -> Normalizer {
        let sum = whole.sum;
        let form = comptime!(this.0);
        let correction = match form {
            SoftmaxForm::Plain => select(is_zero(sum), nan(), num(1.0) / sum),
            SoftmaxForm::Safe => select(is_zero(sum), num(0.0), num(1.0) / sum),
            SoftmaxForm::Log => select(is_regular(sum), logarithm(sum), nan()),
        };
        Normalizer { shift: shift_of(whole.max), correction }
    }

    fn element(
        element: &Element,
        normalizer: &Normalizer,
        #[comptime] this: Self,
    ) -> Sequence<Num> {
        let shifted = element.inputs[X] - normalizer.shift;
        if this.0 == SoftmaxForm::Log {
            // Added to a huge shift first, the correction would be lost.
            seq![fenced(shifted) - normalizer.correction]
        } else {
            seq![exponential(shifted) * normalizer.correction]
        }
    }

    fn kept(_normalizer: &Normalizer) -> Sequence<Num> {
        Sequence::<Num>::new()
    }
}

#[derive(Clone, Copy, Debug)]
struct Backward {
    log: bool,
}

#[cube]
impl Term for Backward {
    type Fold = Total;

    fn term(element: &Element, _lane: &Lane, #[comptime] this: Self) -> Total {
        let grad = element.inputs[GRAD];
        Total { sum: if this.log { grad } else { grad * element.inputs[Y] } }
    }
}

#[cube]
impl Rowwise for Backward {
    type Statistics = Num;

    fn statistics(whole: &Total, _lane: &Lane, #[comptime] _this: Self) -> Num {
        whole.sum
    }

    fn element(element: &Element, sum: &Num, #[comptime] this: Self) -> Sequence<Num> {
        let y = element.inputs[Y];
        let grad = element.inputs[GRAD];
        if this.log { seq![grad - exponential(y) * *sum] } else { seq![y * (grad - *sum)] }
    }

    fn kept(_sum: &Num) -> Sequence<Num> {
        Sequence::<Num>::new()
    }
}
