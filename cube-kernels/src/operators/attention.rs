//! Attention, which the backend composes of Burn's products and our `masked_softmax`.

use burn_aten_ops::operators::attention::{Attention, AttentionBackward};

use super::{matmul::needs_burn, prelude::*};

impl Lower for Attention {
    fn lower(&self, _: &mut Planner, _: &[Operand], _: &[Operand]) -> Checked<()> {
        Err(needs_burn())
    }
}

impl Lower for AttentionBackward {
    fn lower(&self, _: &mut Planner, _: &[Operand], _: &[Operand]) -> Checked<()> {
        Err(needs_burn())
    }
}
