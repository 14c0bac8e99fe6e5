//! The sum of integers.

use burn_aten_ops::{DType, operators::integer_sum::IntegerSum};

use super::prelude::*;

impl Sampled for IntegerSum {
    const TAKES_ANY_DTYPE: bool = true;

    fn samples(problem: &Problem, _: &mut Rng) -> Samples<Self> {
        let (dtype, x) = match problem.dtype.is_float() {
            true => (DType::I32, Recipe::indices(&problem.shape, DType::I32, 1 << 30)),
            false => (DType::I64, problem.x()),
        };
        vec![(Self { dims: problem.dims, dtype }, vec![x])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let sum = |lane: &[f64]| {
            // An `f64` has lost the last bits of the largest unsigned integers.
            if lane.iter().any(|&x| x >= u64::MAX as f64) {
                return Any;
            }
            let exact: i128 = lane.iter().map(|&x| x as i128).sum();
            let unused = 128 - 8 * self.dtype.size();
            Exact((exact << unused >> unused) as f64)
        };
        vec![Lanes::new(&inputs[0].shape, self.dims).reduce(&inputs[0].values, sum)]
    }
}
