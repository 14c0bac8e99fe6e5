//! The one routine behind the norms that scale each lane to a mean square of 1.
//!
//! They differ in what they subtract from a lane first, which is their [`Centering`].

use burn_aten_ops::shape::DimSet;

use super::prelude::*;
use crate::{
    folds::{sum::Totals, whole_powers::WholePowers},
    formula::{Fold, Formula},
    number::{inverse_binade, root_binade},
};

// The inputs of the formulas. The third is the bias going forward, and the gradient going back.
const X: usize = 0;
const WEIGHT: usize = 1;
const BIAS: usize = 2;
const GRAD: usize = 2;

/// What is subtracted from the elements of a lane.
#[cube]
pub trait Centering: Formula {
    /// Whether that is the lane's mean. A norm that takes the mean out adds a bias at the end.
    const SUBTRACTS_MEAN: bool;

    /// What [`deviation`](Self::deviation) is multiplied by: a power of two.
    const GAIN: f64;

    type Fold: Fold;

    /// The state of `x`, in a lane that starts with `first`. `y` goes into a dot product, if `has_dot`.
    fn state(x: Num, first: Num, y: Num, #[comptime] has_dot: bool) -> Self::Fold;

    fn spread(whole: &Self::Fold, first: Num) -> Spread;

    /// `GAIN (x - center)`.
    fn deviation(x: Num, origin: Num, offset: Num) -> Num;
}

/// A whole lane around its center.
#[derive(CubeType)]
pub struct Spread {
    /// Two values from which [`Centering::deviation`] knows the center.
    pub origin: Num,
    pub offset: Num,
    /// The squares of the deviations, and the deviations' dot product with `y`.
    pub squares: WholePowers,
    /// `Σ y` if the mean is subtracted, and else 0.
    pub other: Num,
}

/// A norm over `dims`.
pub struct Routine<C> {
    pub centering: C,
    pub dims: DimSet,
    pub eps: f64,
}

impl<C: Centering> Routine<C> {
    pub fn forward(
        &self,
        planner: &mut Planner,
        x: &Operand,
        weight: Option<&Operand>,
        bias: Option<&Operand>,
        y: &Operand,
    ) -> Checked<()> {
        let formula = Normalize { centering: self.centering, backward: false };
        // Adding -0 changes nothing, not even the sign of a zero.
        planner.schedule(self.task(formula, x, weight).input_or(bias, -0.0).output(y))
    }

    /// `grad, x, [weight] → dx, [dweight, [dbias]]`
    pub fn backward(
        &self,
        planner: &mut Planner,
        inputs: &[Operand],
        outputs: &[Operand],
    ) -> Checked<()> {
        let (grad, x, shape) = (&inputs[0], &inputs[1], &inputs[1].layout.shape);
        let formula = Normalize { centering: self.centering, backward: true };
        let task = self.task(formula, x, inputs.get(2)).input(grad).output(&outputs[0]);
        let Some(dweight) = outputs.get(1) else { return planner.schedule(task) };

        // The weight's gradient sums over the dims along which it repeats, in a second walk that needs
        // the lanes' statistics.
        let count = if C::SUBTRACTS_MEAN { 4 } else { 2 };
        let kept = planner.scratch(count, &self.dims.collapse(shape), task.dtype())?;
        planner.schedule(kept.iter().fold(task, Task::lane_output))?;
        let repeats = DimSet::repeated(&dweight.layout.shape, shape);
        let sum = Task::reduction(
            WeightBackward { centering: self.centering, has_bias: outputs.len() == 3 },
            repeats,
        );
        let sum = (0..4).fold(sum.input(x).input(grad), |sum, at| sum.input_or(kept.get(at), 0.0));
        planner.schedule(outputs[1..].iter().fold(sum, Task::lane_output))
    }

    /// The parameter is `√|eps|` in the units of the deviations, with the sign of `eps`.
    fn task(&self, formula: Normalize<C>, x: &Operand, weight: Option<&Operand>) -> Task {
        let root_eps = (C::GAIN * self.eps.abs().sqrt()).copysign(self.eps);
        Task::rowwise(formula, self.dims).parameter(root_eps).input(x).input_or(weight, 1.0)
    }
}

#[derive(Clone, Copy, Debug)]
struct Normalize<C> {
    #[expect(dead_code, reason = "only its type is used")]
    centering: C,
    backward: bool,
}

#[derive(CubeType)]
struct Statistics {
    /// `1 / rms` is the product of two factors, each with half of the scale. All of it at once would
    /// take a small element below the least float before the other factor brought it back.
    first_factor: Num,
    second_factor: Num,
    origin: Num,
    offset: Num,
    /// The mean of the weighted gradient times the normalized input.
    along: Num,
    /// The mean of the weighted gradient, if the lane's mean is subtracted.
    mean_grad: Num,
}

#[cube]
impl<C: Centering> Term for Normalize<C> {
    type Fold = C::Fold;

    fn term(element: &Element, lane: &Lane, #[comptime] this: Self) -> C::Fold {
        let weighted = element.inputs[GRAD] * element.inputs[WEIGHT];
        C::state(element.inputs[X], lane.first.inputs[X], weighted, this.backward)
    }
}

#[cube]
impl<C: Centering> Rowwise for Normalize<C> {
    type Statistics = Statistics;

    fn statistics(whole: &C::Fold, lane: &Lane, #[comptime] _this: Self) -> Statistics {
        let spread = C::spread(whole, lane.first.inputs[X]);
        let squares = &spread.squares;
        // A scale of at least √eps keeps eps from overflowing when it is scaled.
        let root_eps = lane.first.parameters[0usize];
        let scale = inverse_binade(max(squares.scale, root_eps.abs()));
        let shrink = squares.scale * scale;
        let root = root_eps * scale;
        let mean_square = squares.sum * shrink * shrink / lane.len + root * root.abs();
        let inverse = num(1.0) / mean_square.sqrt();
        let second_factor = root_binade(scale);
        Statistics {
            first_factor: inverse * (scale * inverse_binade(second_factor)),
            second_factor,
            origin: spread.origin,
            offset: spread.offset,
            along: squares.dot * shrink * inverse / lane.len,
            mean_grad: spread.other / lane.len,
        }
    }

    fn element(
        element: &Element,
        statistics: &Statistics,
        #[comptime] this: Self,
    ) -> Sequence<Num> {
        let deviation = C::deviation(element.inputs[X], statistics.origin, statistics.offset);
        let normalized = deviation * statistics.first_factor * statistics.second_factor;
        if this.backward {
            // The norm ignores a change of a lane's scale, and of its mean if it subtracts that. So the
            // gradient loses its parts in those two directions.
            let weighted = element.inputs[GRAD] * element.inputs[WEIGHT] - statistics.mean_grad;
            let across = weighted - normalized * statistics.along;
            seq![across * (statistics.first_factor * num(C::GAIN)) * statistics.second_factor]
        } else if comptime!(C::SUBTRACTS_MEAN) {
            seq![normalized * element.inputs[WEIGHT] + element.inputs[BIAS]]
        } else {
            seq![normalized * element.inputs[WEIGHT]]
        }
    }

    fn kept(statistics: &Statistics) -> Sequence<Num> {
        seq![
            statistics.first_factor,
            statistics.second_factor,
            statistics.origin,
            statistics.offset
        ]
    }
}

/// Its inputs are `x`, `grad`, and what was kept of the lane that each element was normalized in.
#[derive(Clone, Copy, Debug)]
struct WeightBackward<C> {
    #[expect(dead_code, reason = "only its type is used")]
    centering: C,
    /// Whether the gradient of the bias is a second result.
    has_bias: bool,
}

#[cube]
impl<C: Centering> Term for WeightBackward<C> {
    type Fold = Totals;

    fn term(element: &Element, _lane: &Lane, #[comptime] this: Self) -> Totals {
        let x = element.inputs[0usize];
        let grad = element.inputs[1usize];
        let first_factor = element.inputs[2usize];
        let second_factor = element.inputs[3usize];
        let origin = element.inputs[4usize];
        let offset = element.inputs[5usize];
        let deviation = C::deviation(x, origin, offset);
        let first = deviation * first_factor * second_factor * grad;
        Totals { first, second: if this.has_bias { grad } else { num(0.0) } }
    }
}

#[cube]
impl<C: Centering> Reduction for WeightBackward<C> {
    fn results(whole: &Totals, _lane: &Lane, #[comptime] this: Self) -> LaneResults {
        if this.has_bias {
            values(seq![whole.first, whole.second])
        } else {
            values(seq![whole.first])
        }
    }
}
