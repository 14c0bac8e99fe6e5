//! Minima and maxima, without their indices.

use burn_aten_ops::operators::extrema::{Extrema, ExtremaBackward, Side};

use super::prelude::*;
use crate::{
    folds::{extremum::BitExtrema, sum::Total},
    number::zero_times,
};

// The inputs of the formulas.
const X: usize = 0;
const EXTREMUM: usize = 1;
const GRAD: usize = 2;

impl Lower for Extrema {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let task = Task::reduction(Forward(self.side), self.dims).input(&inputs[0]);
        planner.schedule(outputs.iter().fold(task, Task::lane_output))
    }
}

impl Lower for ExtremaBackward {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let (grad, x, extrema) = (&inputs[0], &inputs[1], &inputs[2]);
        let task = Task::rowwise(Backward { nans_tie: self.nans_tie }, self.dims);
        planner.schedule(task.input(x).input(extrema).input(grad).output(&outputs[0]))
    }
}

#[derive(Clone, Copy, Debug)]
struct Forward(Option<Side>);

#[cube]
impl Term for Forward {
    type Fold = BitExtrema;

    fn term(element: &Element, _lane: &Lane, #[comptime] _this: Self) -> BitExtrema {
        BitExtrema::of(element.inputs[X])
    }
}

#[cube]
impl Reduction for Forward {
    fn results(whole: &BitExtrema, _lane: &Lane, #[comptime] this: Self) -> LaneResults {
        if let Some(side) = this.0 {
            values(seq![whole.get(side)])
        } else {
            values(seq![whole.get(Side::Min), whole.get(Side::Max)])
        }
    }
}

/// Counts the ties, which share the gradient.
#[derive(Clone, Copy, Debug)]
struct Backward {
    nans_tie: bool,
}

#[cube]
fn is_extremum(element: &Element, #[comptime] nans_tie: bool) -> bool {
    let tie = is_tie(element.inputs[X], element.inputs[EXTREMUM]);
    let number = !is_nan(element.inputs[X]);
    if nans_tie { tie } else { tie && number }
}

#[cube]
impl Term for Backward {
    type Fold = Total;

    fn term(element: &Element, _lane: &Lane, #[comptime] this: Self) -> Total {
        Total { sum: select(is_extremum(element, this.nans_tie), num(1.0), num(0.0)) }
    }
}

#[cube]
impl Rowwise for Backward {
    type Statistics = Num;

    fn statistics(whole: &Total, _lane: &Lane, #[comptime] _this: Self) -> Num {
        whole.sum
    }

    /// PyTorch fills by the mask of ties in `max`, where NaNs tie, but multiplies by it in `amax`.
    /// A lane without ties has a NaN extremum, and PyTorch's `0 / 0` makes its whole gradient NaN.
    fn element(element: &Element, ties: &Num, #[comptime] this: Self) -> Sequence<Num> {
        let grad = element.inputs[GRAD];
        let others = if this.nans_tie { num(0.0) } else { zero_times(grad) };
        let share = select(is_extremum(element, this.nans_tie), grad / *ties, others);
        seq![select(is_zero(*ties), nan(), share)]
    }

    fn kept(_ties: &Num) -> Sequence<Num> {
        Sequence::<Num>::new()
    }
}
