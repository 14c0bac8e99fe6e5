//! The matrix products, `linear` among them.

mod kernel;
mod plan;

use super::{prelude::*, scale::Scale};
use crate::{operator::summed_to, shape::Dims};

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
        kernel::multiply(*self, inputs, &mut outputs[0])
    }
}
