//! A few rows times a matrix, which goes at the speed of reading that matrix once.
//!
//! Halves are widened as they are loaded, so they take half the time.

use fearless_simd::prelude::*;

use super::{Arithmetic, Matrix, MatrixMut, PADDING, Panel, VectorKernel, parts};
use crate::{
    DType,
    cpu::simd::{
        block::Block,
        convert::load_halves,
        load, mask,
        math::{Floats, Real},
        prefetch, prefetch_at, store,
    },
};

/// With more rows than this, a product is limited by arithmetic.
pub const FEW_ROWS: usize = 4;

/// The most terms of a sum that are taken at once.
pub(super) const DEPTH: usize = 4096;

/// The rows of `b` that are added to the sums together.
const BAND: usize = 4;

/// Whether `a b` is such a product, and `b` can be read in vectors where it lies.
pub(super) fn applies(arithmetic: Arithmetic, a: Matrix<'_>, b: Matrix<'_>) -> bool {
    let ([m, k], [_, n]) = (a.shape(), b.shape());
    let loads = b.dtype == arithmetic.dtype || arithmetic.dtype == DType::F32;
    let has_vectors = b.block.row == 1 || b.block.col == 1 && n >= PADDING;
    m <= FEW_ROWS && k >= PADDING && loads && has_vectors
}

impl MatrixMut<'_> {
    /// [`accumulate`](Self::accumulate), for a product to which this file [`applies`].
    pub(super) fn add_few_rows(&mut self, keep: f64, factor: f64, a: Matrix<'_>, b: Matrix<'_>) {
        let arithmetic = self.arithmetic;
        assert!(applies(arithmetic, a, b));
        let (a, sums) = (&arithmetic.staged(a), &mut arithmetic.zeros(self.shape()));
        arithmetic.run(Kernel { y: self.elements, keep, factor, a, b, sums });
    }
}

struct Kernel<'a> {
    /// It may be written, and read unless `keep` is 0.
    y: Matrix<'a>,
    keep: f64,
    factor: f64,
    a: &'a Panel,
    b: Matrix<'a>,
    /// Zeros in the shape of `y`.
    sums: &'a mut Panel,
}

impl VectorKernel for Kernel<'_> {
    #[inline(always)]
    fn run<S: Simd, V: Floats<S>>(mut self, simd: S) {
        macro_rules! multiply {
            ($stored:ty, $load:expr) => {
                self.multiply::<S, V, $stored>(
                    simd,
                    #[inline(always)]
                    $load,
                )
            };
        }
        let is_single = const { size_of::<V::Element>() == 4 };
        // SAFETY: `b` has vectors one way or the other, and each load is that of its dtype.
        unsafe {
            match self.b.dtype {
                DType::F16 if is_single => multiply!(u16, |at| load_halves(simd, DType::F16, at)),
                DType::BF16 if is_single => multiply!(u16, |at| load_halves(simd, DType::BF16, at)),
                _ => multiply!(V::Element, |at| load(simd, at)),
            }
        }

        let ([_, n], y) = (self.y.shape(), self.y.block.cast::<V::Element>());
        let [keep, factor] = [self.keep, self.factor].map(V::Element::of);
        for (row, sums) in self.sums.elements::<V::Element>().chunks(self.sums.pitch()).enumerate()
        {
            for (col, &sum) in sums[..n].iter().enumerate() {
                // SAFETY: the field's promise, and the rows of `y` are gapless.
                unsafe {
                    let place = y.at(row, 0).add(col);
                    let product = sum * factor;
                    place.write(if self.keep == 0.0 { product } else { *place * keep + product });
                }
            }
        }
    }
}

impl Kernel<'_> {
    /// # Safety
    /// `b` holds `T`, and `read` gives the vector that starts at one of those.
    #[inline(always)]
    unsafe fn multiply<S: Simd, V: Floats<S>, T: Copy>(
        &mut self,
        simd: S,
        read: impl Fn(*const T) -> V,
    ) {
        let (b, [k, n]) = (self.b.block.cast::<T>(), self.b.shape());
        let (a, a_pitch, pitch) = (self.a.elements(), self.a.pitch(), self.sums.pitch());
        let sums = self.sums.elements_mut::<V::Element>();
        if b.row == 1 {
            for col in 0..n {
                for (a, sums) in a.chunks_exact(a_pitch).zip(sums.chunks_exact_mut(pitch)) {
                    // SAFETY: the column has `k` gapless elements.
                    sums[col] = unsafe { dot(simd, &a[..k], b.at(0, col), &read) };
                }
            }
            return;
        }
        for band in parts(k, BAND) {
            for (a, sums) in a.chunks_exact(a_pitch).zip(sums.chunks_exact_mut(pitch)) {
                let (rows, sums) = (Block { start: b.at(band.start, 0), ..b }, &mut sums[..n]);
                // SAFETY: each of these rows has `n` gapless elements.
                unsafe {
                    match <&[_; BAND]>::try_from(&a[band.clone()]) {
                        Ok(weights) => add_rows(simd, sums, weights, rows, &read),
                        Err(_) => add_rows(simd, sums, &a[band.clone()], rows, &read),
                    }
                }
            }
        }
    }
}

/// # Safety
/// `a` is a vector long or more, and `read` may be given as many elements from `b` on.
#[inline(always)]
unsafe fn dot<S: Simd, V: Floats<S>, T>(
    simd: S,
    a: &[V::Element],
    b: *const T,
    read: &impl Fn(*const T) -> V,
) -> V::Element {
    let (len, zero) = (a.len(), V::splat(simd, V::Element::of(0.0)));
    let (mut sums, mut at) = ([zero; 4], 0);
    // SAFETY: every vector ends where the two do, or before.
    unsafe {
        while at + 4 * V::LEN <= len {
            prefetch(b.add(at), 4 * V::LEN);
            for sum in &mut sums {
                *sum = read(b.add(at)).mul_add(load::<S, V>(simd, a.as_ptr().add(at)), *sum);
                at += V::LEN;
            }
        }
        while at < len {
            // The last vector overlaps the one before it. Only the rest of it counts.
            let start = at.min(len - V::LEN);
            let terms = read(b.add(start)) * load::<S, V>(simd, a.as_ptr().add(start));
            sums[0] += mask::<S, V>(simd, at - start, V::LEN).select(terms, zero);
            at += V::LEN;
        }
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum()
}

/// Adds each of `rows`, times its weight, to `sums`.
///
/// # Safety
/// `sums` is a vector long or more, and `read` may be given as many elements of each row.
#[inline(always)]
unsafe fn add_rows<S: Simd, V: Floats<S>, T: Copy>(
    simd: S,
    sums: &mut [V::Element],
    weights: &[V::Element],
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
                prefetch_at(rows.at(row + 2 * BAND, 0).wrapping_add(start));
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
