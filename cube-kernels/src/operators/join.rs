//! Pieces side by side along one dim.

use burn_aten_ops::operators::join::Join;

use super::prelude::*;

impl Lower for Join {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let (whole, len) = (&outputs[0], |piece: &Operand| piece.layout.shape[self.dim]);
        if inputs.iter().map(len).sum::<usize>() < self.len {
            planner.fill(whole, 0.0)?;
        }
        for (piece, &start) in inputs.iter().zip(&self.starts) {
            planner.copy(piece, &whole.narrowed(self.dim, start, len(piece)))?;
        }
        Ok(())
    }
}
