//! Gives a tile gapless rows of the type computed in, through per-thread buffers where it must.

use std::cell::Cell;

use super::{Nest, Region};
use crate::{
    DType,
    cpu::simd::{
        WIDEST,
        block::{self, Block},
        convert::convert,
    },
    plan::MAX_OPERANDS,
};

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; WIDEST]);

/// One buffer for each slot, and one for elements between their gathering and their conversion.
type Buffers = [Vec<Line>; MAX_OPERANDS + 1];
const RAW: usize = MAX_OPERANDS;

thread_local! {
    static SPARE: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

/// The operands' elements in one region.
///
/// Each block that it returns is valid until it is dropped. Its rows have no gaps, and are at least
/// a vector long: beyond the region's columns lie elements of no meaning.
pub(super) struct Stage<'a> {
    nest: &'a Nest<'a>,
    pub region: Region,
    /// The elements in a vector.
    least: usize,
    buffers: Option<Box<Buffers>>,
    loaded: [Option<Block>; MAX_OPERANDS],
}

impl<'a> Stage<'a> {
    /// `region` must come from the nest's tiling.
    pub fn new(nest: &'a Nest<'a>, region: Region, least: usize) -> Self {
        Self { nest, region, least, buffers: None, loaded: [None; MAX_OPERANDS] }
    }

    /// An input's elements. They are staged once, however many passes read them.
    pub fn read(&mut self, slot: usize) -> Block {
        if let Some(block) = self.loaded[slot] {
            return block;
        }
        let mut block = self.nest.block(slot, &self.region);
        if !self.is_usable(slot, block) {
            let [rows, cols] = self.region.shape();
            let shape = [if block.row == 0 { 1 } else { rows }, cols];
            let staged = self.buffer(slot, shape[0], self.nest.dtype.size());
            // SAFETY: the region's elements may be read, and the buffer has room for them.
            unsafe { self.transfer(slot, block, staged, shape, true) };
            block = Block { row: if block.row == 0 { 0 } else { staged.row }, ..staged };
        }
        *self.loaded[slot].insert(block)
    }

    /// An input's elements where they lie, if they are halves in usable rows that are not yet staged.
    pub fn halves(&self, slot: usize) -> Option<(Block<u16>, DType)> {
        let (block, dtype) = (self.nest.block(slot, &self.region), self.nest.operands[slot].dtype);
        let wanted = matches!(dtype, DType::F16 | DType::BF16) && self.loaded[slot].is_none();
        (wanted && self.has_vectors(block)).then_some((block.cast(), dtype))
    }

    /// Room for an output's elements, which the caller fills. Reads of the slot then see those.
    pub fn room(&mut self, slot: usize) -> Block {
        if let Some(block) = self.loaded[slot] {
            return block;
        }
        let mut block = self.nest.block_mut(slot, &self.region);
        if !self.is_usable(slot, block) {
            block = self.buffer(slot, self.region.rows.len, self.nest.dtype.size());
        }
        *self.loaded[slot].insert(block)
    }

    /// Moves what was written to a slot's room into the output.
    ///
    /// # Safety
    /// The room is filled, and no other thread has the region's elements.
    pub unsafe fn commit(&mut self, slot: usize) {
        let room = self.room(slot);
        // SAFETY: the caller's promise.
        unsafe { self.write(slot, room) };
    }

    /// # Safety
    /// `rows` holds the region's elements, as the type computed in. No other thread has them.
    pub unsafe fn write(&mut self, slot: usize, rows: Block) {
        let block = self.nest.block_mut(slot, &self.region);
        if block.start != rows.start {
            // SAFETY: the caller's promise.
            unsafe { self.transfer(slot, block, rows, self.region.shape(), false) };
        }
    }

    fn has_vectors(&self, block: Block) -> bool {
        block.col == 1 && self.region.cols.len >= self.least
    }

    fn is_usable(&self, slot: usize, block: Block) -> bool {
        self.has_vectors(block) && self.nest.operands[slot].dtype == self.nest.dtype
    }

    fn buffer(&mut self, index: usize, rows: usize, size: usize) -> Block {
        // An odd number of lines keeps the rows from competing for the same cache sets.
        let lines = (self.region.cols.len * size).div_ceil(WIDEST) | 1;
        let spare = || SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        let buffer = &mut self.buffers.get_or_insert_with(spare)[index];
        if buffer.len() < rows * lines {
            *buffer = vec![Line([0; WIDEST]); rows * lines];
        }
        Block { start: buffer.as_mut_ptr().cast(), row: (lines * WIDEST / size) as isize, col: 1 }
    }

    /// Copies between an operand's block and gapless rows of the type computed in.
    ///
    /// # Safety
    /// Both hold `shape` elements, and the side that they go to may be written.
    unsafe fn transfer(
        &mut self,
        slot: usize,
        stored: Block,
        staged: Block,
        shape: [usize; 2],
        inward: bool,
    ) {
        let Nest { level, dtype: computed, .. } = *self.nest;
        let dtype = self.nest.operands[slot].dtype;
        let raw = match stored.col {
            _ if dtype == computed => staged,
            1 => stored,
            _ => self.buffer(RAW, shape[0], dtype.size()),
        };
        let (moves, converts) = (raw.start != stored.start, dtype != computed);
        // SAFETY: the caller's promise; `raw` has room for the elements as they are stored.
        unsafe {
            if inward && moves {
                block::copy(level, dtype.size(), stored, raw, shape);
            }
            match inward {
                true if converts => convert(level, (raw, dtype), (staged, computed), shape),
                false if converts => convert(level, (staged, computed), (raw, dtype), shape),
                _ => {}
            }
            if !inward && moves {
                block::copy(level, dtype.size(), raw, stored, shape);
            }
        }
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        if let Some(buffers) = self.buffers.take() {
            // A thread that is ending has no use for them.
            let _ = SPARE.try_with(|spare| spare.set(Some(buffers)));
        }
    }
}
