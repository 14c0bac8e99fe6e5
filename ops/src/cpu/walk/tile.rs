//! What kernels do with one tile.
//!
//! A *formula* takes a vector of each input, and a vector of each per-lane value to go with them.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use super::{Lanes, LanesAre, Nest, Region, lanes::load_each, pass::Pass, stage::Stage};
use crate::{
    DType,
    cpu::simd::{block::Block, combine::Combine, convert::load_halves, math::Floats},
};

/// A block of a group's elements.
pub struct Tile<'a, S: Simd, V: SimdBase<S>> {
    pub simd: S,
    pub lanes_are: LanesAre,
    stage: Stage<'a>,
    vector: PhantomData<V>,
}

impl<'a, S: Simd, V: SimdBase<S>> Tile<'a, S, V> {
    pub(super) fn new(simd: S, nest: &'a Nest<'a>, region: Region) -> Self {
        assert_eq!(size_of::<V::Element>(), nest.dtype.size(), "vectors hold the type computed in");
        let stage = Stage::new(nest, region, V::LEN);
        Self { simd, lanes_are: nest.tiling.lanes, stage, vector: PhantomData }
    }

    pub fn region(&self) -> &Region {
        &self.stage.region
    }

    /// The rows of an input that no output overwrites, each padded to a vector if it is shorter.
    pub fn rows<'s>(
        &'s mut self,
        slot: usize,
    ) -> impl Fn(usize) -> &'s [V::Element] + use<'s, S, V> {
        let block = self.stage.read(slot).cast::<V::Element>();
        let [rows, cols] = self.region().shape();
        #[inline(always)]
        move |row| {
            assert!(row < rows);
            // SAFETY: the stage keeps these elements while it is borrowed.
            unsafe { std::slice::from_raw_parts(block.at(row, 0), cols.max(V::LEN)) }
        }
    }

    /// Joins the formula's results over each lane's part of the tile.
    pub fn fold<C: Combine<S, V>, const I: usize, const L: usize, const O: usize>(
        &mut self,
        combine: C,
        inputs: [usize; I],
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
    pub fn map<const I: usize, const L: usize, const O: usize>(
        &mut self,
        inputs: [usize; I],
        values: [&Lanes<S, V>; L],
        outputs: [usize; O],
        formula: impl Fn([V; I], [V; L]) -> [V; O],
    ) {
        self.draft(inputs, values, outputs, formula);
        for slot in outputs {
            // SAFETY: the draft has filled the room, and tiles do not overlap.
            unsafe { self.stage.commit(slot) };
        }
    }

    /// Keeps the formula's results, unrounded, for later passes to read from the outputs' slots.
    /// A [`map`](Self::map) to those slots must follow.
    pub fn draft<const I: usize, const L: usize, const O: usize>(
        &mut self,
        inputs: [usize; I],
        values: [&Lanes<S, V>; L],
        outputs: [usize; O],
        formula: impl Fn([V; I], [V; L]) -> [V; O],
    ) {
        let pass = self.pass(inputs, values);
        let rooms = outputs.map(|slot| self.stage.room(slot));
        // SAFETY: the pass and the rooms are this tile's.
        unsafe { pass.map(rooms.map(Block::cast), formula) };
    }

    fn pass<const I: usize, const L: usize>(
        &mut self,
        inputs: [usize; I],
        values: [&Lanes<S, V>; L],
    ) -> Pass<S, V, V::Element, I, L> {
        let inputs = inputs.map(|slot| self.stage.read(slot).cast());
        Pass::new(self.simd, self.lanes_are, self.region(), inputs, values)
    }
}

impl<S: Simd, V: Floats<S>> Tile<'_, S, V> {
    /// A [`fold`](Self::fold) so simple that staging would take longer. So one input of halves is
    /// widened as it is loaded, at the price of two more copies of the loops.
    pub fn fold_simple<C: Combine<S, V>, const I: usize>(
        &mut self,
        combine: C,
        inputs: [usize; I],
        formula: impl Fn([V; I], [V; 0]) -> [V; 1],
    ) -> [Lanes<S, V>; 1] {
        if const { I == 1 && size_of::<V::Element>() == 4 }
            && let Some((block, dtype)) = self.stage.halves(inputs[0])
        {
            let simd = self.simd;
            let pass = Pass::new(simd, self.lanes_are, self.region(), [block; I], []);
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
