//! A tensor times a number, alone or plus another such term.

use burn_aten_ops::operators::scale::Scale;

use super::prelude::*;

impl Lower for Scale {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        weighted_sum(planner, &[self.factor], inputs, &outputs[0])
    }
}

/// Sets `y` to the sum of up to two `terms`, each times its factor.
pub(crate) fn weighted_sum(
    planner: &mut Planner,
    factors: &[f64],
    terms: &[Operand],
    y: &Operand,
) -> Checked<()> {
    assert!(terms.len() <= 2 && factors.len() == terms.len(), "at most two, with a factor each");
    if terms.is_empty() {
        return planner.fill(y, 0.0);
    }
    let task = Task::map(Forward { has_second: terms.len() == 2 });
    let task = factors.iter().copied().fold(task, Task::parameter);
    planner.schedule(terms.iter().fold(task, Task::input).output(y))
}

#[derive(Clone, Copy, Debug)]
struct Forward {
    has_second: bool,
}

#[cube]
impl Map for Forward {
    fn element(element: &Element, #[comptime] this: Self) -> Sequence<Num> {
        let first = element.parameters[0usize] * element.inputs[0usize];
        if this.has_second {
            seq![first + element.parameters[1usize] * element.inputs[1usize]]
        } else {
            seq![first]
        }
    }
}
