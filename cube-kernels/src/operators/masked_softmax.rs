//! The weights of attention: scale, mask and softmax in one kernel.

use burn_aten_ops::{
    operators::masked_softmax::MaskedSoftmax,
    shape::{DimSet, Layout},
};

use super::prelude::*;
use crate::{
    folds::softmax::{Exponentials, exponential_of, shift_of},
    math::exponential,
    number::{fenced, infinity},
};

// The inputs of the formula.
const SCORE: usize = 0;
const MASK: usize = 1;

impl Lower for MaskedSoftmax {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let (scores, mask) = (&inputs[0], inputs.get(1));
        let (shape, rank) = (&scores.layout.shape, scores.layout.shape.len());
        let formula = Forward { bool_mask: self.bool_mask && mask.is_some() };
        let task = Task::rowwise(formula, DimSet::one(rank - 1)).parameter(self.scale);
        let task = task.input(scores).input_or(mask, 0.0).output(&outputs[0]);
        if self.causal {
            planner.schedule(task.positions_in(Layout::new(&shape[rank - 2..], &[1, -1], 0)))
        } else {
            planner.schedule(task)
        }
    }
}

/// With causality, the position of query `i` and key `j` is `i - j`. A lane's first position is then
/// `i`, and a later key's wraps around to more than that. Without causality all positions are 0.
#[derive(Clone, Copy, Debug)]
struct Forward {
    bool_mask: bool,
}

#[derive(CubeType)]
struct Row {
    query: usize,
    shift: Num,
    /// The inverse of the sum, or 0 if no key is visible.
    inverse: Num,
}

/// The score after the scale and both masks.
#[cube]
fn logit(element: &Element, query: usize, #[comptime] bool_mask: bool) -> Num {
    let mask = element.inputs[MASK];
    let bias = if bool_mask { select(is_zero(mask), -infinity(), num(0.0)) } else { mask };
    let added = select(element.position > query, -infinity(), bias);
    // The largest logit less the maximum must be 0, which a fused multiply-add would not give.
    fenced(element.inputs[SCORE] * element.parameters[0usize] + added)
}

#[cube]
impl Term for Forward {
    type Fold = Exponentials;

    fn term(element: &Element, lane: &Lane, #[comptime] this: Self) -> Exponentials {
        exponential_of(logit(element, lane.first.position, this.bool_mask))
    }
}

#[cube]
impl Rowwise for Forward {
    type Statistics = Row;

    fn statistics(whole: &Exponentials, lane: &Lane, #[comptime] _this: Self) -> Row {
        let inverse = select(is_zero(whole.sum), num(0.0), num(1.0) / whole.sum);
        Row { query: lane.first.position, shift: shift_of(whole.max), inverse }
    }

    fn element(element: &Element, row: &Row, #[comptime] this: Self) -> Sequence<Num> {
        let shifted = logit(element, row.query, this.bool_mask) - row.shift;
        seq![exponential(shifted) * row.inverse]
    }

    fn kept(_row: &Row) -> Sequence<Num> {
        Sequence::<Num>::new()
    }
}
