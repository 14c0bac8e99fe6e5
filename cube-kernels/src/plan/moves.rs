//! Tasks that move elements without computing: fill, copy and scatter.

use burn_aten_ops::{Checked, shape::DimSet};
use cubecl::prelude::*;

use super::{Launch, Operand, Planner, SQUARE_SIDE, Task, Traversal, walk::Walk};
use crate::{
    engine::Kernel,
    formula::{Element, Map},
    number::Num,
};

#[derive(Clone, Copy, Debug)]
struct Fill;

#[cube]
impl Map for Fill {
    fn element(element: &Element, #[comptime] _this: Self) -> Sequence<Num> {
        seq![element.parameters[0usize]]
    }
}

#[derive(Clone, Copy, Debug)]
struct Identity;

#[cube]
impl Map for Identity {
    fn element(element: &Element, #[comptime] _this: Self) -> Sequence<Num> {
        seq![element.inputs[0usize]]
    }
}

impl Planner<'_> {
    pub(crate) fn fill(&mut self, y: &Operand, value: f64) -> Checked<()> {
        self.schedule(Task::map(Fill).parameter(value).output(y).in_own_dtype())
    }

    /// `x` has elements, as every input of an operator does.
    pub(crate) fn copy(&mut self, x: &Operand, y: &Operand) -> Checked<()> {
        let task = Task::map(Identity).input(x).output(y).in_own_dtype();
        let Some(squares) = transposed(&task.flat_walk()) else { return self.schedule(task) };
        let launch = self.launch(&task, &squares, Traversal::Transpose, 1)?;
        let parts = squares.reduced.iter().map(|side| side.len.div_ceil(SQUARE_SIDE)).product();
        self.push(Launch { kernel: Kernel::transpose(), parts, ..launch })
    }

    /// Copies each of `values` to the position along `dim` of `y` that its index names.
    pub(crate) fn scatter(
        &mut self,
        dim: usize,
        values: &Operand,
        indices: &Operand,
        y: &Operand,
    ) -> Checked<()> {
        if y.layout.is_empty() {
            return Ok(());
        }
        let task = Task::map(Identity).input(values).input(indices).output(y).in_own_dtype();
        let launch = self.launch(&task, &task.walk(DimSet::one(dim)), Traversal::Scatter, 1)?;
        self.push(Launch { kernel: Kernel::scatter(), team: 1, ..launch })
    }
}

/// If a copy's input and output are densest along different loops, and both are long enough to
/// half fill a square: the walk whose lanes are those two loops, the output's first.
fn transposed(walk: &Walk) -> Option<Walk> {
    let input_spacing = |at: usize| walk.reduced[at].strides[0].unsigned_abs();
    let moving = (0..walk.reduced.len()).filter(|&at| input_spacing(at) != 0);
    let densest = moving.min_by_key(|&at| input_spacing(at))?;
    let sides = [walk.reduced[0], walk.reduced[densest]];
    let pays = input_spacing(0) > input_spacing(densest)
        && sides.iter().all(|side| side.len >= SQUARE_SIDE / 2);
    pays.then(|| {
        let mut kept = walk.reduced.clone();
        kept.remove(densest);
        kept.remove(0);
        if kept.is_empty() {
            kept.clone_from(&walk.kept);
        }
        Walk { kept, reduced: sides.into(), ..walk.clone() }
    })
}
