//! `logsumexp`: the logarithm of what softmax divides by.

use burn_aten_ops::operators::logsumexp::{LogSumExp, LogSumExpBackward};

use super::{prelude::*, softmax::Normalizer};
use crate::{
    folds::softmax::{Exponentials, exponential_of, shift_of},
    math::{exponential, irregular_logarithm, logarithm},
    number::infinity,
};

// The inputs of the formulas.
const X: usize = 0;
const GRAD: usize = 1;

impl Lower for LogSumExp {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let task = Task::reduction(Forward, self.dims);
        planner.schedule(task.input(&inputs[0]).lane_output(&outputs[0]))
    }
}

impl Lower for LogSumExpBackward {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let (grad, x) = (&inputs[0], &inputs[1]);
        let task = Task::rowwise(Backward, self.dims);
        planner.schedule(task.input(x).input(grad).output(&outputs[0]))
    }
}

#[derive(Clone, Copy, Debug)]
struct Forward;

#[cube]
impl Term for Forward {
    type Fold = Exponentials;

    fn term(element: &Element, _lane: &Lane, #[comptime] _this: Self) -> Exponentials {
        Exponentials { max: element.inputs[X], sum: num(1.0), overflows: true }
    }
}

#[cube]
impl Reduction for Forward {
    fn results(whole: &Exponentials, _lane: &Lane, #[comptime] _this: Self) -> LaneResults {
        let sum = whole.sum;
        let finite = whole.max + logarithm(sum);
        values(seq![select(is_regular(sum), finite, irregular_logarithm(sum))])
    }
}

#[derive(Clone, Copy, Debug)]
struct Backward;

#[cube]
impl Term for Backward {
    type Fold = Exponentials;

    fn term(element: &Element, _lane: &Lane, #[comptime] _this: Self) -> Exponentials {
        exponential_of(element.inputs[X])
    }
}

#[cube]
impl Rowwise for Backward {
    type Statistics = Normalizer;

    fn statistics(whole: &Exponentials, _lane: &Lane, #[comptime] _this: Self) -> Normalizer {
        let inverse = select(is_zero(whole.sum), nan(), num(1.0) / whole.sum);
        // Beside +inf, a finite element has a gradient of 0.
        let correction = select(is_tie(whole.max, infinity()), num(1.0), inverse);
        Normalizer { shift: shift_of(whole.max), correction }
    }

    fn element(
        element: &Element,
        normalizer: &Normalizer,
        #[comptime] _this: Self,
    ) -> Sequence<Num> {
        let share = exponential(element.inputs[X] - normalizer.shift) * normalizer.correction;
        seq![element.inputs[GRAD] * share]
    }

    fn kept(_normalizer: &Normalizer) -> Sequence<Num> {
        Sequence::<Num>::new()
    }
}
