//! A number in place of the elements that a mask picks.

use burn_aten_ops::operators::masked_fill::MaskedFill;

use super::prelude::*;

impl Lower for MaskedFill {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let task = Task::map(Forward).parameter(self.factor).parameter(self.value);
        planner.schedule(task.input(&inputs[0]).input(&inputs[1]).output(&outputs[0]))
    }
}

/// Its parameters are the factor and the value.
#[derive(Clone, Copy, Debug)]
struct Forward;

#[cube]
impl Map for Forward {
    fn element(element: &Element, #[comptime] _this: Self) -> Sequence<Num> {
        let kept = element.inputs[0usize] * element.parameters[0usize];
        seq![select(is_zero(element.inputs[1usize]), kept, element.parameters[1usize])]
    }
}
