//! Zeros around a tensor.

use burn_aten_ops::{operators::pad::Pad, shape::View};

use super::prelude::*;

impl Lower for Pad {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        planner.fill(&outputs[0], 0.0)?;
        planner.copy(&inputs[0], &outputs[0].sliced(&View::Slice(self.spans.clone())))
    }
}
