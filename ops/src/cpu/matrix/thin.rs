//! A few rows times a matrix, which goes at the speed of reading that matrix once.
//!
//! Halves are widened as they are loaded, so they take half the time.

use fearless_simd::prelude::*;

use super::{
    Arithmetic, Matrix, PADDING, Panel,
    direct::{self, Loop, Operands, can_load},
};
use crate::cpu::simd::{
    AHEAD,
    block::Block,
    load, mask,
    math::{Floats, Real},
    prefetch_at, store,
};

/// With more rows than this, a product is limited by arithmetic.
pub const FEW_ROWS: usize = 4;

/// The most terms of a sum that are taken at once.
pub(super) const DEPTH: usize = 4096;

/// The gapless columns or rows of `b` that are read side by side. Several streams from memory are faster than one.
const STREAMS: usize = 4;

/// Whether `a` has few rows, and `b` can be read in vectors where it lies.
pub(super) fn applies(arithmetic: Arithmetic, a: Matrix<'_>, b: Matrix<'_>) -> bool {
    let ([m, k], [_, n]) = (a.shape(), b.shape());
    let has_vectors = b.block.row == 1 || b.block.col == 1 && n >= PADDING;
    m <= FEW_ROWS && k >= PADDING && can_load(arithmetic, b) && has_vectors
}

/// Whether each column of `a b` is a dot product of its own, whose bits do not depend on its tile.
pub fn is_by_columns(arithmetic: Arithmetic, a: Matrix<'_>, b: Matrix<'_>) -> bool {
    applies(arithmetic, a, b) && b.block.row == 1 && b.shape()[0] <= DEPTH
}

/// `a b`, for a product that [`applies`] accepts.
pub(super) fn product(arithmetic: Arithmetic, a: Matrix<'_>, b: Matrix<'_>) -> Panel {
    assert!(applies(arithmetic, a, b));
    // SAFETY: that was just checked.
    unsafe { direct::product(Thin, arithmetic, &arithmetic.staged(a), b) }
}

/// The loop for the products that [`applies`] accepts.
struct Thin;

impl Loop for Thin {
    #[inline(always)]
    unsafe fn multiply<S: Simd, V: Floats<S>, T: Copy>(
        self,
        Operands { a, b, sums }: Operands<'_>,
        simd: S,
        read: impl Fn(*const T) -> V,
    ) {
        let (b, [k, n]) = (b.block.cast::<T>(), b.shape());
        let (a, a_pitch, pitch) = (a.elements(), a.pitch(), sums.pitch());
        let sums = sums.elements_mut::<V::Element>();
        if b.row == 1 {
            // Each stream takes its own run of columns. The last column may be computed twice.
            let run = n.div_ceil(STREAMS);
            for first in 0..run {
                let cols: [usize; STREAMS] =
                    std::array::from_fn(|at| (first + at * run).min(n - 1));
                let starts = cols.map(|col| b.at(0, col).cast_const());
                for (a, sums) in a.chunks_exact(a_pitch).zip(sums.chunks_exact_mut(pitch)) {
                    // SAFETY: each column has `k` gapless elements.
                    let dots = unsafe { dots(simd, &a[..k], starts, &read) };
                    for (col, dot) in cols.into_iter().zip(dots) {
                        sums[col] = dot.reduce_sum();
                    }
                }
            }
            return;
        }
        // Here each stream takes its own run of rows. Those that are left over go one by one.
        let run = k / STREAMS;
        for first in (0..run).chain(run * STREAMS..k) {
            let rows = Block { start: b.at(first, 0), row: b.row * run as isize, col: 1 };
            for (a, sums) in a.chunks_exact(a_pitch).zip(sums.chunks_exact_mut(pitch)) {
                // SAFETY: each of these rows has `n` gapless elements.
                unsafe {
                    if first < run {
                        let weights = std::array::from_fn(|at| a[first + at * run]);
                        add_rows::<S, V, T, STREAMS>(simd, &mut sums[..n], weights, rows, &read);
                    } else {
                        add_rows(simd, &mut sums[..n], [a[first]], rows, &read);
                    }
                }
            }
        }
    }
}

/// The dot product of `a` with each of `columns`, as a vector that is still to be summed.
///
/// # Safety
/// `a` is a vector long or more, and `read` may be given as many elements of each column.
#[inline(always)]
unsafe fn dots<S: Simd, V: Floats<S>, T>(
    simd: S,
    a: &[V::Element],
    columns: [*const T; STREAMS],
    read: &impl Fn(*const T) -> V,
) -> [V; STREAMS] {
    let (len, zero) = (a.len(), V::splat(simd, V::Element::of(0.0)));
    let (mut sums, mut at) = ([zero; STREAMS], 0);
    // SAFETY: every vector ends where the two do, or before.
    unsafe {
        while at + V::LEN <= len {
            let factors = load::<S, V>(simd, a.as_ptr().add(at));
            for (sum, column) in sums.iter_mut().zip(columns) {
                prefetch_at(column.add(at).wrapping_byte_add(AHEAD / 2));
                *sum = read(column.add(at)).mul_add(factors, *sum);
            }
            at += V::LEN;
        }
        if at < len {
            // The last vector overlaps the one before it. Only the rest of it counts.
            let start = len - V::LEN;
            let (factors, rest) =
                (load::<S, V>(simd, a.as_ptr().add(start)), mask::<S, V>(simd, at - start, V::LEN));
            for (sum, column) in sums.iter_mut().zip(columns) {
                *sum += rest.select(read(column.add(start)) * factors, zero);
            }
        }
    }
    sums
}

/// Adds each of `rows`, times its weight, to `sums`.
///
/// # Safety
/// `sums` is a vector long or more, and `read` may be given as many elements of each row.
#[inline(always)]
unsafe fn add_rows<S: Simd, V: Floats<S>, T: Copy, const N: usize>(
    simd: S,
    sums: &mut [V::Element],
    weights: [V::Element; N],
    rows: Block<T>,
    read: &impl Fn(*const T) -> V,
) {
    let (len, zero) = (sums.len(), V::splat(simd, V::Element::of(0.0)));
    let mut at = 0;
    while at < len {
        let (start, mut terms) = (at.min(len - V::LEN), zero);
        // SAFETY: the vector ends where the rows do, or before.
        unsafe {
            for (row, &weight) in weights.iter().enumerate() {
                prefetch_at(rows.at(row, 0).add(start).wrapping_byte_add(AHEAD / 2));
                terms = read(rows.at(row, 0).add(start)).mul_add(V::splat(simd, weight), terms);
            }
            if start < at {
                terms = mask::<S, V>(simd, at - start, V::LEN).select(terms, zero);
            }
            let place = sums.as_mut_ptr().add(start);
            store(load::<S, V>(simd, place) + terms, place);
        }
        at += V::LEN;
    }
}
