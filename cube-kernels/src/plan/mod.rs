//! From a call to its launches, with no device in sight.
//!
//! An operator lowers its call to tasks of one formula each, and `schedule` decides how the units of
//! a device walk each task. The words are those of [`Axes`](burn_aten_ops::shape::Axes), and:
//!
//! - a *chunk* is the adjacent elements that a unit loads at once;
//! - a *tile* is the chunks that a unit has in flight together;
//! - a *team* is the units of one cube that share a lane;
//! - a *part* is one cube's share of a lane that several cubes walk;
//! - a lane is *ragged* if it may start and end between two aligned vectors.

mod fold;
mod in_place;
mod launch;
mod limits;
mod moves;
mod program;
mod schedule;
mod task;
#[cfg(test)]
mod tests;
mod walk;

use burn_aten_ops::{
    Checked, DType,
    operator::Call,
    shape::{Layout, Spec},
};

pub use launch::{Binding, Declaration, Launch, Storage};
pub use limits::Limits;
pub use program::{Access, Bound, Program, Slot, Traversal};
pub(crate) use task::{Operand, Task};

use crate::operators::{lower, weighted_sum};

/// A tensor without its buffer. Bool is described as the integer that stores it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    /// Where its elements lie, from the start of a buffer that is aligned for any vector.
    pub layout: Layout,
    /// Its element type.
    pub dtype: DType,
}

impl Tensor {
    /// A row-major tensor.
    pub fn dense(shape: &[usize], dtype: DType) -> Self {
        Self { layout: Layout::contiguous(shape), dtype }
    }
}

/// Everything that a call does on a device.
///
/// Buffers are numbered: first the inputs', then the new ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The results.
    pub outputs: Vec<Tensor>,
    /// The buffer of each result: a new one, or that of an input which it overwrites.
    pub output_buffers: Vec<usize>,
    /// The number of the first new buffer, which equals the count of inputs.
    first_new_buffer: usize,
    /// The size of each new buffer, in bytes.
    pub allocations: Vec<usize>,
    /// The kernels, in order. There are none if the results are empty.
    pub launches: Vec<Launch>,
}

impl Plan {
    /// Plans `call`, or refuses inputs that it was not made for and work beyond `limits`.
    pub fn new(call: &Call, inputs: &[Tensor], limits: &Limits) -> Checked<Self> {
        let spec = |input: &Tensor| Spec { shape: input.layout.shape.clone(), dtype: input.dtype };
        let specs = call.outputs(&inputs.iter().map(spec).collect::<Vec<_>>())?;
        let output = |spec: &Spec| Tensor {
            layout: call.placement().layout(&spec.shape, |at| &inputs[at].layout),
            dtype: spec.dtype,
        };
        Self::build(
            inputs,
            specs.iter().map(output).collect(),
            limits,
            |planner, sources, results| {
                if !inputs.iter().any(|input| input.layout.is_empty()) {
                    return lower(call, planner, sources, results);
                }
                results.iter().filter(|result| !result.layout.is_empty()).try_for_each(|result| {
                    let value = call.value_over_nothing().expect("a result of nothing has a value");
                    planner.fill(result, value)
                })
            },
        )
    }

    /// Plans the sum of up to two `terms`, each times its factor, into a dense `output`.
    pub(crate) fn weighted_sum(
        factors: &[f64],
        terms: &[Tensor],
        output: Tensor,
        limits: &Limits,
    ) -> Checked<Self> {
        Self::build(terms, vec![output], limits, |planner, terms, results| {
            weighted_sum(planner, factors, terms, &results[0])
        })
    }

    /// Numbers the buffers, and lets `schedule` add the tasks from the inputs to the outputs.
    fn build(
        inputs: &[Tensor],
        outputs: Vec<Tensor>,
        limits: &Limits,
        schedule: impl FnOnce(&mut Planner, &[Operand], &[Operand]) -> Checked<()>,
    ) -> Checked<Self> {
        let mut planner =
            Planner { limits, inputs: inputs.len(), allocations: Vec::new(), launches: Vec::new() };
        for output in &outputs {
            planner.allocate(output.layout.len(), output.dtype)?;
        }
        let operand = |(buffer, Tensor { layout, dtype }): (usize, &Tensor)| Operand {
            buffer,
            layout: layout.clone(),
            dtype: *dtype,
        };
        let operands: Vec<_> = inputs.iter().chain(&outputs).enumerate().map(operand).collect();
        let (sources, results) = operands.split_at(inputs.len());
        schedule(&mut planner, sources, results)?;
        let output_buffers = results.iter().map(|result| result.buffer).collect();
        let Planner { inputs: first_new_buffer, allocations, launches, .. } = planner;
        Ok(Self { outputs, output_buffers, first_new_buffer, allocations, launches })
    }
}

/// A plan in the making.
pub(crate) struct Planner<'a> {
    limits: &'a Limits,
    inputs: usize,
    allocations: Vec<usize>,
    launches: Vec<Launch>,
}

impl Planner<'_> {
    /// `count` tensors of `shape` for one task to write and a later one to read. They are interleaved
    /// in one buffer, since a kernel can bind only seven.
    pub fn scratch(
        &mut self,
        count: usize,
        shape: &[usize],
        dtype: DType,
    ) -> Checked<Vec<Operand>> {
        let mut layout = Layout::contiguous(shape);
        let buffer = self.allocate(count * layout.len(), dtype)?;
        layout.strides.iter_mut().for_each(|stride| *stride *= count as isize);
        let operand =
            |offset| Operand { buffer, layout: Layout { offset, ..layout.clone() }, dtype };
        Ok((0..count).map(operand).collect())
    }

    /// Adds a buffer of `len` elements, and gives its number.
    fn allocate(&mut self, len: usize, dtype: DType) -> Checked<usize> {
        self.allocations.push(self.limits.buffer_size(len, dtype)?);
        Ok(self.inputs + self.allocations.len() - 1)
    }
}
