//! `glu`: a sigmoid gate on the two halves of one dim.

use burn_aten_ops::operators::{
    activation::Activation,
    gate::{Gate, GateBackward},
    glu::{Glu, GluBackward},
};

use super::prelude::*;

impl Lower for Glu {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        Gate(Activation::Sigmoid).lower(planner, &halves(&inputs[0], self.dim), outputs)
    }
}

impl Lower for GluBackward {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let [gate, up] = halves(&inputs[1], self.dim);
        let inputs = [inputs[0].clone(), gate, up];
        GateBackward(Activation::Sigmoid).lower(planner, &inputs, &halves(&outputs[0], self.dim))
    }
}

/// The gate and what it gates: the second half of `dim`, then the first.
fn halves(x: &Operand, dim: usize) -> [Operand; 2] {
    let half = x.layout.shape[dim] / 2;
    [half, 0].map(|start| x.narrowed(dim, start, half))
}
