//! The vector loops over one tile.

use fearless_simd::prelude::*;

use super::{
    Lanes, LanesAre, Region,
    lanes::{load_each, map_row},
};
use crate::cpu::simd::{
    block::Block,
    combine::{Combine, identities, join},
    mask, prefetch, prefetch_at, stream,
};

/// The rows that a loop across lanes reads together: few enough streams for the prefetchers.
pub const BAND: usize = 8;

/// A row of this many bytes or more is read as two streams, one from each half.
const LONG: usize = 96 << 10;

/// A running sum takes this many terms before it joins the total, which bounds its rounding error.
const RUN: usize = 32;

/// Memory that will be needed soon, which a map asks for as it goes: a part for each of its positions.
#[derive(Clone, Copy)]
pub(super) struct Ahead(pub Block);

impl Ahead {
    /// Prefetches nothing of use, so that loops need no branch: every position is one constant.
    pub fn nothing() -> Self {
        Self(Block { start: std::ptr::from_ref(&BAND).cast_mut().cast(), row: 0, col: 0 })
    }
}

/// How a map meets memory, beside its loads and stores.
#[derive(Clone, Copy)]
pub(super) struct Traffic<const I: usize, const O: usize> {
    pub inputs: [Ahead; I],
    pub outputs: [Ahead; O],
    /// Whether its stores go past the caches. No output is then an input.
    pub streams: bool,
}

impl<const I: usize, const O: usize> Traffic<I, O> {
    pub fn none() -> Self {
        Self { inputs: [Ahead::nothing(); I], outputs: [Ahead::nothing(); O], streams: false }
    }

    #[inline(always)]
    fn prefetch(&self, row: usize, col: usize) {
        for Ahead(block) in &self.inputs {
            prefetch_at(block.at(row, col));
        }
        for Ahead(block) in &self.outputs {
            prefetch_at(block.at(row, col));
        }
    }
}

/// What one loop over a tile reads: `I` inputs stored as `T`, and `L` values for each lane.
///
/// Its loops are safe to run while those may be read. Rows have no gaps, and like the values they
/// are at least a vector long.
#[derive(Clone, Copy)]
pub(super) struct Pass<S: Simd, V: SimdBase<S>, T, const I: usize, const L: usize> {
    simd: S,
    lanes_are: LanesAre,
    lanes: usize,
    rows: usize,
    cols: usize,
    /// Whether its loops ask for memory early.
    fetches: bool,
    inputs: [Block<T>; I],
    values: [*const V::Element; L],
}

impl<S: Simd, V: SimdBase<S>, T: Copy, const I: usize, const L: usize> Pass<S, V, T, I, L> {
    pub fn new(
        simd: S,
        lanes_are: LanesAre,
        region: &Region,
        fetches: bool,
        inputs: [Block<T>; I],
        values: [&Lanes<S, V>; L],
    ) -> Self {
        let ([rows, cols], lanes) = (region.shape(), lanes_are.axis(region).len);
        let values = values.map(|values| values[..lanes.max(V::LEN)].as_ptr());
        Self { simd, lanes_are, lanes, rows, cols, fetches, inputs, values }
    }

    /// Joins the formula's results over each lane. `load` gives the vectors at a place in some rows.
    #[inline(never)]
    pub unsafe fn fold<C: Combine<S, V>, const O: usize>(
        self,
        combine: C,
        load: impl Fn([*const T; I], usize) -> [V; I],
        formula: impl Fn([V; I], [V; L]) -> [V; O],
    ) -> [Lanes<S, V>; O] {
        let mut totals =
            std::array::from_fn(|output| Lanes::full(self.simd, self.lanes, C::identity(output)));
        let to = totals.each_mut().map(|total| total.as_mut_ptr());
        self.simd.vectorize(
            #[inline(always)]
            // SAFETY: the caller's promise, and each total has a place for each lane.
            move || unsafe {
                let (pass, formula, load) = (self, formula, load);
                match pass.lanes_are {
                    LanesAre::Cols => pass.fold_across(combine, to, &load, &formula),
                    _ => pass.fold_along(combine, to, &load, &formula),
                }
            },
        );
        totals
    }

    #[inline(always)]
    fn row(&self, row: usize) -> [*const T; I] {
        let mut starts = [std::ptr::null(); I];
        for (start, block) in starts.iter_mut().zip(&self.inputs) {
            *start = block.at(row, 0);
        }
        starts
    }

    /// Asks for the `len` elements of each row that lie a little beyond `at`.
    #[inline(always)]
    fn prefetch(&self, rows: [*const T; I], at: usize, len: usize) {
        if self.fetches {
            for row in rows {
                prefetch(row.wrapping_add(at), len);
            }
        }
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
    unsafe fn fold_along<C: Combine<S, V>, const O: usize>(
        &self,
        combine: C,
        totals: [*mut V::Element; O],
        load: &impl Fn([*const T; I], usize) -> [V; I],
        formula: &impl Fn([V; I], [V; L]) -> [V; O],
    ) {
        let (simd, cols, n) = (self.simd, self.cols, V::LEN);
        let identity = identities(combine, simd);
        // The last vector overlaps the one before it, or has padding. Only the rest of it counts.
        let (whole, last) = ((cols - 1) / n * n, cols.saturating_sub(n));
        let counted = mask::<S, V>(simd, whole - last, cols - last);
        // The bulk goes two pairs of vectors at a time: from both halves of a long row, since two
        // streams from memory are faster than one, and else from side by side.
        let bulk = whole / (4 * n) * (4 * n);
        let (apart, step, stop) = match bulk * size_of::<T>() >= LONG {
            true => (bulk / 2, 2 * n, bulk / 2),
            false => (2 * n, 4 * n, bulk),
        };
        let mut total = identity;
        for row in 0..self.rows {
            // SAFETY: every vector starts at `last` or before, and there is a total for each lane.
            unsafe {
                let (from, values) = (self.row(row), self.values_of(row));
                macro_rules! term {
                    ($at:expr) => {
                        formula(load(from, $at), values)
                    };
                }
                let mut sum = identity;
                let mut at = 0;
                while at < stop {
                    let end = stop.min(at + RUN * step);
                    let mut run = identity;
                    while at < end {
                        self.prefetch(from, at, 2 * n);
                        self.prefetch(from, at + apart, 2 * n);
                        let low = join(combine, term!(at), term!(at + n));
                        let high = join(combine, term!(at + apart), term!(at + apart + n));
                        run = join(combine, run, join(combine, low, high));
                        at += step;
                    }
                    sum = join(combine, sum, run);
                }
                at = bulk;
                while at < whole {
                    sum = join(combine, sum, term!(at));
                    at += n;
                }
                let mut rest = term!(last);
                for (vector, identity) in rest.iter_mut().zip(identity) {
                    *vector = counted.select(*vector, identity);
                }
                sum = join(combine, sum, rest);
                if self.lanes_are == LanesAre::Tiles {
                    total = join(combine, total, sum);
                    sum = total;
                }
                if self.lanes_are == LanesAre::Rows || row + 1 == self.rows {
                    for output in 0..O {
                        *totals[output].add(row.min(self.lanes - 1)) = C::all(output, sum[output]);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn fold_across<C: Combine<S, V>, const O: usize>(
        &self,
        combine: C,
        totals: [*mut V::Element; O],
        load: &impl Fn([*const T; I], usize) -> [V; I],
        formula: &impl Fn([V; I], [V; L]) -> [V; O],
    ) {
        let (simd, len) = (self.simd, self.cols.max(V::LEN));
        let identity = identities(combine, simd);
        let so_far = totals.map(<*mut _>::cast_const);
        for first in (0..self.rows).step_by(BAND) {
            let end = self.rows.min(first + BAND);
            // SAFETY: the rows, the values and the totals all have `len` elements.
            unsafe {
                map_row(
                    len,
                    totals,
                    false,
                    #[inline(always)]
                    |at| {
                        let values = load_each(simd, self.values, at);
                        let mut sum = identity;
                        for row in first..end {
                            if self.fetches {
                                for start in self.row(row + BAND) {
                                    prefetch_at(start.wrapping_add(at));
                                }
                            }
                            sum = join(combine, sum, formula(load(self.row(row), at), values));
                        }
                        join(combine, load_each(simd, so_far, at), sum)
                    },
                );
            }
        }
    }
}

impl<S: Simd, V: SimdBase<S>, const I: usize, const L: usize> Pass<S, V, V::Element, I, L> {
    /// Writes the formula's results to `outputs`, whose rows are like the inputs'.
    #[inline(never)]
    pub unsafe fn map<const O: usize>(
        self,
        outputs: [Block<V::Element>; O],
        traffic: Traffic<I, O>,
        formula: impl Fn([V; I], [V; L]) -> [V; O],
    ) {
        self.simd.vectorize(
            #[inline(always)]
            // SAFETY: the caller's promise.
            move || unsafe {
                let (pass, traffic, formula) = (self, traffic, formula);
                pass.map_rows(outputs, &traffic, &formula)
            },
        );
        if traffic.streams {
            stream::fence();
        }
    }

    #[inline(always)]
    unsafe fn map_rows<const O: usize>(
        &self,
        outputs: [Block<V::Element>; O],
        traffic: &Traffic<I, O>,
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
                        traffic.streams,
                        #[inline(always)]
                        |at| {
                            if self.fetches {
                                traffic.prefetch(row, at);
                            }
                            formula(load_each(simd, from, at), load_each(simd, values, at))
                        },
                    );
                } else {
                    let values = self.values_of(row);
                    map_row(
                        len,
                        to,
                        traffic.streams,
                        #[inline(always)]
                        |at| {
                            if self.fetches {
                                traffic.prefetch(row, at);
                            }
                            formula(load_each(simd, from, at), values)
                        },
                    );
                }
            }
        }
    }
}
