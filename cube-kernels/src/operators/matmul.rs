//! The matrix product, which on a GPU is Burn's.

use burn_aten_ops::{ErrorKind, operator::Call, operators::matmul::Matmul};

use super::prelude::*;

impl Lower for Matmul {
    fn lower(&self, _: &mut Planner, _: &[Operand], _: &[Operand]) -> Checked<()> {
        Err(needs_burn())
    }
}

/// Whether this crate's kernels alone can run `call`. The others need Burn's matrix product.
pub fn is_ours(call: &Call) -> bool {
    !matches!(call, Call::Matmul(_) | Call::Attention(_) | Call::AttentionBackward(_))
}

pub fn needs_burn() -> ErrorKind {
    let reason = "on a GPU the matrix products are Burn's, so only its backend can run this call";
    ErrorKind::Device { reason: reason.into() }
}
