//! The matrix products, `linear` among them.

use super::{prelude::*, scale::Scale};
use crate::{
    cpu::{
        matrix::{
            Arithmetic, FEW_ROWS, Matrix, MatrixMut, PADDING, Stack, Tiles, WORTH_SHARING,
            even_part,
        },
        threads,
    },
    operator::summed_to,
    shape::Dims,
};

/// `a, b, [c] → alpha a b + beta c`, of `dtype`
///
/// `a` and `b` are batches of matrices with the same batch dims, and `c` broadcasts to the result.
/// Each may be of any float dtype. The backward pass is more such products.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Matmul {
    /// Whether each of `a` and `b` stands for its transpose. Its gradient lies as it does.
    pub transposed: [bool; 2],
    pub alpha: f64,
    pub beta: f64,
    pub dtype: DType,
}

impl Matmul {
    /// `a b + c`, with nothing transposed.
    pub fn new(dtype: DType) -> Self {
        Self { transposed: [false; 2], alpha: 1.0, beta: 1.0, dtype }
    }
}

impl Operator for Matmul {
    const NAME: &'static str = "matmul";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let ([a, b] | [a, b, _]) = inputs else { return Err(check::wrong_count("2 or 3", inputs)) };
        check::float("self", a.dtype)?;
        let Some((batch, &[rows, cols])) = a.shape.split_last_chunk() else {
            return Err(check::wrong_shape("self", "of rank 2 or more", a));
        };
        let (m, k) = if self.transposed[0] { (cols, rows) } else { (rows, cols) };
        let across = b.shape.iter().rev().nth(usize::from(self.transposed[1]));
        let n = across.copied().unwrap_or(1);
        let stacked = |matrix: [usize; 2]| batch.iter().copied().chain(matrix).collect::<Dims>();
        check::floats_of_shape(
            "other",
            b,
            &stacked(if self.transposed[1] { [n, k] } else { [k, n] }),
        )?;
        let shape = stacked([m, n]);
        if let Some(c) = inputs.get(2) {
            check::float("bias", c.dtype)?;
            check::broadcasts("bias", c, &shape)?;
            // An empty input makes the result zero, which would leave `c` out.
            if k == 0 {
                return Err(check::wrong_shape("self", "of some elements in each row", a));
            }
        }
        Ok(smallvec![Spec { shape, dtype: check::float("dtype", self.dtype)? }])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(0.0)
    }

    fn gradient(&self, inputs: &[Spec], wanted: &[bool]) -> Option<Gradient> {
        let [of_a, of_b] = self.transposed;
        let product = |at: usize, transposed, grad_at| {
            let backward = Self { transposed, dtype: inputs[at].dtype, ..*self };
            Pass { grad_at, ..Pass::new(backward, [Saved::Input(1 - at)], [at]) }
        };
        let shape = &self.outputs(inputs).ok()?[0].shape;
        let pass = |at: usize| match at {
            0 if of_a => product(0, [of_b, true], 1),
            0 => product(0, [false, !of_b], 0),
            1 if of_b => product(1, [true, of_a], 0),
            1 => product(1, [!of_a, false], 1),
            _ => Pass::chain(summed_to(&inputs[2].shape, shape).chain(Scale::by(self.beta)), 2),
        };
        // A sum keeps its dtype, so `c` has a gradient only if it has the result's.
        if wanted.get(2) == Some(&true) && inputs[2].dtype != self.dtype {
            return None;
        }
        Some(Gradient::of((0..inputs.len()).filter(|&at| wanted[at]).map(pass)))
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let y = &mut outputs[0];
        let arithmetic = Arithmetic::of(inputs.iter().map(|x| x.dtype()).chain([y.dtype()]));
        let [a, b] = [0, 1].map(|at| Stack::new(inputs[at]).transposed_if(self.transposed[at]));
        let c = inputs.get(2).map(|c| Stack::broadcast(c, &y.layout().shape));
        let (way, size) = plan(&a, &b);
        let columns = (way == Way::SharedColumns).then(|| arithmetic.staged(a.get(0).t()));

        // A product of few rows takes as long as reading its matrix does.
        let ([m, k], [_, n]) = (a.shape(), b.shape());
        let work = [m.max(PADDING / 2), k, n].into_iter().fold(a.count(), usize::saturating_mul);
        let tiles = Tiles::new(y, size, arithmetic);
        threads::for_each(tiles.count(), work >= WORTH_SHARING, &|index| {
            tiles.write(index, |place, y| {
                let a = a.get(place.matrix).rows(place.rows.clone());
                let b = b.get(place.matrix).cols(place.cols.clone());
                let c = c.as_ref().map(|c| c.get(place.matrix).rows(place.rows).cols(place.cols));
                if way == Way::Plain {
                    return self.write(arithmetic, y, a, b, c);
                }
                y.transpose();
                let columns = columns.as_ref().map_or(a.t(), |columns| columns.padded());
                self.write(arithmetic, y, b.t(), columns, c.map(Matrix::t));
            });
        });
        tiles.finish();
        Ok(())
    }
}

impl Matmul {
    /// Writes one tile. `b` may have padding beyond the tile's columns.
    fn write(
        &self,
        arithmetic: Arithmetic,
        y: &mut MatrixMut<'_>,
        a: Matrix<'_>,
        b: Matrix<'_>,
        c: Option<Matrix<'_>>,
    ) {
        let ([rows, cols], [_, padded]) = (y.shape(), b.shape());
        let keep = if c.is_some() { self.beta } else { 0.0 };
        if y.can_accumulate() && cols == padded {
            c.inspect(|&c| y.assign(c));
            return y.accumulate(keep, self.alpha, a, b);
        }
        let mut sums = arithmetic.padded_panel([rows, cols]);
        c.inspect(|&c| sums.matrix_mut().assign(c));
        sums.part_mut(0..rows, 0..padded).accumulate(keep, self.alpha, a, b);
        y.assign(sums.matrix());
    }
}

/// How a tile is computed.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// As `a b`.
    Plain,
    /// As `bᵀ aᵀ`, for a `b` of few columns.
    Transposed,
    /// As `bᵀ aᵀ`, with `aᵀ` staged once for all tiles. Large weights are then read where they lie,
    /// which for a short prompt saves as much time as the product takes.
    SharedColumns,
}

/// The most rows and terms for [`Way::SharedColumns`], whose staged matrix should stay in cache.
const MOST_SHARED: [usize; 2] = [256, 16384];

/// The columns of such a tile. With more, `gemm` would copy the staged matrix again.
const SHARED_TILE: usize = 48;

/// The elements of the large operand in a tile of a product of few rows.
const THIN_TILE: usize = 1 << 15;

/// The fewest columns of such a tile if it cuts the operand's rows, which memory gives in long runs.
const THIN_RUN: usize = 256;

/// Larger tiles stage less for each product, and more tiles serve more threads. Each size goes with
/// the fewest tiles for which it is taken.
const TILES: [([usize; 2], usize); 4] =
    [([512, 192], 32), ([256, 128], 12), ([128, 64], 8), ([48, 64], 0)];

/// The way and the size of the tiles, which depend on the shapes and strides alone.
fn plan(a: &Stack<'_>, b: &Stack<'_>) -> (Way, [usize; 2]) {
    let ([m, k], [_, n]) = (a.shape(), b.shape());
    let thin = |x: Matrix<'_>| {
        let least = if x.t().has_gapless_rows() { PADDING } else { THIN_RUN };
        even_part(x.shape()[1], (THIN_TILE / k).max(least), PADDING)
    };
    if m <= FEW_ROWS && m <= n {
        return (Way::Plain, [m, thin(b.get(0))]);
    }
    if n <= FEW_ROWS {
        return (Way::Transposed, [thin(a.get(0).t()), n]);
    }
    let would_stage_more = !b.get(0).has_gapless_rows() && m <= n;
    if a.count() == 1 && would_stage_more && m <= MOST_SHARED[0] && k <= MOST_SHARED[1] {
        return (Way::SharedColumns, [m, SHARED_TILE]);
    }
    let count = |[rows, cols]: [usize; 2]| a.count() * m.div_ceil(rows) * n.div_ceil(cols);
    let fitting = TILES.into_iter().find(|&(size, fewest)| count(size) >= fewest);
    let ([rows, cols], _) = fitting.expect("the last size always fits");
    // These are the sides of `gemm`'s block of registers.
    (Way::Plain, [even_part(m, rows, 6), even_part(n, cols, 64)])
}
