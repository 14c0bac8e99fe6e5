//! One step of AdamW for one parameter.

use burn_aten_ops::operators::adam_w::AdamW;

use super::prelude::*;

// The inputs of the formula.
const PARAM: usize = 0;
const GRAD: usize = 1;
const M: usize = 2;
const V: usize = 3;

// Its parameters. `1 - beta` is one of them, since in `f32` that difference would lose digits.
const BETA1: usize = 0;
const REST1: usize = 1;
const BETA2: usize = 2;
const REST2: usize = 3;
const EPS: usize = 4;
const DECAY: usize = 5;
const STEP_SIZE: usize = 6;
const ROOT_CORRECTION: usize = 7;

impl Lower for AdamW {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let &Self { beta1, beta2, eps, decay, step_size, root_correction } = self;
        let parameters =
            [beta1, 1.0 - beta1, beta2, 1.0 - beta2, eps, decay, step_size, root_correction];
        let task = parameters.into_iter().fold(Task::map(Update), Task::parameter);
        let task = inputs.iter().fold(task, Task::input);
        planner.schedule(outputs.iter().fold(task, Task::output))
    }
}

#[derive(Clone, Copy, Debug)]
struct Update;

#[cube]
impl Map for Update {
    fn element(element: &Element, #[comptime] _this: Self) -> Sequence<Num> {
        let grad = element.inputs[GRAD];
        let m = element.parameters[BETA1] * element.inputs[M] + element.parameters[REST1] * grad;
        let v =
            element.parameters[BETA2] * element.inputs[V] + element.parameters[REST2] * grad * grad;
        let divisor = v.sqrt() * element.parameters[ROOT_CORRECTION] + element.parameters[EPS];
        let decayed = element.parameters[DECAY] * element.inputs[PARAM];
        seq![decayed - element.parameters[STEP_SIZE] * (m / divisor), m, v]
    }
}
