//! Passes over all the elements of some lanes.

use std::{ops::Range, sync::Mutex};

use fearless_simd::prelude::*;

use super::{Lanes, Nest, Region, Tile, lanewise, stage::Stage};
use crate::{
    cpu::{
        simd::{block::Block, combine::Combine, math::Floats},
        threads,
    },
    plan::Axis,
};

/// The parts of one group for each thread. Each holds a result until all are done.
const PARTS_PER_THREAD: usize = 4;

/// Some neighbouring lanes, from end to end.
pub struct Group<'a, S: Simd, V: SimdBase<S>> {
    pub simd: S,
    pub nest: &'a Nest<'a>,
    /// The lanes' first elements, as one row.
    pub heads: Region,
    region: Region,
    /// A group of one tile keeps it, so that it is staged once.
    only: Option<Tile<'a, S, V>>,
}

impl<'a, S: Simd, V: SimdBase<S, Element: Send + Sync>> Group<'a, S, V> {
    pub(super) fn new(simd: S, nest: &'a Nest<'a>, region: Region) -> Self {
        let tiles = &nest.tiling.tiles;
        let only = (tiles.cells == 1).then(|| Tile::new(simd, nest, tiles.cell(0, region)));
        let heads =
            Region { at: region.at, rows: Axis::UNIT, cols: nest.tiling.lanes.axis(&region) };
        Self { simd, nest, heads, region, only }
    }

    /// The number of lanes.
    pub fn lanes(&self) -> usize {
        self.heads.cols.len
    }

    /// The group's tile, if it has only one.
    pub fn only_tile(&mut self) -> Option<&mut Tile<'a, S, V>> {
        self.only.as_mut()
    }

    /// The same value for each lane.
    pub fn full(&self, value: V::Element) -> Lanes<S, V> {
        Lanes::full(self.simd, self.lanes(), value)
    }

    /// An input that has one element for each lane.
    pub fn read(&self, slot: usize) -> Lanes<S, V> {
        let mut lanes = self.full(Default::default());
        let mut stage = Stage::new(self.nest, self.heads, 1);
        let block = stage.read(slot);
        // SAFETY: the stage holds one row, of an element for each lane.
        unsafe { lanes.as_mut_ptr().copy_from_nonoverlapping(block.start.cast(), self.lanes()) };
        lanes
    }

    /// Fills an output that has one element for each lane.
    pub fn write(&self, slot: usize, values: &[V::Element]) {
        let row =
            Block { start: values[..self.lanes()].as_ptr().cast_mut().cast(), row: 0, col: 1 };
        // SAFETY: there is a value for each lane, and the lanes are this group's alone.
        unsafe { Stage::new(self.nest, self.heads, 1).write(slot, row) };
    }

    /// Merges what `visit` finds in each tile. Neighbours merge first, so errors grow slowly.
    pub fn reduce<R: Send>(
        &mut self,
        visit: impl Fn(&mut Tile<'a, S, V>) -> R + Sync,
        merge: impl Fn(R, R) -> R + Sync,
    ) -> R {
        if let Some(tile) = &mut self.only {
            return visit(tile);
        }
        let (simd, nest, region) = (self.simd, self.nest, self.region);
        let tiles = &nest.tiling.tiles;
        let leaf = |index| visit(&mut Tile::new(simd, nest, tiles.cell(index, region)));
        pairwise(tiles.cells, nest.shares_tiles, &leaf, &merge)
    }

    /// Joins the formula's results over each lane. See [`Tile::fold`].
    pub fn fold<C: Combine<S, V>, const I: usize, const L: usize, const O: usize>(
        &mut self,
        combine: C,
        inputs: [usize; I],
        values: [&Lanes<S, V>; L],
        formula: impl Fn([V; I], [V; L]) -> [V; O] + Copy + Sync,
    ) -> [Lanes<S, V>; O] {
        self.reduce(
            |tile| tile.fold(combine, inputs, values, formula),
            |a, b| std::array::from_fn(|i| joined::<S, V, C>(i, &a[i], &b[i])),
        )
    }

    /// Writes the formula's results to the outputs. See [`Tile::map`].
    pub fn map<const I: usize, const L: usize, const O: usize>(
        &mut self,
        inputs: [usize; I],
        values: [&Lanes<S, V>; L],
        outputs: [usize; O],
        formula: impl Fn([V; I], [V; L]) -> [V; O] + Copy + Sync,
    ) {
        self.reduce(|tile| tile.map(inputs, values, outputs, formula), |(), ()| ());
    }
}

impl<S: Simd, V: Floats<S>> Group<'_, S, V> {
    /// See [`Tile::fold_simple`].
    pub fn fold_simple<C: Combine<S, V>, const I: usize>(
        &mut self,
        combine: C,
        inputs: [usize; I],
        formula: impl Fn([V; I], [V; 0]) -> [V; 1] + Copy + Sync,
    ) -> [Lanes<S, V>; 1] {
        self.reduce(
            |tile| tile.fold_simple(combine, inputs, formula),
            |[a], [b]| [joined::<S, V, C>(0, &a, &b)],
        )
    }
}

fn joined<S: Simd, V: SimdBase<S>, C: Combine<S, V>>(
    output: usize,
    a: &Lanes<S, V>,
    b: &Lanes<S, V>,
) -> Lanes<S, V> {
    let [both] = lanewise(
        [a, b],
        #[inline(always)]
        |[a, b]| [C::pair(output, a, b)],
    );
    both
}

/// Merges `count` leaves in a tree whose form does not depend on the number of threads.
fn pairwise<R: Send>(
    count: usize,
    parallel: bool,
    leaf: &(dyn Fn(usize) -> R + Sync),
    merge: &(dyn Fn(R, R) -> R + Sync),
) -> R {
    fn halves(range: Range<usize>) -> [Range<usize>; 2] {
        let middle = range.start + range.len() / 2;
        [range.start..middle, middle..range.end]
    }
    fn tree<R>(range: Range<usize>, leaf: &dyn Fn(usize) -> R, merge: &dyn Fn(R, R) -> R) -> R {
        if range.len() == 1 {
            return leaf(range.start);
        }
        let [low, high] = halves(range);
        merge(tree(low, leaf, merge), tree(high, leaf, merge))
    }
    if !parallel {
        return tree(0..count, leaf, merge);
    }
    // The parts are the subtrees at one depth, so the whole is the same tree.
    let depth = (PARTS_PER_THREAD * rayon::current_num_threads()).min(count).ilog2();
    let results: Vec<Mutex<Option<R>>> = (0..1 << depth).map(|_| Mutex::new(None)).collect();
    let result = |part: usize| results[part].lock().expect("nothing panics with the lock held");
    threads::for_each(results.len(), true, &|part| {
        let descend = |range, level: u32| halves(range)[part >> level & 1].clone();
        let merged = tree((0..depth).rev().fold(0..count, descend), leaf, merge);
        *result(part) = Some(merged);
    });
    tree(0..results.len(), &|part| result(part).take().expect("every part has run"), merge)
}
