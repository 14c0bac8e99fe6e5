//! An output as blocks of matrices, which threads write side by side.

use std::{
    cell::Cell,
    ops::Range,
    sync::atomic::{AtomicU8, Ordering::Relaxed},
};

use super::{Arithmetic, MatrixMut, Stack};
use crate::cpu::Output;

// The states of a tile.
const FREE: u8 = 0;
const TAKEN: u8 = 1;
const WRITTEN: u8 = 2;

/// One block of an output.
#[derive(Clone)]
pub struct Place {
    /// Which matrix of the stack it is in.
    pub matrix: usize,
    /// Its rows there.
    pub rows: Range<usize>,
    /// Its columns there.
    pub cols: Range<usize>,
}

/// An output whose matrices are cut into blocks. They are numbered matrix by matrix, and row by row.
pub struct Tiles<'a> {
    stack: Stack<'a>,
    arithmetic: Arithmetic,
    /// The shape of a block that is not at an edge.
    size: [usize; 2],
    /// The blocks down and across a matrix.
    grid: [usize; 2],
    states: Vec<AtomicU8>,
    unwritten: Option<&'a Cell<usize>>,
}

// SAFETY: each block is lent once, and only `finish`, which takes the whole, touches the count.
unsafe impl Sync for Tiles<'_> {}

impl<'a> Tiles<'a> {
    /// Cuts `y`, which no input of the call shares memory with, into blocks of `size`.
    pub fn new(y: &'a mut Output<'_>, size: [usize; 2], arithmetic: Arithmetic) -> Self {
        let (y, unwritten) = y.claim();
        assert!(y.layout().is_disjoint(), "an output must not overlap itself");
        let stack = Stack::new(y);
        let grid = [0, 1].map(|dim| stack.shape()[dim].div_ceil(size[dim]));
        let states = (0..stack.count() * grid[0] * grid[1]).map(|_| AtomicU8::new(FREE)).collect();
        Self { stack, arithmetic, size, grid, states, unwritten }
    }

    /// The number of blocks.
    pub fn count(&self) -> usize {
        self.states.len()
    }

    /// Has `write` fill a block, which must not have been written before.
    pub fn write(&self, index: usize, write: impl FnOnce(Place, &mut MatrixMut<'_>)) {
        assert!(self.states[index].swap(TAKEN, Relaxed) == FREE, "a tile has one writer");
        let [down, across] = self.grid;
        let span = |dim: usize, at: usize| {
            at * self.size[dim]..self.stack.shape()[dim].min((at + 1) * self.size[dim])
        };
        let (rows, cols) = (span(0, index / across % down), span(1, index % across));
        let matrix = index / across / down;
        let elements = self.stack.get(matrix).rows(rows.clone()).cols(cols.clone());
        let mut tile = MatrixMut { elements, is_written: false, arithmetic: self.arithmetic };
        write(Place { matrix, rows, cols }, &mut tile);
        if tile.is_written {
            self.states[index].store(WRITTEN, Relaxed);
        }
    }

    /// Counts the output as written, which every block must be.
    pub fn finish(self) {
        let [rows, cols] = self.stack.shape();
        let is_written = self.states.iter().all(|state| state.load(Relaxed) == WRITTEN);
        assert!(is_written, "a kernel must write every tile");
        if let Some(unwritten) = self.unwritten {
            unwritten.set(unwritten.get() - self.stack.count() * rows * cols);
        }
    }
}
