//! The start of a long lane, kept in shared memory between the lane's two walks.
//!
//! A cube has one lane, and each unit takes back only the chunks that it put in. So no unit has to
//! wait for another.

use cubecl::prelude::*;

use super::{
    buffer::{Buffer, Stored, Width, access_as, dtype_of, packed, unpacked},
    geometry::Unit,
    tile::{Chunk, chunk_of, place_in_tile, read_slot, values_in},
};
use crate::{number::Num, plan::Storage};

/// One input's chunks, by step, in the input's own dtype.
#[derive(CubeType)]
struct CachedInput {
    chunks: Shared<[Vector<Stored, Width>]>,
    #[cube(comptime)]
    storage: Storage,
}

/// A copy of each input that the [`Program`](crate::plan::Program) caches. There may be none.
#[derive(CubeType)]
pub struct Cache {
    copies: Sequence<CachedInput>,
}

/// Whether the cache has room for the tile that starts at `first`.
#[cube]
pub fn is_cached(unit: &Unit, first: usize) -> bool {
    let last = first + unit.team * comptime!(unit.program.depth - 1);
    last < comptime!(unit.program.cached_steps)
}

#[cube]
impl Cache {
    pub fn new(inputs: &Sequence<Buffer>, unit: &Unit) -> Cache {
        let input_count = comptime!(unit.program.inputs);
        let mut copies = Sequence::<CachedInput>::new();
        #[unroll]
        for slot in 0..input_count {
            if comptime!(unit.program.cached_steps > 0 && unit.program.held[slot]) {
                let dtype =
                    dtype_of(inputs, comptime!(unit.program.bound(slot).binding)).comptime();
                let storage = comptime!(Storage { dtype, width: unit.program.width });
                access_as(storage);
                let len = comptime!(unit.program.cached_steps);
                copies.push(CachedInput {
                    chunks: Shared::<[Vector<Stored, Width>]>::new_slice(len),
                    storage,
                });
            }
        }
        Cache { copies }
    }

    /// Keeps the tile that starts at `first`, if there is room for it.
    pub fn store(&mut self, tile: &Sequence<Chunk>, unit: &Unit, first: usize) {
        let input_count = comptime!(unit.program.inputs);
        if is_cached(unit, first) {
            #[unroll]
            for slot in 0..input_count {
                if comptime!(unit.program.held[slot]) {
                    let copy = self.copies.index_mut(comptime!(unit.program.held_before(slot)));
                    access_as(comptime!(copy.storage));
                    #[unroll]
                    for at in 0..tile.len() {
                        let chunk = tile.index(at);
                        copy.chunks[chunk.place.step] = packed::<Num>(&values_in(chunk, slot));
                    }
                }
            }
        }
    }

    /// The tile that starts at `first`, which was kept.
    pub fn load(&self, inputs: &Sequence<Buffer>, unit: &Unit, first: usize) -> Sequence<Chunk> {
        let input_count = comptime!(unit.program.inputs);
        let depth = comptime!(unit.program.depth);
        let mut tile = Sequence::<Chunk>::new();
        #[unroll]
        for at in 0..depth {
            let place = place_in_tile(unit, first, at);
            let mut slots = Sequence::<Sequence<Num>>::new();
            #[unroll]
            for slot in 0..input_count {
                if comptime!(unit.program.held[slot]) {
                    let copy = self.copies.index(comptime!(unit.program.held_before(slot)));
                    access_as(comptime!(copy.storage));
                    slots.push(unpacked::<Num>(
                        copy.chunks[place.step],
                        comptime!(unit.program.width),
                    ));
                } else {
                    slots.push(read_slot(inputs, unit, &place, slot));
                }
            }
            tile.push(chunk_of(&slots, unit, place));
        }
        tile
    }
}
