//! One kernel launch as plain data.

use burn_aten_ops::{
    DType,
    shape::{Axis, MAX_OPERANDS},
};

use super::{Program, walk::count};
use crate::engine::Kernel;

/// What a kernel sees a buffer as: an array of vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Storage {
    /// The element type.
    pub dtype: DType,
    /// Elements per vector.
    pub width: usize,
}

/// How a kernel declares a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Declaration {
    /// What it sees the buffer as.
    pub storage: Storage,
    /// For a buffer that it both writes and reads, the place of that among the reads.
    pub overwrites: Option<usize>,
}

/// A buffer that a launch reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    /// Its number in the plan.
    pub buffer: usize,
    /// How the kernel sees it.
    pub storage: Storage,
}

/// A kernel, and the arguments that it gets at run time.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    /// What it computes.
    pub kernel: Kernel,
    /// What the kernel is compiled for.
    pub program: Program,
    /// Whether addresses have 64 bits, rather than 32.
    pub wide: bool,
    /// Cubes along each axis. Those beyond [`cubes`](Self::cubes) do nothing.
    pub grid: [u32; 3],
    /// The buffers that it reads.
    pub reads: Vec<Binding>,
    /// The buffers that it writes.
    pub writes: Vec<Binding>,
    /// The loops over lanes, innermost first. The loop that chunks lie along counts chunks.
    pub kept: Vec<Axis>,
    /// The loops over steps, likewise.
    pub reduced: Vec<Axis>,
    /// The address of each slot's first element.
    pub offsets: [usize; MAX_OPERANDS],
    /// How far apart the elements of each slot's chunk are.
    pub pitches: [isize; MAX_OPERANDS],
    /// Units per team: a power of two.
    pub team: usize,
    /// How far apart a team's units are in their cube. Those in between take the next lanes.
    pub spacing: usize,
    /// Cubes per lane.
    pub parts: usize,
    /// How many stored states each lane has.
    pub stored: usize,
    /// Tiles per unit.
    pub rounds: usize,
    /// Elements per lane.
    pub extent: usize,
    /// The formula's scalar arguments.
    pub parameters: Vec<f64>,
}

impl Launch {
    /// How many cubes have work.
    pub fn cubes(&self) -> usize {
        count(&self.kept).div_ceil(self.program.units / self.team) * self.parts
    }

    /// The declarations of the reads, and those of the writes.
    pub(crate) fn declarations(&self) -> [Vec<Declaration>; 2] {
        let read = |binding: &Binding| Declaration { storage: binding.storage, overwrites: None };
        let write = |binding: &Binding| Declaration {
            storage: binding.storage,
            overwrites: self.reads.iter().position(|other| other.buffer == binding.buffer),
        };
        [self.reads.iter().map(read).collect(), self.writes.iter().map(write).collect()]
    }

    /// The kernel's buffer arguments. A buffer that it both reads and writes is one argument.
    pub fn arguments(&self) -> impl Iterator<Item = &Binding> {
        let is_new = |write: &&Binding| self.reads.iter().all(|read| read.buffer != write.buffer);
        self.reads.iter().chain(self.writes.iter().filter(is_new))
    }
}
