//! Up to some dozens of rows times a matrix with gapless rows, such as `[in, out]` weights.
//!
//! `gemm` walks down the columns of such a matrix, again for each group of rows. No prefetcher
//! follows that, and the rows evict each other from the cache. This goes along a band of its rows
//! instead, and copies each block of the band as it first uses it.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;

use super::{
    Arithmetic, FEW_ROWS, Matrix, PADDING, Panel,
    direct::{self, Loop, Operands, can_load},
    parts,
};
use crate::cpu::simd::{
    mask,
    math::{Floats, Real},
    prefetch_at,
};

/// With more rows, `gemm` gains by copying the matrix its own way.
const STREAMED_ROWS: RangeInclusive<usize> = FIRST_GROUP..=64;

/// The rows of `b` in a band.
const BAND: usize = 32;

/// The rows of `a` that meet a block while it is being read. The others meet its copy.
const FIRST_GROUP: usize = FEW_ROWS + 1;

/// The most rows of `a` whose sums fit in registers.
const LARGEST_GROUP: usize = 6;

/// How many columns ahead the band is asked for.
const AHEAD: usize = 64;

/// Whether `a b` is such a product, and `b` can be read in vectors where it lies.
pub fn can_stream(arithmetic: Arithmetic, a: Matrix<'_>, b: Matrix<'_>) -> bool {
    let ([m, k], [_, n]) = (a.shape(), b.shape());
    STREAMED_ROWS.contains(&m)
        && k >= BAND
        && n >= PADDING
        && b.block.col == 1
        && can_load(arithmetic, b)
}

impl Arithmetic {
    /// `a b`, if it [`can_stream`].
    pub fn streamed_product(self, a: &Panel, b: Matrix<'_>) -> Option<Panel> {
        // SAFETY: it runs only if the operands suit it.
        can_stream(self, a.matrix(), b).then(|| unsafe { direct::product(Streamed, self, a, b) })
    }
}

/// The loop for the products that [`can_stream`].
struct Streamed;

impl Loop for Streamed {
    #[inline(always)]
    unsafe fn multiply<S: Simd, V: Floats<S>, T: Copy>(
        self,
        Operands { a, b, sums }: Operands<'_>,
        simd: S,
        read: impl Fn(*const T) -> V,
    ) {
        let (b, [k, n]) = (b.block.cast::<T>(), b.shape());
        let ([m, _], a_pitch, pitch) = (a.matrix().shape(), a.pitch(), sums.pitch());
        let (a, sums) = (a.elements::<V::Element>(), sums.elements_mut::<V::Element>());
        let (rest, mut copy) = (m - FIRST_GROUP, [V::splat(simd, V::Element::of(0.0)); BAND]);
        let group = rest.div_ceil(rest.div_ceil(LARGEST_GROUP).max(1));
        for band in parts(k, BAND) {
            let copy = &mut copy[..band.len()];
            for at in (0..n).step_by(V::LEN) {
                // The last block overlaps the one before it. Only the rest of it counts.
                let start = at.min(n - V::LEN);
                let next = match at + AHEAD {
                    col if col < n => b.at(band.start, col),
                    col => b.at(band.end, col - n),
                };
                macro_rules! add {
                    ($rows:expr, $first:expr, $vector:expr) => {
                        add_block::<S, V, { $rows }>(
                            simd,
                            (&mut sums[$first * pitch + start..], pitch),
                            (&a[$first * a_pitch + band.start..], a_pitch),
                            [band.len(), at - start],
                            #[inline(always)]
                            $vector,
                        )
                    };
                }
                add!(FIRST_GROUP, 0, |term| {
                    prefetch_at(next.wrapping_offset(term as isize * b.row));
                    // SAFETY: this row is in `b`, and the vector ends where it does, or before.
                    copy[term] = read(b.at(band.start + term, start));
                    copy[term]
                });
                let mut first = FIRST_GROUP;
                while first < m {
                    match group.min(m - first) {
                        1 => add!(1, first, |term| copy[term]),
                        2 => add!(2, first, |term| copy[term]),
                        3 => add!(3, first, |term| copy[term]),
                        4 => add!(4, first, |term| copy[term]),
                        5 => add!(5, first, |term| copy[term]),
                        _ => add!(LARGEST_GROUP, first, |term| copy[term]),
                    }
                    first += group;
                }
            }
        }
    }
}

/// Adds the product of `ROWS` rows of `a` with a block of `terms` vectors to as many rows of `sums`,
/// but for their `skipped` first columns. Each matrix comes with its pitch.
#[inline(always)]
fn add_block<S: Simd, V: Floats<S>, const ROWS: usize>(
    simd: S,
    (sums, pitch): (&mut [V::Element], usize),
    (a, a_pitch): (&[V::Element], usize),
    [terms, skipped]: [usize; 2],
    mut vector: impl FnMut(usize) -> V,
) {
    let zero = V::splat(simd, V::Element::of(0.0));
    let mut factors = [&a[..terms]; ROWS];
    for (row, factors) in factors.iter_mut().enumerate() {
        *factors = &a[row * a_pitch..][..terms];
    }
    let mut totals = [zero; ROWS];
    for term in 0..terms {
        let vector = vector(term);
        for (total, factors) in totals.iter_mut().zip(factors) {
            *total = vector.mul_add(V::splat(simd, factors[term]), *total);
        }
    }
    for (row, mut total) in totals.into_iter().enumerate() {
        if skipped > 0 {
            total = mask::<S, V>(simd, skipped, V::LEN).select(total, zero);
        }
        let sums = &mut sums[row * pitch..][..V::LEN];
        (V::from_slice(simd, sums) + total).store_slice(sums);
    }
}
