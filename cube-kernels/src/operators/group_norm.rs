//! `group_norm`: the kernels of `layer_norm`, with a weight and a bias that differ between lanes.

use burn_aten_ops::operators::{
    group_norm::{GroupNorm, GroupNormBackward},
    layer_norm::{LayerNorm, LayerNormBackward},
};

use super::prelude::*;

impl Lower for GroupNorm {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let &Self { eps, has_weight, has_bias } = self;
        let norm = LayerNorm { dims: GroupNorm::dims(), eps, has_weight, has_bias };
        norm.lower(planner, inputs, outputs)
    }
}

impl Lower for GroupNormBackward {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let &Self { eps, weight_grad, bias_grad } = self;
        let norm = LayerNormBackward { dims: GroupNorm::dims(), eps, weight_grad, bias_grad };
        norm.lower(planner, inputs, outputs)
    }
}
