//! One kernel launch as plain data.

use burn_aten_ops::{
    DType,
    shape::{Axis, MAX_OPERANDS},
};

use super::Program;
use crate::engine::Kernel;

/// What a kernel sees a buffer as: an array of vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Storage {
    /// The element type.
    pub dtype: DType,
    /// Elements per vector.
    pub width: usize,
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
    /// Cubes along each axis. Those past the last lane write nothing.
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
    /// How many units can shuffle among themselves.
    pub plane: usize,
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
