//! Cross entropy against class indices. A lane is the classes of one target.

use burn_aten_ops::{
    DType, ErrorKind,
    operators::{
        cross_entropy::{self, CrossEntropy, CrossEntropyBackward, Loss},
        sum::Sum,
    },
    shape::DimSet,
};

use super::prelude::*;
use crate::{
    folds::{
        classes::Classes,
        softmax::{exponential_of, shift_of},
        sum::Totals,
    },
    math::{exponential, logarithm},
    number::{fenced, zero_times},
};

/// The dim of the classes.
const CLASS_DIM: usize = 1;

/// Targets reach a formula as floats, and an `f32` holds every index below this.
const MOST_CLASSES: usize = 1 << f32::MANTISSA_DIGITS;

// The inputs of the formulas. The last two are those of the backward pass.
const X: usize = 0;
const TARGET: usize = 1;
const WEIGHT: usize = 2;
const GRAD: usize = 3;
const DIVISOR: usize = 4;

// Their parameters: the index to ignore, the target's share of the loss, and each class's share.
const IGNORED: usize = 0;
const SHARP: usize = 1;
const SMOOTH: usize = 2;

impl Lower for CrossEntropy {
    /// One walk gives each lane's loss and its target's weight, and a small one adds those up.
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let (x, target, loss, total) = (&inputs[0], &inputs[1], &outputs[0], &outputs[1]);
        let task = Task::reduction(
            Forward { smoothed: self.loss.smoothing != 0.0 },
            DimSet::one(CLASS_DIM),
        );
        let task = over_classes(task, &self.loss, x, target, inputs.get(2))?;
        let lanes = &target.layout.shape;
        let dims: DimSet = (0..lanes.len()).collect();
        if self.loss.reduction == cross_entropy::Reduction::None {
            let weights = planner.scratch(1, lanes, task.dtype())?;
            planner.schedule(task.lane_output(loss).lane_output(&weights[0]))?;
            return Sum { dims }.lower(planner, &weights, &outputs[1..]);
        }
        let both = planner.scratch(2, lanes, task.dtype())?;
        planner.schedule(both.iter().fold(task, Task::lane_output))?;
        let mean = self.loss.reduction == cross_entropy::Reduction::Mean;
        let sum = both.iter().fold(Task::reduction(OverLanes { mean }, dims), Task::input);
        planner.schedule(sum.lane_output(loss).lane_output(total))
    }
}

impl Lower for CrossEntropyBackward {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let (grad, x, target, total) = (&inputs[0], &inputs[1], &inputs[2], &inputs[3]);
        let divisor = (self.loss.reduction == cross_entropy::Reduction::Mean).then_some(total);
        let task = Task::rowwise(
            Backward { smoothed: self.loss.smoothing != 0.0 },
            DimSet::one(CLASS_DIM),
        );
        let task = over_classes(task, &self.loss, x, target, inputs.get(4))?.positions();
        planner.schedule(task.input(grad).input_or(divisor, 1.0).output(&outputs[0]))
    }
}

/// Gives `task` the inputs and parameters that both directions have.
fn over_classes(
    task: Task,
    loss: &Loss,
    x: &Operand,
    target: &Operand,
    weight: Option<&Operand>,
) -> Checked<Task> {
    let classes = x.layout.shape[CLASS_DIM];
    if classes > MOST_CLASSES && x.dtype != DType::F64 {
        let (what, found) = ("the number of classes on a GPU", classes.to_string());
        return Err(ErrorKind::TooLarge { what, found, limit: MOST_CLASSES as u64 });
    }
    let parameters =
        [loss.ignore_index as f64, 1.0 - loss.smoothing, loss.smoothing / classes as f64];
    let task = parameters.into_iter().fold(task, Task::parameter);
    Ok(task.input(x).input(target).input_or(weight, 1.0).picking(TARGET))
}

#[cube]
fn is_ignored(lane: &Lane) -> bool {
    lane.first.inputs[TARGET] == lane.first.parameters[IGNORED]
}

/// `value` for an ordinary lane, 0 for an ignored one, and `invalid` if the target is out of range.
#[cube]
fn by_target(value: Num, invalid: Num, lane: &Lane) -> Num {
    let index = lane.first.inputs[TARGET];
    let checked = select(index < num(0.0), invalid, select(index < lane.len, value, invalid));
    select(is_ignored(lane), num(0.0), checked)
}

/// The state of one class.
#[cube]
fn one_class(element: &Element, #[comptime] smoothed: bool) -> Classes {
    let x = element.inputs[X];
    let weight = element.inputs[WEIGHT];
    Classes {
        exponentials: exponential_of(x),
        weights: weight,
        // A merge skips a weight of 0, but in PyTorch its product with an infinite gap is NaN.
        gaps: select(is_zero(weight), zero_times(x), num(0.0)),
        smoothed,
    }
}

#[derive(Clone, Copy, Debug)]
struct Forward {
    smoothed: bool,
}

#[cube]
impl Term for Forward {
    type Fold = Classes;

    fn term(element: &Element, _lane: &Lane, #[comptime] this: Self) -> Classes {
        one_class(element, this.smoothed)
    }
}

#[cube]
impl Reduction for Forward {
    fn results(whole: &Classes, lane: &Lane, #[comptime] _this: Self) -> LaneResults {
        let sum = whole.exponentials.sum;
        let log_sum = select(is_regular(sum), logarithm(sum), nan());
        // Added to a huge maximum first, the logarithm would be lost.
        let neg_log_prob = fenced(shift_of(whole.exponentials.max) - lane.picked[X]) + log_sum;
        let sharp = lane.first.parameters[SHARP] * lane.picked[WEIGHT] * neg_log_prob;
        let share = lane.first.parameters[SMOOTH];
        // Without smoothing, another class's logit may be -inf.
        let smooth =
            select(is_zero(share), num(0.0), share * (whole.gaps + whole.weights * log_sum));
        let weight = by_target(lane.picked[WEIGHT], num(0.0), lane);
        values(seq![by_target(sharp + smooth, nan(), lane), weight])
    }
}

/// Its inputs are the two results of [`Forward`].
#[derive(Clone, Copy, Debug)]
struct OverLanes {
    mean: bool,
}

#[cube]
impl Term for OverLanes {
    type Fold = Totals;

    fn term(element: &Element, _lane: &Lane, #[comptime] _this: Self) -> Totals {
        Totals { first: element.inputs[0usize], second: element.inputs[1usize] }
    }
}

#[cube]
impl Reduction for OverLanes {
    fn results(whole: &Totals, _lane: &Lane, #[comptime] this: Self) -> LaneResults {
        let losses = whole.first;
        let weights = whole.second;
        if this.mean {
            // A shader's `0 / 0` is undefined.
            let nothing = is_zero(losses);
            let weightless = is_zero(weights);
            values(seq![select(nothing && weightless, nan(), losses / weights), weights])
        } else {
            values(seq![losses, weights])
        }
    }
}

/// `dx = g (softmax(x) Σ u - u)`, where `u` is the factor of each class's `-ln softmax` in the loss.
#[derive(Clone, Copy, Debug)]
struct Backward {
    smoothed: bool,
}

#[derive(CubeType)]
struct Slopes {
    /// The position of the target, if that is in range.
    target: usize,
    shift: Num,
    /// `Σ u` over the sum of the exponentials.
    spread: Num,
    /// What the target has in `u` beyond its share of the smoothing.
    sharp: Num,
    /// `g`: the gradient of the lane's loss.
    grad: Num,
}

#[cube]
impl Term for Backward {
    type Fold = Classes;

    fn term(element: &Element, _lane: &Lane, #[comptime] this: Self) -> Classes {
        one_class(element, this.smoothed)
    }
}

#[cube]
impl Rowwise for Backward {
    type Statistics = Slopes;

    fn statistics(whole: &Classes, lane: &Lane, #[comptime] _this: Self) -> Slopes {
        let sum = whole.exponentials.sum;
        let sharp = by_target(lane.first.parameters[SHARP] * lane.picked[WEIGHT], num(0.0), lane);
        let factors = sharp + lane.first.parameters[SMOOTH] * whole.weights;
        Slopes {
            target: usize::cast_from(min(max(lane.first.inputs[TARGET], num(0.0)), lane.len)),
            shift: shift_of(whole.exponentials.max),
            spread: select(is_zero(sum), nan(), factors / sum),
            sharp,
            grad: by_target(lane.first.inputs[GRAD] / lane.first.inputs[DIVISOR], nan(), lane),
        }
    }

    fn element(element: &Element, slopes: &Slopes, #[comptime] this: Self) -> Sequence<Num> {
        let mut factor = select(element.position == slopes.target, slopes.sharp, num(0.0));
        if this.smoothed {
            factor += element.parameters[SMOOTH] * element.inputs[WEIGHT];
        }
        let share = exponential(element.inputs[X] - slopes.shift) * slopes.spread;
        seq![slopes.grad * (share - factor)]
    }

    fn kept(_slopes: &Slopes) -> Sequence<Num> {
        Sequence::<Num>::new()
    }
}
