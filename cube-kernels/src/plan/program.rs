//! What a kernel is compiled for. No length, stride or scalar argument is in it.

use burn_aten_ops::{DType, shape::MAX_OPERANDS};

/// How a launch walks its task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Traversal {
    /// One tile per unit, with no state.
    Map,
    /// A lane is one tile per unit of its team, and stays in registers between read and write.
    Resident,
    /// A team walks its lane tile by tile, and once more if it writes every element.
    Streamed,
    /// Each cube folds one part of a lane, and stores the state.
    Partial,
    /// Merges the states that [`Partial`](Self::Partial) stored, and writes the results.
    Finish,
    /// A copy through squares of shared memory, so that reads and writes are both coalesced.
    Transpose,
    /// Copies one value for each lane to the step that an index names.
    Scatter,
}

/// How a chunk of an operand is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// As one aligned vector.
    Vector,
    /// As one aligned vector, last element first.
    Reversed,
    /// As one element, which the whole chunk shares.
    Repeated,
    /// Element by element.
    Strided,
}

/// How a kernel reaches an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    /// Its buffer's place among the launch's reads, or among its writes.
    pub binding: usize,
    /// How its chunks are reached.
    pub access: Access,
}

/// What a kernel finds in a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// A tensor.
    Buffer(Bound),
    /// The `f64` with these bits, everywhere.
    Constant(u64),
    /// Nothing to read or write.
    Unbound,
}

impl Slot {
    pub(crate) fn constant(self) -> f64 {
        let Self::Constant(bits) = self else { panic!("{self:?} is no constant") };
        f64::from_bits(bits)
    }
}

/// With its kernel, its bindings' storage and the ranks of its nests, this identifies compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    /// How it walks.
    pub traversal: Traversal,
    /// The type that it computes in.
    pub dtype: DType,
    /// Units per cube.
    pub units: usize,
    /// Elements per chunk.
    pub width: usize,
    /// Chunks per tile.
    pub depth: usize,
    /// Lanes per chunk: `width` if a chunk lies across lanes, and 1 if it lies along one.
    pub lanes: usize,
    /// How many units exchange values by shuffles: those of a plane, or 1.
    pub plane: usize,
    /// Whether a team is one or more whole planes. Its shuffles are then unrolled.
    pub whole_planes: bool,
    /// Whether a team is the whole cube. Its size is then a constant.
    pub whole_cube: bool,
    /// The inputs, then the outputs, then the lane outputs.
    pub slots: [Slot; MAX_OPERANDS],
    /// How many inputs there are.
    pub inputs: usize,
    /// How many outputs have a value for each element.
    pub outputs: usize,
    /// How many outputs have a value for each lane.
    pub lane_outputs: usize,
    /// The slot whose addresses are the elements' positions, which is the last.
    pub positions: Option<usize>,
    /// How far apart the positions in a chunk are, if that is 0 or 1.
    pub position_pitch: Option<usize>,
    /// The input that has the index of each lane's picked element.
    pub picks: Option<usize>,
    /// The binding of the parts' stored states.
    pub states: usize,
    /// If lanes may start and end between two vectors, the slot whose vectors the chunks are. The
    /// elements before and after those go one to a unit.
    pub ragged: Option<usize>,
    /// How many of a lane's first chunks stay in shared memory for its second walk.
    pub cached_steps: usize,
    /// The inputs that a unit holds from a lane's fold to its write, in registers or in shared memory.
    /// It reads the others again.
    pub held: [bool; MAX_OPERANDS],
    /// Whether an output overwrites an input.
    pub in_place: bool,
}

impl Program {
    /// How the tensor in `slot` is reached.
    ///
    /// # Panics
    /// If the slot has no tensor.
    pub fn bound(&self, slot: usize) -> Bound {
        let Slot::Buffer(bound) = self.slots[slot] else { panic!("slot {slot} has no tensor") };
        bound
    }

    /// The side of the square that a cube transposes, in one tile per unit.
    pub(crate) fn square_side(&self) -> usize {
        (self.units * self.depth * self.width).isqrt()
    }

    /// How many of the slots before `slot` are held.
    pub(crate) fn held_before(&self, slot: usize) -> usize {
        self.held[..slot].iter().filter(|&&held| held).count()
    }

    /// The type in which the formula's scalar arguments reach the kernel.
    pub(crate) fn parameter_dtype(&self) -> DType {
        if self.dtype == DType::F64 { DType::F64 } else { DType::F32 }
    }

    pub(crate) fn slot_count(&self) -> usize {
        self.lane_output_slots().1 + usize::from(self.positions.is_some())
    }

    /// The first slot of the outputs, and the one after their last.
    pub(crate) fn output_slots(&self) -> (usize, usize) {
        (self.inputs, self.inputs + self.outputs)
    }

    /// The same for the lane outputs.
    pub(crate) fn lane_output_slots(&self) -> (usize, usize) {
        let first = self.inputs + self.outputs;
        (first, first + self.lane_outputs)
    }
}
