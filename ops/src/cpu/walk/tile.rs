//! The vector loops over one tile.
//!
//! A *formula* takes a vector of each input, and a vector of each per-lane value to go with them.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use super::{
    Lanes, LanesAre, Nest, Region,
    lanes::{load_each, map_row},
    stage::Stage,
};
use crate::cpu::simd::{block::Block, combine::Combine, mask};

/// The rows that a loop across lanes reads together: few enough streams for the prefetchers.
pub const BAND: usize = 8;

/// A running sum takes this many terms before it joins the total, which bounds its rounding error.
const RUN: usize = 32;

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
    #[inline(never)]
    pub fn fold<C: Combine<S, V>, const I: usize, const L: usize, const O: usize>(
        &mut self,
        _: C,
        inputs: [usize; I],
        values: [&Lanes<S, V>; L],
        formula: impl Fn([V; I], [V; L]) -> [V; O],
    ) -> [Lanes<S, V>; O] {
        let pass = self.pass(inputs, values);
        let mut totals = [(); O].map(|()| Lanes::full(self.simd, pass.lanes, C::identity()));
        let to = totals.each_mut().map(|total| total.as_mut_ptr());
        self.simd.vectorize(
            #[inline(always)]
            // SAFETY: the pass is this tile's, and each total has a place for each lane.
            || unsafe {
                match pass.lanes_are {
                    LanesAre::Cols => pass.fold_across::<C, O>(to, &formula),
                    _ => pass.fold_along::<C, O>(to, &formula),
                }
            },
        );
        totals
    }

    /// Writes the formula's results to the outputs.
    #[inline(never)]
    pub fn map<const I: usize, const L: usize, const O: usize>(
        &mut self,
        inputs: [usize; I],
        values: [&Lanes<S, V>; L],
        outputs: [usize; O],
        formula: impl Fn([V; I], [V; L]) -> [V; O],
    ) {
        let pass = self.pass(inputs, values);
        let rooms = outputs.map(|slot| self.stage.room(slot));
        self.simd.vectorize(
            #[inline(always)]
            // SAFETY: the pass and the rooms are this tile's.
            || unsafe { pass.map(rooms.map(Block::cast), &formula) },
        );
        for (slot, room) in outputs.into_iter().zip(rooms) {
            // SAFETY: the room has just been filled, and tiles do not overlap.
            unsafe { self.stage.commit(slot, room) };
        }
    }

    fn pass<const I: usize, const L: usize>(
        &mut self,
        inputs: [usize; I],
        values: [&Lanes<S, V>; L],
    ) -> Pass<S, V, I, L> {
        let [rows, cols] = self.region().shape();
        let lanes = self.lanes_are.axis(self.region()).len;
        Pass {
            simd: self.simd,
            lanes_are: self.lanes_are,
            lanes,
            rows,
            cols,
            inputs: inputs.map(|slot| self.stage.read(slot).cast()),
            values: values.map(|values| values[..lanes.max(V::LEN)].as_ptr()),
        }
    }
}

/// What one loop over a tile reads. Rows and per-lane values are at least a vector long.
///
/// Its methods are safe to call while the tile and the values live.
struct Pass<S: Simd, V: SimdBase<S>, const I: usize, const L: usize> {
    simd: S,
    lanes_are: LanesAre,
    lanes: usize,
    rows: usize,
    cols: usize,
    inputs: [Block<V::Element>; I],
    values: [*const V::Element; L],
}

impl<S: Simd, V: SimdBase<S>, const I: usize, const L: usize> Pass<S, V, I, L> {
    #[inline(always)]
    fn row(&self, row: usize) -> [*const V::Element; I] {
        let mut starts = [std::ptr::null(); I];
        for (start, block) in starts.iter_mut().zip(&self.inputs) {
            *start = block.at(row, 0);
        }
        starts
    }

    /// The values of the lane that a row lies in.
    #[inline(always)]
    unsafe fn values_of(&self, row: usize) -> [V; L] {
        let mut vectors = [V::splat(self.simd, Default::default()); L];
        for (vector, values) in vectors.iter_mut().zip(self.values) {
            // SAFETY: there is a value for each lane.
            *vector = V::splat(self.simd, unsafe { *values.add(row.min(self.lanes - 1)) });
        }
        vectors
    }

    #[inline(always)]
    unsafe fn map<const O: usize>(
        &self,
        outputs: [Block<V::Element>; O],
        formula: &impl Fn([V; I], [V; L]) -> [V; O],
    ) {
        let (simd, len, values) = (self.simd, self.cols.max(V::LEN), self.values);
        for row in 0..self.rows {
            let (from, to) = (self.row(row), outputs.map(|block| block.at(row, 0)));
            // SAFETY: rows have `len` elements, and so do the values where lanes are columns.
            unsafe {
                if L > 0 && self.lanes_are == LanesAre::Cols {
                    map_row(
                        len,
                        to,
                        #[inline(always)]
                        |at| formula(load_each(simd, from, at), load_each(simd, values, at)),
                    );
                } else {
                    let values = self.values_of(row);
                    map_row(
                        len,
                        to,
                        #[inline(always)]
                        |at| formula(load_each(simd, from, at), values),
                    );
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn fold_along<C: Combine<S, V>, const O: usize>(
        &self,
        totals: [*mut V::Element; O],
        formula: &impl Fn([V; I], [V; L]) -> [V; O],
    ) {
        let (simd, cols, n) = (self.simd, self.cols, V::LEN);
        let identity = V::splat(simd, C::identity());
        // The last vector overlaps the one before it, or has padding. Only the rest of it counts.
        let (whole, last) = ((cols - 1) / n * n, cols.saturating_sub(n));
        let counted = mask::<S, V>(simd, whole - last, cols - last);
        let mut total = [identity; O];
        for row in 0..self.rows {
            // SAFETY: every vector starts at `last` or before, and there is a total for each lane.
            unsafe {
                let (from, values) = (self.row(row), self.values_of(row));
                macro_rules! term {
                    ($at:expr) => {
                        formula(load_each(simd, from, $at), values)
                    };
                }
                let mut sum = term!(last);
                for vector in &mut sum {
                    *vector = counted.select(*vector, identity);
                }
                let mut at = 0;
                while at + 4 * n <= whole {
                    let end = whole.min(at + RUN * 4 * n);
                    let mut run = [identity; O];
                    while at + 4 * n <= end {
                        let low = join::<S, V, C, O>(term!(at), term!(at + n));
                        let high = join::<S, V, C, O>(term!(at + 2 * n), term!(at + 3 * n));
                        run = join::<S, V, C, O>(run, join::<S, V, C, O>(low, high));
                        at += 4 * n;
                    }
                    sum = join::<S, V, C, O>(sum, run);
                }
                while at < whole {
                    sum = join::<S, V, C, O>(sum, term!(at));
                    at += n;
                }
                if self.lanes_are == LanesAre::Tiles {
                    total = join::<S, V, C, O>(total, sum);
                    sum = total;
                }
                if self.lanes_are == LanesAre::Rows || row + 1 == self.rows {
                    for (vector, totals) in sum.into_iter().zip(totals) {
                        *totals.add(row.min(self.lanes - 1)) = C::all(vector);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn fold_across<C: Combine<S, V>, const O: usize>(
        &self,
        totals: [*mut V::Element; O],
        formula: &impl Fn([V; I], [V; L]) -> [V; O],
    ) {
        let (simd, len) = (self.simd, self.cols.max(V::LEN));
        let identity = [V::splat(simd, C::identity()); O];
        let so_far = totals.map(<*mut _>::cast_const);
        for first in (0..self.rows).step_by(BAND) {
            let end = self.rows.min(first + BAND);
            // SAFETY: the rows, the values and the totals all have `len` elements.
            unsafe {
                map_row(
                    len,
                    totals,
                    #[inline(always)]
                    |at| {
                        let values = load_each(simd, self.values, at);
                        let mut sum = identity;
                        for row in first..end {
                            sum = join::<S, V, C, O>(
                                sum,
                                formula(load_each(simd, self.row(row), at), values),
                            );
                        }
                        join::<S, V, C, O>(load_each(simd, so_far, at), sum)
                    },
                );
            }
        }
    }
}

#[inline(always)]
fn join<S: Simd, V: SimdBase<S>, C: Combine<S, V>, const O: usize>(
    mut a: [V; O],
    b: [V; O],
) -> [V; O] {
    for (a, b) in a.iter_mut().zip(b) {
        *a = C::pair(*a, b);
    }
    a
}
