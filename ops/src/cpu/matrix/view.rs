//! Borrowed matrices of any strides and dtype.

use std::{marker::PhantomData, ops::Range};

use super::{Arithmetic, panel::Room};
use crate::{
    DType,
    cpu::{
        Input,
        simd::{
            block::{self, Block},
            convert::convert,
        },
    },
    shape::{Layout, View},
};

/// A matrix to read. Invariant: for `'a`, its elements are aligned, may be read, and do not change.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub(super) block: Block,
    pub(super) dtype: DType,
    shape: [usize; 2],
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: the elements are plain data that do not change.
unsafe impl Sync for Matrix<'_> {}

impl Matrix<'_> {
    /// # Safety
    /// The caller upholds the type's invariant, or else never reads through the result.
    pub(super) unsafe fn new(block: Block, dtype: DType, shape: [usize; 2]) -> Self {
        Self { block, dtype, shape, borrow: PhantomData }
    }

    /// The number of rows and of columns.
    pub fn shape(self) -> [usize; 2] {
        self.shape
    }

    /// The transpose.
    pub fn t(self) -> Self {
        Self { block: self.block.transposed(), shape: [self.shape[1], self.shape[0]], ..self }
    }

    /// Some of the rows.
    pub fn rows(self, rows: Range<usize>) -> Self {
        assert!(rows.start < rows.end && rows.end <= self.shape[0], "the part is in the matrix");
        let distance = rows.start as isize * self.block.row * self.dtype.size() as isize;
        let block = Block { start: self.block.start.wrapping_offset(distance), ..self.block };
        Self { block, shape: [rows.len(), self.shape[1]], ..self }
    }

    /// Some of the columns.
    pub fn cols(self, cols: Range<usize>) -> Self {
        self.t().rows(cols).t()
    }

    /// Whether the elements of each row lie side by side.
    pub fn has_gapless_rows(self) -> bool {
        self.block.col == 1 || self.shape[1] == 1
    }

    /// Whether the strides show that every row is the same.
    pub fn repeats_its_row(self) -> bool {
        self.block.row == 0 || self.shape[0] == 1
    }
}

/// A tensor as a batch of matrices in its last two dims, numbered in row-major order.
pub struct Stack<'a> {
    first: Matrix<'a>,
    /// Of the batch dims alone.
    batch: Layout,
}

impl<'a> Stack<'a> {
    /// `x` as it is.
    pub fn new(x: &Input<'a>) -> Self {
        Self::broadcast(x, x.shape())
    }

    /// `x`, broadcast to `shape`, which has elements.
    pub fn broadcast(x: &Input<'a>, shape: &[usize]) -> Self {
        let expand = View::expand(x.shape(), shape).expect("the rule has checked the shapes");
        let layout = x.layout().viewed(&expand).expect("an expansion never copies");
        assert!(!layout.is_empty(), "a stack has elements");
        let (batch, &sizes) = layout.shape.split_last_chunk().expect("a matrix has two dims");
        let (steps, &[row, col]) = layout.strides.split_last_chunk().expect("one stride per dim");
        let start = x.base().wrapping_offset(layout.offset as isize * x.dtype().size() as isize);
        // SAFETY: these are elements of the input. Those of an output are hidden by `Tiles`.
        let first = unsafe { Matrix::new(Block { start, row, col }, x.dtype(), sizes) };
        Self { first, batch: Layout::new(batch, steps, 0) }
    }

    /// The number of matrices.
    pub fn count(&self) -> usize {
        self.batch.len()
    }

    /// The shape of each.
    pub fn shape(&self) -> [usize; 2] {
        self.first.shape
    }

    /// The same with each matrix transposed, if that is `wanted`.
    pub fn transposed_if(self, wanted: bool) -> Self {
        if wanted { Self { first: self.first.t(), ..self } } else { self }
    }

    /// One of the matrices.
    pub fn get(&self, mut index: usize) -> Matrix<'a> {
        let mut distance = 0;
        for (&size, &stride) in self.batch.shape.iter().zip(&self.batch.strides).rev() {
            distance += (index % size) as isize * stride;
            index /= size;
        }
        assert!(index == 0, "the matrix is in the stack");
        let Matrix { block, dtype, .. } = self.first;
        let start = block.start.wrapping_offset(distance * dtype.size() as isize);
        Matrix { block: Block { start, ..block }, ..self.first }
    }
}

/// A matrix to write. Invariant: for `'a`, its elements are distinct and nothing else reaches them.
pub struct MatrixMut<'a> {
    /// They may be read only if `is_written`.
    pub(super) elements: Matrix<'a>,
    pub(super) is_written: bool,
    pub(super) arithmetic: Arithmetic,
}

impl MatrixMut<'_> {
    /// The number of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        self.elements.shape
    }

    /// Swaps its rows and columns.
    pub fn transpose(&mut self) {
        self.elements = self.elements.t();
    }

    /// Sets every element to that of `from`, which may have any real dtype.
    pub fn assign(&mut self, from: Matrix<'_>) {
        assert_eq!(from.shape, self.shape(), "a copy keeps its shape");
        // SAFETY: the invariants of both types.
        unsafe { transfer(self.arithmetic, from, self.elements) };
        self.is_written = true;
    }
}

/// Copies and converts. Only gapless rows can be converted, so a side without them is staged.
///
/// # Safety
/// `to` has the shape of `from`, does not overlap it, and may be written.
unsafe fn transfer(arithmetic: Arithmetic, from: Matrix<'_>, to: Matrix<'_>) {
    let (level, shape) = (arithmetic.level, to.shape);
    let staged = |room: &mut Room, dtype: DType| {
        let block = Block { start: room.start(), row: shape[1] as isize, col: 1 };
        // SAFETY: the room is large enough, and is written before it is read.
        unsafe { Matrix::new(block, dtype, shape) }
    };
    // SAFETY: the caller's promise.
    unsafe {
        if from.dtype == to.dtype {
            block::copy(level, to.dtype.size(), from.block, to.block, shape);
        } else if from.has_gapless_rows() && to.has_gapless_rows() {
            convert(level, (from.block, from.dtype), (to.block, to.dtype), shape);
        } else if from.t().has_gapless_rows() && to.t().has_gapless_rows() {
            transfer(arithmetic, from.t(), to.t());
        } else {
            let dtype = if from.has_gapless_rows() { to.dtype } else { from.dtype };
            let mut room = Room::new(shape[0] * shape[1] * dtype.size());
            let between = staged(&mut room, dtype);
            transfer(arithmetic, from, between);
            transfer(arithmetic, between, to);
        }
    }
}
