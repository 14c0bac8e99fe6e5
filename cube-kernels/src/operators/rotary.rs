//! Rotary embeddings: each pair of elements, half a row apart, is turned by its own angle.

use burn_aten_ops::operators::rotary::Rotary;

use super::prelude::*;

// The inputs of the formula.
const FIRST: usize = 0;
const SECOND: usize = 1;
const COS: usize = 2;
const SIN: usize = 3;

impl Lower for Rotary {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let task = Task::map(Turn).parameter(if self.inverse { -1.0 } else { 1.0 });
        let task = halves(&inputs[0]).iter().chain(&inputs[1..]).fold(task, Task::input);
        planner.schedule(halves(&outputs[0]).iter().fold(task, Task::output))
    }
}

fn halves(x: &Operand) -> [Operand; 2] {
    let last = x.layout.shape.len() - 1;
    let half = x.layout.shape[last] / 2;
    [0, half].map(|start| x.narrowed(last, start, half))
}

/// Its parameter is the direction: 1 or -1.
#[derive(Clone, Copy, Debug)]
struct Turn;

#[cube]
impl Map for Turn {
    fn element(element: &Element, #[comptime] _this: Self) -> Sequence<Num> {
        let first = element.inputs[FIRST];
        let second = element.inputs[SECOND];
        let cosine = element.inputs[COS];
        let sine = element.inputs[SIN] * element.parameters[0usize];
        seq![first * cosine - second * sine, second * cosine + first * sine]
    }
}
