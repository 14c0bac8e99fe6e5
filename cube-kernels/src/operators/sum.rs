//! The sum over some dims.

use burn_aten_ops::operators::sum::Sum;

use super::prelude::*;
use crate::folds::sum::Total;

impl Lower for Sum {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        planner.schedule(
            Task::reduction(Forward, self.dims).input(&inputs[0]).lane_output(&outputs[0]),
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Forward;

#[cube]
impl Term for Forward {
    type Fold = Total;

    fn term(element: &Element, _lane: &Lane, #[comptime] _this: Self) -> Total {
        Total { sum: element.inputs[0usize] }
    }
}

#[cube]
impl Reduction for Forward {
    fn results(whole: &Total, _lane: &Lane, #[comptime] _this: Self) -> LaneResults {
        values(seq![whole.sum])
    }
}
