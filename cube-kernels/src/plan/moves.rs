//! Tasks that move elements without computing: fill, copy and scatter.

use burn_aten_ops::{Checked, shape::DimSet};
use cubecl::prelude::*;

use super::{Launch, Operand, Planner, Task, Traversal, walk::Walk};
use crate::{
    engine::Kernel,
    formula::{Element, Map},
    number::Num,
};

// The slots of a copy.
const X: usize = 0;
const Y: usize = 1;

/// The sides of the squares that a cube transposes.
const SMALL_SIDE: usize = 32;
const LARGE_SIDE: usize = 64;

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
        match transposed(&task.flat_walk()) {
            Some(matrices) => self.transpose(&task, &matrices),
            None => self.schedule(task),
        }
    }

    fn transpose(&mut self, task: &Task, matrices: &Walk) -> Checked<()> {
        let lens = [0, 1].map(|at| matrices.reduced[at].len);
        let units = self.limits.usual_cube();
        let large = !self.is_small(task)
            && lens.iter().all(|&len| len >= LARGE_SIDE)
            && LARGE_SIDE * LARGE_SIDE <= units * self.limits.registers
            && LARGE_SIDE * (LARGE_SIDE + 1) * task.dtype().size() <= self.limits.shared_bytes;
        let side = if large { LARGE_SIDE } else { SMALL_SIDE };
        let values = side * side / units;

        let widest = self.widest(task).min(values);
        let has_vectors = lens[1].is_multiple_of(widest)
            && [X, Y].iter().all(|&slot| {
                matrices.reduced[0].strides[slot] == 1 && matrices.has_vectors(slot, widest)
            });
        let width = if has_vectors { widest } else { 1 };
        let mut launch = self.launch(task, matrices, Traversal::Transpose, width)?;
        launch.program.depth = values / width;
        launch.reduced.clone_from(&matrices.reduced);
        launch.parts = lens.iter().map(|len| len.div_ceil(side)).product();
        self.push(Launch { kernel: Kernel::transpose(), ..launch })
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
/// half fill a square: the walk whose lanes are those two loops, the output's first. The input's two
/// strides are swapped, so that each operand is densest along the first.
fn transposed(walk: &Walk) -> Option<Walk> {
    let input_spacing = |at: usize| walk.reduced[at].strides[X].unsigned_abs();
    let moving = (0..walk.reduced.len()).filter(|&at| input_spacing(at) != 0);
    let densest = moving.min_by_key(|&at| input_spacing(at))?;
    let mut sides = [walk.reduced[0], walk.reduced[densest]];
    let pays = input_spacing(0) > input_spacing(densest)
        && sides.iter().all(|side| side.len >= SMALL_SIDE / 2);
    pays.then(|| {
        (sides[0].strides[X], sides[1].strides[X]) = (sides[1].strides[X], sides[0].strides[X]);
        let mut kept = walk.reduced.clone();
        kept.remove(densest);
        kept.remove(0);
        if kept.is_empty() {
            kept.clone_from(&walk.kept);
        }
        Walk { kept, reduced: sides.into(), ..walk.clone() }
    })
}
