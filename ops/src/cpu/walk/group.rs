//! Passes over all the elements of some lanes.

use std::{ops::Range, sync::Mutex};

use fearless_simd::prelude::*;
use num_traits::AsPrimitive;

use super::{In, LaneOut, Lanes, Out, Region, Tile, Walk, lanewise, slot::Role, staging::Staging};
use crate::{
    cpu::{
        simd::{
            block::Block,
            combine::{Combine, Key},
            math::Floats,
        },
        threads,
    },
    shape::Axis,
};

/// The parts of one group for each thread. Each holds a result until all are done.
const PARTS_PER_THREAD: usize = 4;

/// Some neighbouring lanes, from end to end.
pub struct Group<'a, S: Simd, V: SimdBase<S>> {
    simd: S,
    walk: &'a Walk<'a>,
    /// The lanes' first elements, as one row.
    heads: &'a Region,
    region: &'a Region,
    /// A group of one tile keeps it, so that it is staged once.
    only: Option<Tile<'a, S, V>>,
    /// A bit for each slot whose part is written.
    written: u32,
}

impl<'a, S: Simd, V: SimdBase<S, Element: Send + Sync>> Group<'a, S, V> {
    /// Runs `kernel` on the group at `region`, and asserts that it wrote every output.
    pub(super) fn visit(
        simd: S,
        walk: &Walk<'_>,
        region: &Region,
        kernel: impl FnOnce(&mut Group<'_, S, V>),
    ) {
        let (tiles, mut first) = (&walk.tiling.tiles, *region);
        tiles.narrow(walk.axes, 0, &mut first);
        let only = (tiles.cells == 1).then(|| Tile::new(simd, walk, &first));
        let heads =
            &Region { at: region.at, rows: Axis::UNIT, cols: walk.tiling.lanes.axis(region) };
        let mut group = Group { simd, walk, heads, region, only, written: 0 };
        kernel(&mut group);
        assert!(group.written == walk.outputs, "a kernel must write every output");
    }

    pub(crate) fn simd(&self) -> S {
        self.simd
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

    /// An input's first element in each lane. It mostly serves inputs with one value for each lane.
    pub fn read(&self, x: In) -> Lanes<S, V> {
        let mut lanes = self.full(Default::default());
        let mut staging = Staging::new(self.walk, self.heads, 1);
        let block = staging.read(x);
        // SAFETY: the staging holds one row, of an element for each lane.
        unsafe { lanes.as_mut_ptr().copy_from_nonoverlapping(block.start.cast(), self.lanes()) };
        lanes
    }

    /// Sets `values` to one element of `x` for each lane: that whose position in the slot
    /// `positions` is the lane's index. `x` is stored as the type computed in.
    pub fn read_at(&self, x: In, positions: In, indices: &[isize], values: &mut [V::Element]) {
        assert_eq!(self.walk.slots[x.0].dtype.size(), size_of::<V::Element>());
        let heads = self.walk.block(x, self.heads).cast::<V::Element>();
        let axes = &self.walk.axes.reduced[..];
        for (lane, (value, &index)) in values.iter_mut().zip(&indices[..self.lanes()]).enumerate() {
            let index = index as usize;
            let distance = |axis: &Axis, step: usize| step as isize * axis.strides[x.0];
            let distance = match axes {
                [axis] if axis.strides[positions.0] == 1 => distance(axis, index.min(axis.len - 1)),
                _ => axes
                    .iter()
                    .map(|axis| {
                        distance(axis, index / axis.strides[positions.0].max(1) as usize % axis.len)
                    })
                    .sum(),
            };
            // SAFETY: each step is within its axis, so this is an element of the lane.
            *value = unsafe { heads.at(0, lane).offset(distance).read() };
        }
    }

    /// Writes a value for each lane.
    pub fn write(&mut self, LaneOut(slot): LaneOut, values: &[V::Element]) {
        let row =
            Block { start: values[..self.lanes()].as_ptr().cast_mut().cast(), row: 0, col: 1 };
        // SAFETY: there is a value for each lane, and the lanes are this group's alone.
        unsafe { Staging::new(self.walk, self.heads, 1).write(Role::LaneOutput, slot, row) };
        self.written |= 1 << slot;
    }

    /// Writes an integer for each lane, such as an index, to an output of any integer dtype.
    pub fn write_integers(&mut self, LaneOut(slot): LaneOut, values: &[impl AsPrimitive<i64>]) {
        /// # Safety
        /// The first row of `to` may be written, for as many elements as there are values.
        unsafe fn write<T: Key>(values: &[impl AsPrimitive<i64>], to: Block<T>) {
            for (lane, value) in values.iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe { to.at(0, lane).write(T::of(value.as_())) };
            }
        }
        let (values, dtype) = (&values[..self.lanes()], self.walk.slots[slot].dtype);
        assert!(dtype.is_integer(), "{dtype} is no integer");
        let to = self.walk.block_in(Role::LaneOutput, slot, self.heads);
        // SAFETY: the output has an integer of this size for each lane, and is this group's alone.
        unsafe {
            match dtype.size() {
                1 => write::<i8>(values, to.cast()),
                2 => write::<i16>(values, to.cast()),
                4 => write::<i32>(values, to.cast()),
                _ => write::<i64>(values, to.cast()),
            }
        }
        self.written |= 1 << slot;
    }

    /// Merges what `visit` finds in each tile. Neighbours merge first, so errors grow slowly.
    pub fn reduce<R: Send>(
        &mut self,
        visit: impl Fn(&mut Tile<'_, S, V>) -> R + Sync,
        merge: impl Fn(R, R) -> R + Sync,
    ) -> R {
        if let Some(tile) = &mut self.only {
            return visit(tile);
        }
        let (simd, walk, region) = (self.simd, self.walk, self.region);
        let tiles = &walk.tiling.tiles;
        let leaf = |index| {
            let mut block = *region;
            tiles.narrow(walk.axes, index, &mut block);
            visit(&mut Tile::new(simd, walk, &block))
        };
        pairwise(tiles.cells, walk.shares_tiles, &leaf, &merge)
    }

    /// Joins the formula's results over each lane. See [`Tile::fold`].
    pub fn fold<C: Combine<S, V>, const I: usize, const L: usize, const O: usize>(
        &mut self,
        combine: C,
        inputs: [In; I],
        values: [&Lanes<S, V>; L],
        formula: impl Fn([V; I], [V; L]) -> [V; O] + Copy + Sync,
    ) -> [Lanes<S, V>; O] {
        self.reduce(
            |tile| tile.fold(combine, inputs, values, formula),
            |a, b| std::array::from_fn(|i| joined::<S, V, C>(i, &a[i], &b[i])),
        )
    }

    /// Writes the formula's results to the outputs.
    pub fn map<const I: usize, const L: usize, const O: usize>(
        &mut self,
        inputs: [In; I],
        values: [&Lanes<S, V>; L],
        outputs: [Out; O],
        formula: impl Fn([V; I], [V; L]) -> [V; O] + Copy + Sync,
    ) {
        self.reduce(|tile| tile.map(inputs, values, outputs, formula), |(), ()| ());
        outputs.iter().for_each(|Out(slot)| self.written |= 1 << slot);
    }
}

impl<S: Simd, V: Floats<S>> Group<'_, S, V> {
    /// See [`Tile::fold_simple`].
    pub fn fold_simple<C: Combine<S, V>, const I: usize>(
        &mut self,
        combine: C,
        inputs: [In; I],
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
