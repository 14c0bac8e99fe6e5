//! The matrix product.

use burn_aten_ops::{
    operators::matmul::Matmul,
    shape::{Dims, Layout},
};

use super::prelude::*;
use crate::host::positions;

impl Sampled for Matmul {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        // The problem's last two sizes are `m` and `k`. Caps keep a product as cheap as a sum.
        let mut sizes = problem.shape.iter().copied().rev();
        let k = capped(sizes.next().unwrap(), 300);
        let m = capped(sizes.next().unwrap_or(1), 80);
        let batch: Dims = sizes.rev().map(|size| capped(size, 3)).collect();
        let n = rng.pick(&[1, 5, 18]);

        let transposed = [rng.one_in(2), rng.one_in(2)];
        let stored = |[rows, columns]: [usize; 2], transposed: bool| {
            let matrix = if transposed { [columns, rows] } else { [rows, columns] };
            [&batch[..], &matrix[..]].concat()
        };
        let a = problem.tested(&stored([m, k], transposed[0]));
        let b = problem.other(&stored([k, n], transposed[1]), rng);
        let dtype = problem.dtype;
        let mut samples =
            vec![(Self { transposed, alpha: 1.0, beta: 0.0, dtype }, vec![a.clone(), b.clone()])];
        if k > 0 {
            let shape = rng.pick(&[vec![n], vec![m, 1], stored([m, n], false)]);
            let (alpha, beta) = rng.pick(&[(1.0, 1.0), (-0.75, 2.5)]);
            let c = problem.other(&shape, rng);
            samples.push((Self { transposed, alpha, beta, dtype }, vec![a, b, c]));
        }
        samples
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        // Both get `k` as their last dim.
        let a = oriented(&inputs[0], self.transposed[0]);
        let b = oriented(&inputs[1], !self.transposed[1]);
        let (last, mut shape) = (a.shape.len() - 1, a.shape.clone());
        let (m, n) = (a.shape[last - 1], b.shape[last - 1]);
        shape[last] = n;
        let c = inputs.get(2).map(|c| c.broadcast(&shape));
        let element = |at: usize| {
            let (row, batch) = (at / n, at / n / m);
            let (sum, size) = dot(a.row(row), b.row(batch * n + at % n));
            let added = c.as_ref().map_or(0.0, |c| self.beta * c[at]);
            Near(self.alpha * sum + added, self.alpha.abs() * size + added.abs())
        };
        vec![(0..shape.iter().product::<usize>()).map(element).collect()]
    }
}

/// `x`, with its last two dims swapped if `swap` says so.
fn oriented(x: &Tensor, swap: bool) -> Tensor {
    let (last, mut layout) = (x.shape.len() - 1, Layout::contiguous(&x.shape));
    if swap {
        layout.shape.swap(last - 1, last);
        layout.strides.swap(last - 1, last);
    }
    let values = positions(&layout).into_iter().map(|at| x.values[at]).collect();
    Tensor { shape: layout.shape, dtype: x.dtype, values }
}
