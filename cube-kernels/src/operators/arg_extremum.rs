//! An extremum with its index, and the gradient that goes back to that index.

use burn_aten_ops::operators::{
    arg_extremum::{ArgExtremum, Scatter},
    extrema::Side,
};

use super::prelude::*;
use crate::folds::extremum::FirstExtremum;

impl Lower for ArgExtremum {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let task = Task::reduction(Forward(self.side), self.dims).input(&inputs[0]).positions();
        planner.schedule(task.lane_output(&outputs[0]).lane_output(&outputs[1]))
    }
}

impl Lower for Scatter {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        planner.fill(&outputs[0], 0.0)?;
        planner.scatter(self.dim, &inputs[0], &inputs[1], &outputs[0])
    }
}

#[derive(Clone, Copy, Debug)]
struct Forward(Side);

#[cube]
impl Term for Forward {
    type Fold = FirstExtremum;

    fn term(element: &Element, _lane: &Lane, #[comptime] this: Self) -> FirstExtremum {
        FirstExtremum::of(element.inputs[0usize], element.position, comptime!(this.0))
    }
}

#[cube]
impl Reduction for Forward {
    fn results(whole: &FirstExtremum, _lane: &Lane, #[comptime] _this: Self) -> LaneResults {
        LaneResults { values: seq![whole.value()], indices: seq![whole.index()] }
    }
}
