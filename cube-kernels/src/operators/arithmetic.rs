//! The four operations of arithmetic.

use burn_aten_ops::operators::arithmetic::{Arithmetic, Binary};

use super::prelude::*;

impl Lower for Arithmetic {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let formula = Forward { binary: self.binary, is_scalar: self.scalar.is_some() };
        let task = Task::map(formula).parameter(self.scalar.unwrap_or(0.0));
        planner.schedule(inputs.iter().fold(task, Task::input).output(&outputs[0]))
    }
}

#[derive(Clone, Copy, Debug)]
struct Forward {
    binary: Binary,
    is_scalar: bool,
}

#[cube]
impl Map for Forward {
    fn element(element: &Element, #[comptime] this: Self) -> Sequence<Num> {
        let a = element.inputs[0usize];
        let b = if this.is_scalar { element.parameters[0usize] } else { element.inputs[1usize] };
        seq![match this.binary {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div => a / b,
        }]
    }
}
