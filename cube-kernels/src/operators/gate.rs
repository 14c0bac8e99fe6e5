//! An activation times a second tensor: `swiglu` and `geglu`.

use burn_aten_ops::operators::{
    activation::Activation,
    gate::{Gate, GateBackward},
};

use super::{activation::evaluate, prelude::*};

// The inputs of the formulas.
const GATE: usize = 0;
const UP: usize = 1;
const GRAD: usize = 2;

impl Lower for Gate {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let task = Task::map(Forward(self.0)).input(&inputs[0]).input(&inputs[1]);
        planner.schedule(task.output(&outputs[0]))
    }
}

impl Lower for GateBackward {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let (grad, gate, up) = (&inputs[0], &inputs[1], &inputs[2]);
        let task = Task::map(Backward(self.0)).input(gate).input(up).input(grad);
        planner.schedule(task.output(&outputs[0]).output(&outputs[1]))
    }
}

#[derive(Clone, Copy, Debug)]
struct Forward(Activation);

#[cube]
impl Map for Forward {
    fn element(element: &Element, #[comptime] this: Self) -> Sequence<Num> {
        let curve = evaluate(element.inputs[GATE], this.0);
        seq![curve.value * element.inputs[UP] * curve.factor]
    }
}

#[derive(Clone, Copy, Debug)]
struct Backward(Activation);

#[cube]
impl Map for Backward {
    fn element(element: &Element, #[comptime] this: Self) -> Sequence<Num> {
        let curve = evaluate(element.inputs[GATE], this.0);
        let grad = element.inputs[GRAD];
        let dgate = grad * (element.inputs[UP] * curve.slope) * curve.factor;
        seq![dgate, grad * curve.value * curve.factor]
    }
}
