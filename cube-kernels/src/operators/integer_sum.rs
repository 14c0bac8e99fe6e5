//! The sum of integers or bools over some dims.

use burn_aten_ops::{DType, operators::integer_sum::IntegerSum};

use super::{prelude::*, sum::Forward};

impl Lower for IntegerSum {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        // A sum that wraps needs no more bits than its result has.
        let dtype = if self.dtype.size() == 8 { DType::I64 } else { DType::I32 };
        let task = Task::reduction(Forward, self.dims).input(&inputs[0]).lane_output(&outputs[0]);
        planner.schedule(task.computing_in(dtype))
    }
}
