//! The products on the CPU: threads take tiles of the result.

use super::{
    Matmul,
    plan::{Way, plan},
};
use crate::{
    cpu::{
        Buffer,
        matrix::{Arithmetic, Matrix, MatrixMut, PADDING, Stack, Tiles, WORTH_SHARING},
        threads,
    },
    operators::prelude::*,
    shape::Layout,
};

pub fn multiply(settings: Matmul, inputs: &[&Input<'_>], y: &mut Output<'_>) -> Checked<()> {
    let arithmetic = Arithmetic::of(inputs.iter().map(|x| x.dtype()).chain([y.dtype()]));
    let [a, b] = [0, 1].map(|at| Stack::new(inputs[at]).transposed_if(settings.transposed[at]));
    let c = inputs.get(2).map(|c| Stack::broadcast(c, &y.layout().shape));
    let product = Product { settings, arithmetic, a, b, c };
    let (way, size) = plan(arithmetic, &product.a, &product.b);
    let tiles = Tiles::new(y, size, arithmetic);
    match way {
        Way::SplitSums(terms) => product.by_parts(terms, &tiles)?,
        _ => product.by_tiles(way, &tiles),
    }
    tiles.finish();
    Ok(())
}

struct Product<'a> {
    settings: Matmul,
    arithmetic: Arithmetic,
    a: Stack<'a>,
    b: Stack<'a>,
    c: Option<Stack<'a>>,
}

impl Product<'_> {
    fn by_tiles(&self, way: Way, tiles: &Tiles<'_>) {
        let Self { a, b, c, .. } = self;
        let columns = (way == Way::SharedColumns).then(|| self.arithmetic.staged(a.get(0).t()));
        let rows = (way == Way::Streamed).then(|| self.arithmetic.staged(a.get(0)));
        // A product of few rows takes as long as reading its matrix does.
        let ([m, k], [_, n]) = (a.shape(), b.shape());
        let work = [m.max(PADDING / 2), k, n].into_iter().fold(a.count(), usize::saturating_mul);
        threads::for_each(tiles.count(), work >= WORTH_SHARING, &|index| {
            tiles.write(index, |place, y| {
                let a = a.get(place.matrix).rows(place.rows.clone());
                let b = b.get(place.matrix).cols(place.cols.clone());
                let c = c.as_ref().map(|c| c.get(place.matrix).rows(place.rows).cols(place.cols));
                let streamed = rows.as_ref().and_then(|a| self.arithmetic.streamed_product(a, b));
                if let Some(sums) = streamed {
                    return self.write_with(y, b, c, |y, keep, alpha| y.add(keep, alpha, &sums));
                }
                // The last tile may be too narrow to stream.
                if matches!(way, Way::Plain | Way::Streamed) {
                    return self.write(y, a, b, c);
                }
                y.transpose();
                let columns = columns.as_ref().map_or(a.t(), |columns| columns.padded());
                self.write(y, b.t(), columns, c.map(Matrix::t));
            });
        });
    }

    /// Sums each run of `terms` by itself, and then those sums.
    fn by_parts(&self, terms: usize, rows: &Tiles<'_>) -> Checked<()> {
        let (a, b) = (self.a.get(0), self.b.get(0));
        let ([m, k], [_, n]) = (a.shape(), b.shape());
        let count = k.div_ceil(terms);
        let mut scratch = Buffer::scratch(self.arithmetic.dtype(), &[m, count, n])?;
        let mut sums = scratch.output();
        let parts = Tiles::new(&mut sums, [1, n], self.arithmetic);
        threads::for_each(count, true, &|part| {
            let terms = part * terms..k.min((part + 1) * terms);
            let mut sums = self.arithmetic.panel([m, n]);
            sums.matrix_mut().set_product(a.cols(terms.clone()), b.rows(terms));
            for row in 0..m {
                parts.write(row * count + part, |_, y| y.assign(sums.matrix().rows(row..row + 1)));
            }
        });
        parts.finish();

        let one = Input::new(bytemuck::bytes_of(&1f32), DType::F32, Layout::contiguous(&[]));
        let (ones, parts) = (Stack::broadcast(&one, &[1, count]), Stack::new(&scratch.input()));
        for row in 0..m {
            let c = self.c.as_ref().map(|c| c.get(0).rows(row..row + 1));
            rows.write(row, |_, y| self.write(y, ones.get(0), parts.get(row), c));
        }
        Ok(())
    }

    /// Writes one tile. `b` may have padding beyond the tile's columns.
    fn write(&self, y: &mut MatrixMut<'_>, a: Matrix<'_>, b: Matrix<'_>, c: Option<Matrix<'_>>) {
        self.write_with(y, b, c, |y, keep, alpha| y.accumulate(keep, alpha, a, b));
    }

    /// `accumulate` is given the sums, what to keep of them, and the factor of the product to add.
    fn write_with(
        &self,
        y: &mut MatrixMut<'_>,
        b: Matrix<'_>,
        c: Option<Matrix<'_>>,
        accumulate: impl FnOnce(&mut MatrixMut<'_>, f64, f64),
    ) {
        let (Matmul { alpha, beta, .. }, [rows, cols]) = (self.settings, y.shape());
        let (keep, [_, padded]) = (if c.is_some() { beta } else { 0.0 }, b.shape());
        if y.can_accumulate() && cols == padded {
            c.inspect(|&c| y.assign(c));
            return accumulate(y, keep, alpha);
        }
        let mut sums = self.arithmetic.padded_panel([rows, cols]);
        c.inspect(|&c| sums.matrix_mut().assign(c));
        accumulate(&mut sums.part_mut(0..rows, 0..padded), keep, alpha);
        y.assign(sums.matrix());
    }
}
