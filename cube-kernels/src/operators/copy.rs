//! The copy that `contiguous` makes.

use burn_aten_ops::operators::copy::RowMajorCopy;

use super::prelude::*;

impl Lower for RowMajorCopy {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        planner.copy(&inputs[0], &outputs[0])
    }
}
