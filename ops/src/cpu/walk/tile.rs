//! What kernels do with one tile.
//!
//! A *formula* takes a vector of each input, and a vector of each per-lane value to go with them.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use super::{
    In, Lanes, LanesAre, Out, Region, Walk,
    lanes::load_each,
    pass::{Pass, Traffic},
    slot::Role,
    staging::Staging,
};
use crate::{
    DType,
    cpu::simd::{block::Block, combine::Combine, convert::load_halves, math::Floats},
};

/// A block of a group's elements.
pub struct Tile<'a, S: Simd, V: SimdBase<S>> {
    simd: S,
    lanes_are: LanesAre,
    staging: Staging<'a>,
    vector: PhantomData<V>,
}

impl<'a, S: Simd, V: SimdBase<S>> Tile<'a, S, V> {
    pub(super) fn new(simd: S, walk: &'a Walk<'a>, region: &'a Region) -> Self {
        assert_eq!(size_of::<V::Element>(), walk.dtype.size(), "vectors hold the type computed in");
        let staging = Staging::new(walk, region, V::LEN);
        Self { simd, lanes_are: walk.tiling.lanes, staging, vector: PhantomData }
    }

    pub(crate) fn simd(&self) -> S {
        self.simd
    }

    pub(crate) fn lanes_are(&self) -> LanesAre {
        self.lanes_are
    }

    /// The number of lanes that it has elements of.
    pub fn lanes(&self) -> usize {
        self.lanes_are.axis(self.region()).len
    }

    /// The number of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        self.region().shape()
    }

    /// The position of its first element in a slot, and the steps to the next row and column.
    pub fn positions(&self, In(slot): In) -> [isize; 3] {
        let Region { at, rows, cols } = self.region();
        [at[slot], rows.strides[slot], cols.strides[slot]]
    }

    fn region(&self) -> &Region {
        self.staging.region
    }

    /// The rows of an input, each padded to a vector if it is shorter.
    pub fn rows<'s>(&'s mut self, slot: In) -> impl Fn(usize) -> &'s [V::Element] + use<'s, S, V> {
        let block = self.staging.read(slot).cast::<V::Element>();
        let [rows, cols] = self.region().shape();
        #[inline(always)]
        move |row| {
            assert!(row < rows);
            // SAFETY: the staging keeps these elements while it is borrowed.
            unsafe { std::slice::from_raw_parts(block.at(row, 0), cols.max(V::LEN)) }
        }
    }

    /// Joins the formula's results over each lane's part of the tile.
    pub fn fold<C: Combine<S, V>, const I: usize, const L: usize, const O: usize>(
        &mut self,
        combine: C,
        inputs: [In; I],
        values: [&Lanes<S, V>; L],
        formula: impl Fn([V; I], [V; L]) -> [V; O],
    ) -> [Lanes<S, V>; O] {
        let (simd, pass) = (self.simd, self.pass(inputs, values));
        // SAFETY: the pass is this tile's.
        unsafe {
            pass.fold(
                combine,
                #[inline(always)]
                move |rows, at| load_each(simd, rows, at),
                formula,
            )
        }
    }

    /// Writes the formula's results to the outputs.
    pub(super) fn map<const I: usize, const L: usize, const O: usize>(
        &mut self,
        inputs: [In; I],
        values: [&Lanes<S, V>; L],
        outputs: [Out; O],
        formula: impl Fn([V; I], [V; L]) -> [V; O],
    ) {
        let streams = outputs.iter().all(|&y| self.staging.streams(y));
        let rooms = outputs.map(|y| (y, self.staging.room(y)));
        self.fill(inputs, values, rooms, streams, formula);
        for (Out(slot), room) in rooms {
            // SAFETY: the room is filled, and tiles do not overlap.
            unsafe { self.staging.write(Role::Output, slot, room) };
        }
    }

    /// Keeps the formula's results, unrounded, in the room of `output`. Later passes over this tile
    /// can read them from the slot that is returned. The output must still be written by a map.
    pub fn draft<const I: usize, const L: usize>(
        &mut self,
        inputs: [In; I],
        values: [&Lanes<S, V>; L],
        output: Out,
        formula: impl Fn([V; I], [V; L]) -> [V; 1],
    ) -> In {
        let room = self.staging.draft_room(output);
        self.fill(inputs, values, [(output, room)], false, formula);
        // SAFETY: it is filled.
        unsafe { self.staging.keep(output, room) }
    }

    /// Fills the outputs' rooms with the formula's results.
    fn fill<const I: usize, const L: usize, const O: usize>(
        &mut self,
        inputs: [In; I],
        values: [&Lanes<S, V>; L],
        rooms: [(Out, Block); O],
        streams: bool,
        formula: impl Fn([V; I], [V; L]) -> [V; O],
    ) {
        let staging = &self.staging;
        let traffic = match staging.fetches() {
            true => Traffic {
                inputs: inputs.map(|x| staging.ahead_of_input(x)),
                outputs: rooms.map(|(y, _)| staging.ahead_of_output(y)),
                streams,
            },
            false => Traffic::none(),
        };
        let pass = self.pass(inputs, values);
        // SAFETY: the pass and the rooms are this tile's.
        unsafe { pass.map(rooms.map(|(_, room)| room.cast()), traffic, formula) };
    }

    fn pass<const I: usize, const L: usize>(
        &mut self,
        inputs: [In; I],
        values: [&Lanes<S, V>; L],
    ) -> Pass<S, V, V::Element, I, L> {
        let inputs = inputs.map(|slot| self.staging.read(slot).cast());
        Pass::new(self.simd, self.lanes_are, self.region(), self.staging.fetches(), inputs, values)
    }
}

impl<S: Simd, V: Floats<S>> Tile<'_, S, V> {
    /// A [`fold`](Self::fold) so simple that staging would take longer. So one input of halves is
    /// widened as it is loaded, at the price of two more copies of the loops.
    pub fn fold_simple<C: Combine<S, V>, const I: usize>(
        &mut self,
        combine: C,
        inputs: [In; I],
        formula: impl Fn([V; I], [V; 0]) -> [V; 1],
    ) -> [Lanes<S, V>; 1] {
        if const { I == 1 && size_of::<V::Element>() == 4 }
            && let Some((block, dtype)) = self.staging.halves(inputs[0])
        {
            let simd = self.simd;
            let pass = Pass::new(
                simd,
                self.lanes_are,
                self.region(),
                self.staging.fetches(),
                [block; I],
                [],
            );
            // SAFETY: the block is this tile's, and holds halves of that dtype.
            return unsafe {
                match dtype {
                    DType::F16 => pass.fold(
                        combine,
                        #[inline(always)]
                        move |rows, at| [load_halves(simd, DType::F16, rows[0].add(at)); I],
                        formula,
                    ),
                    _ => pass.fold(
                        combine,
                        #[inline(always)]
                        move |rows, at| [load_halves(simd, DType::BF16, rows[0].add(at)); I],
                        formula,
                    ),
                }
            };
        }
        self.fold(combine, inputs, [], formula)
    }
}
