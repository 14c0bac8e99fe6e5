//! The product of two matrices, on one thread.

use super::{Matrix, MatrixMut, Panel, even_part, parts, thin};
use crate::{DType, cpu::simd::math::Real};

/// The most terms of a sum that go to `gemm` at once. Their staged operands fit in cache.
const DEPTH: usize = 512;

impl MatrixMut<'_> {
    /// Whether products can be summed in it directly.
    pub fn can_accumulate(&self) -> bool {
        self.elements.dtype == self.arithmetic.dtype && self.elements.has_gapless_rows()
    }

    /// Sets it to `a b`.
    pub fn set_product(&mut self, a: Matrix<'_>, b: Matrix<'_>) {
        self.accumulate(0.0, 1.0, a, b);
    }

    /// Sets it to `keep self + factor a b`. If `keep` is 0, what it held does not matter.
    ///
    /// The operands may have any strides and float dtypes. Vectors run along the rows of `b`, so it
    /// is staged unless those are gapless.
    pub fn accumulate(&mut self, mut keep: f64, factor: f64, a: Matrix<'_>, b: Matrix<'_>) {
        let (arithmetic, [m, k], [_, n]) = (self.arithmetic, a.shape(), b.shape());
        assert!([self.shape(), b.shape()] == [[m, n], [k, n]], "the shapes of a product agree");
        assert!(self.can_accumulate() && (self.is_written || keep == 0.0));
        let depth = if thin::applies(arithmetic, a, b) { thin::DEPTH } else { DEPTH };
        for terms in parts(k, even_part(k, depth, 1)) {
            let (a, b) = (a.cols(terms.clone()), b.rows(terms));
            if thin::applies(arithmetic, a, b) {
                self.add(keep, factor, &thin::product(arithmetic, a, b));
            } else if m.min(n) == 1 && keep != 0.0 {
                // For a vector, `gemm` adds each term to the result by itself, and would lose those
                // that are small beside what is there.
                let mut sums = arithmetic.panel([m, n]);
                sums.matrix_mut().add_product(0.0, 1.0, a, b);
                self.add(keep, factor, &sums);
            } else {
                self.add_product(keep, factor, a, b);
            }
            (keep, self.is_written) = (1.0, true);
        }
    }

    /// One step of [`accumulate`](Self::accumulate), which has checked the arguments, by `gemm`.
    fn add_product(&mut self, keep: f64, factor: f64, a: Matrix<'_>, b: Matrix<'_>) {
        let arithmetic = self.arithmetic;
        // Elements of `a` are loaded one by one, so it is converted in the order that it has.
        let turned = |x| if a.has_gapless_rows() { x } else { Matrix::t(x) };
        let staged_a = (a.dtype != arithmetic.dtype).then(|| arithmetic.staged(turned(a)));
        let fits = b.dtype == arithmetic.dtype && b.has_gapless_rows();
        let staged_b = (!fits).then(|| arithmetic.staged(b));
        let a = staged_a.as_ref().map_or(a, |staged| turned(staged.matrix()));
        let b = staged_b.as_ref().map_or(b, |staged| staged.matrix());
        // SAFETY: all three have the type computed in, and `self` is read only if it is written.
        unsafe {
            match arithmetic.dtype {
                DType::F64 => gemm(self.elements, keep != 0.0, [keep, factor], a, b),
                _ => gemm(self.elements, keep != 0.0, [keep as f32, factor as f32], a, b),
            }
        }
    }

    /// As [`accumulate`](Self::accumulate), for a product that is in `sums` already.
    pub fn add(&mut self, keep: f64, factor: f64, sums: &Panel) {
        let product = sums.matrix();
        assert!(self.shape() == product.shape() && product.dtype == self.arithmetic.dtype);
        assert!(self.can_accumulate() && (self.is_written || keep == 0.0));
        self.is_written = true;
        // SAFETY: the assertions above checked the shape, the dtype, the rows and `keep`.
        unsafe {
            match self.arithmetic.dtype {
                DType::F64 => add::<f64>(self.elements, [keep, factor], sums),
                _ => add::<f32>(self.elements, [keep, factor], sums),
            }
        }
    }
}

/// # Safety
/// `y` has the shape of `sums`, and gapless rows of `T`. It may be written, and read unless `keep` is 0.
unsafe fn add<T: Real>(y: Matrix, [keep, factor]: [f64; 2], sums: &Panel) {
    let ([_, n], y) = (y.shape(), y.block.cast::<T>());
    for (row, sums) in sums.elements::<T>().chunks(sums.pitch()).enumerate() {
        for (col, &sum) in sums[..n].iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe {
                let (place, term) = (y.at(row, 0).add(col), sum * T::of(factor));
                place.write(if keep == 0.0 { term } else { *place * T::of(keep) + term });
            }
        }
    }
}

/// # Safety
/// All three hold `T`, and their shapes agree. `y` may be written, and read if `reads`.
unsafe fn gemm<T: 'static>(y: Matrix, reads: bool, [keep, factor]: [T; 2], a: Matrix, b: Matrix) {
    let ([m, n], [_, k]) = (y.shape(), a.shape());
    let [y, a, b] = [y, a, b].map(|x| x.block.cast::<T>());
    // SAFETY: the caller's promise.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            m, n, k,
            y.start, y.col, y.row, reads,
            a.start, a.col, a.row,
            b.start, b.col, b.row,
            keep, factor,
            false, false, false, gemm::Parallelism::None,
        );
    };
}
