//! Gives a tile gapless rows of the type computed in, through per-thread buffers where it must.

use std::cell::Cell;

use super::{In, Out, Region, Walk, pass::Ahead, slot::Role};
use crate::{
    DType,
    cpu::simd::{
        AHEAD, WIDEST,
        block::{self, Block},
        convert::convert,
    },
    shape::MAX_OPERANDS,
};

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; WIDEST]);

/// One buffer for each slot, and one for elements between their gathering and their conversion.
type Buffers = [Vec<Line>; MAX_OPERANDS + 1];
const RAW: usize = MAX_OPERANDS;

/// Into the rows that a kernel computes on, or out of them.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    In,
    Out,
}

thread_local! {
    static SPARE: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

/// The slots' elements in one region.
///
/// Each block that it returns is valid until it is dropped. Its rows have no gaps, and are at least
/// a vector long: beyond the region's columns lie elements of no meaning.
pub(super) struct Staging<'a> {
    walk: &'a Walk<'a>,
    pub region: &'a Region,
    /// The elements in a vector.
    least: usize,
    buffers: Option<Box<Buffers>>,
    loaded: [Option<Block>; MAX_OPERANDS],
}

impl<'a> Staging<'a> {
    /// `region` must come from the walk's tiling.
    pub fn new(walk: &'a Walk<'a>, region: &'a Region, least: usize) -> Self {
        Self { walk, region, least, buffers: None, loaded: [None; MAX_OPERANDS] }
    }

    /// An input's elements, or an output's draft. They are staged once, however many passes read them.
    pub fn read(&mut self, x @ In(slot): In) -> Block {
        if let Some(block) = self.loaded[slot] {
            return block;
        }
        if self.walk.slots[slot].role == Role::Positions {
            let block = self.positions(slot);
            return *self.loaded[slot].insert(block);
        }
        let mut block = self.walk.block(x, self.region);
        if !self.is_usable(slot, block) {
            let [rows, cols] = self.region.shape();
            let shape = [if block.row == 0 { 1 } else { rows }, cols];
            let staged = self.buffer(slot, shape[0], self.walk.dtype.size());
            // SAFETY: the region's elements may be read, and the buffer has room for them.
            unsafe { self.transfer(slot, block, staged, shape, Way::In) };
            block = Block { row: if block.row == 0 { 0 } else { staged.row }, ..staged };
        }
        *self.loaded[slot].insert(block)
    }

    /// An input's elements where they lie, if they are halves in usable rows that are not yet staged.
    pub fn halves(&self, x @ In(slot): In) -> Option<(Block<u16>, DType)> {
        let dtype = self.walk.slots[slot].dtype;
        let wanted = matches!(dtype, DType::F16 | DType::BF16) && self.loaded[slot].is_none();
        let block = wanted.then(|| self.walk.block(x, self.region))?;
        self.has_vectors(block).then_some((block.cast(), dtype))
    }

    /// Room for an output's elements. It is the same room each time.
    pub fn room(&mut self, y @ Out(slot): Out) -> Block {
        let block = self.walk.block_mut(y, self.region);
        match self.is_usable(slot, block) {
            true => block,
            false => self.buffer(slot, self.region.rows.len, self.walk.dtype.size()),
        }
    }

    /// Whether a map writes an output where it lies, and past the caches.
    pub fn streams(&self, y @ Out(slot): Out) -> bool {
        self.walk.streams(y) && self.is_usable(slot, self.walk.block_mut(y, self.region))
    }

    /// Whether loops should ask for memory early.
    pub fn fetches(&self) -> bool {
        self.walk.fetches
    }

    /// Room for an output's draft. A streamed output must stay out of the cache, so it cannot serve.
    pub fn draft_room(&mut self, y @ Out(slot): Out) -> Block {
        match self.streams(y) {
            true => self.buffer(slot, self.region.rows.len, self.walk.dtype.size()),
            false => self.room(y),
        }
    }

    /// What a map that is about to read `x` should ask for. If it finds this tile in cache, that is
    /// the next tile, which then arrives while this one is computed.
    pub fn ahead_of_input(&self, x @ In(slot): In) -> Ahead {
        if self.walk.slots[slot].role != Role::Input {
            return Ahead::nothing();
        }
        let block = self.walk.block(x, self.region);
        let [rows, cols] = self.region.shape().map(|len| len as isize);
        let is_in_cache = self.loaded[slot].is_some() || !self.is_usable(slot, block);
        let distance = match is_in_cache {
            true if rows > 1 => rows * block.row,
            true => cols * block.col,
            false => (AHEAD / self.walk.dtype.size()) as isize,
        };
        self.ahead(slot, block, distance)
    }

    /// The same for an output. If it is staged, that is the place where this tile will go.
    pub fn ahead_of_output(&self, y @ Out(slot): Out) -> Ahead {
        let block = self.walk.block_mut(y, self.region);
        if self.is_usable(slot, block) { Ahead::nothing() } else { self.ahead(slot, block, 0) }
    }

    /// The memory `distance` elements beyond a block, if its rows run along memory.
    fn ahead(&self, slot: usize, block: Block, distance: isize) -> Ahead {
        let size = self.walk.slots[slot].dtype.size() as isize;
        if !(1..=2).contains(&block.col) {
            return Ahead::nothing();
        }
        let start = block.start.wrapping_offset(distance * size);
        Ahead(Block { start, row: block.row * size, col: block.col * size })
    }

    /// Lets later passes read an output's room.
    ///
    /// # Safety
    /// `room` is that room, and is filled.
    pub unsafe fn keep(&mut self, Out(slot): Out, room: Block) -> In {
        self.loaded[slot] = Some(room);
        In(slot)
    }

    /// Moves `rows` into the slot, which must have `role`, unless they lie there already.
    ///
    /// # Safety
    /// `rows` holds the region's elements, as the type computed in. No other thread has them.
    pub unsafe fn write(&mut self, role: Role, slot: usize, rows: Block) {
        let block = self.walk.block_in(role, slot, self.region);
        if block.start != rows.start {
            // SAFETY: the caller's promise.
            unsafe { self.transfer(slot, block, rows, self.region.shape(), Way::Out) };
        }
    }

    /// Each element's position, as a float.
    #[inline(never)]
    fn positions(&mut self, slot: usize) -> Block {
        let (Region { at, rows, cols }, dtype) = (self.region, self.walk.dtype);
        let height = if rows.strides[slot] == 0 { 1 } else { rows.len };
        let block = self.buffer(slot, height, dtype.size());
        for (r, c) in (0..height).flat_map(|r| (0..cols.len).map(move |c| (r, c))) {
            let position =
                at[slot] + r as isize * rows.strides[slot] + c as isize * cols.strides[slot];
            // SAFETY: the buffer has room for these rows of this dtype.
            unsafe {
                match dtype {
                    DType::F32 => block.cast::<f32>().at(r, c).write(position as f32),
                    DType::F64 => block.cast::<f64>().at(r, c).write(position as f64),
                    _ => panic!("only a float kernel can read positions"),
                }
            }
        }
        Block { row: if height == 1 { 0 } else { block.row }, ..block }
    }

    fn has_vectors(&self, block: Block) -> bool {
        block.col == 1 && self.region.cols.len >= self.least
    }

    fn is_usable(&self, slot: usize, block: Block) -> bool {
        self.has_vectors(block) && self.walk.slots[slot].dtype == self.walk.dtype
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

    /// Copies between a slot's block and gapless rows of the type computed in.
    ///
    /// # Safety
    /// Both hold `shape` elements, and the side that they go to may be written.
    unsafe fn transfer(
        &mut self,
        slot: usize,
        stored: Block,
        staged: Block,
        shape: [usize; 2],
        way: Way,
    ) {
        let Walk { level, dtype: computed, .. } = *self.walk;
        let inward = way == Way::In;
        let dtype = self.walk.slots[slot].dtype;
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

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        if let Some(buffers) = self.buffers.take() {
            // A thread that is ending has no use for them.
            let _ = SPARE.try_with(|spare| spare.set(Some(buffers)));
        }
    }
}
