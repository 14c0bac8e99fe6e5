//! From a call to its launches, with no device in sight.
//!
//! `lower` splits a call into tasks of one operator each, and `schedule` decides how the units of
//! a device walk each task. The words are those of [`Axes`](burn_aten_ops::plan::Axes), and:
//!
//! - a *chunk* is the adjacent elements that a unit loads at once;
//! - a *tile* is the chunks that a unit has in flight together;
//! - a *team* is the units of one cube that share a lane;
//! - a *part* is one cube's share of a lane that several cubes walk.

mod launch;
mod limits;
mod lower;
mod program;
mod schedule;
mod task;
#[cfg(test)]
mod tests;

use burn_aten_ops::{
    DType, ErrorKind,
    plan::{Call, Checked, Layout, Spec},
};

pub use launch::{Binding, Launch, Loop, Storage};
pub use limits::Limits;
pub use program::{
    Access, GRAD, Lead, OTHER, Op, Operand, Order, Program, SLOTS, STATE_VALUES, Stage, TILE_SIDE,
    Weighting, X, Y, Z,
};

/// A tensor without its buffer. Bool is described as the integer that stores it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    /// Where its elements lie, from the start of a buffer that is aligned for any vector.
    pub layout: Layout,
    /// Its element type.
    pub dtype: DType,
}

/// Everything that a call does on a device.
///
/// Buffers are numbered: first the inputs', then the new ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The results, which lie in the first new buffers.
    pub outputs: Vec<Tensor>,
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
        let layouts: Vec<_> = inputs.iter().map(|input| &input.layout).collect();
        let output = |spec: &Spec| Tensor {
            layout: call.output_layout(&layouts, &spec.shape),
            dtype: spec.dtype,
        };
        let outputs: Vec<_> = specs.iter().map(output).collect();

        let mut planner =
            Planner { limits, inputs: inputs.len(), allocations: Vec::new(), launches: Vec::new() };
        for output in &outputs {
            planner.allocate(output.layout.len(), output.dtype)?;
        }
        planner.lower(call, inputs, &outputs)?;
        Ok(Self { outputs, allocations: planner.allocations, launches: planner.launches })
    }
}

/// A plan in the making.
struct Planner<'a> {
    limits: &'a Limits,
    inputs: usize,
    allocations: Vec<usize>,
    launches: Vec<Launch>,
}

impl Planner<'_> {
    /// Adds a buffer of `len` elements, and gives its number.
    fn allocate(&mut self, len: usize, dtype: DType) -> Checked<usize> {
        let bytes = len as u128 * dtype.size() as u128;
        let size =
            usize::try_from(bytes).ok().filter(|_| bytes <= u128::from(self.limits.buffer_bytes));
        self.allocations.push(size.ok_or(ErrorKind::OutOfMemory { bytes })?);
        Ok(self.inputs + self.allocations.len() - 1)
    }
}
