//! The copy.

use burn_aten_ops::operators::copy::RowMajorCopy;

use super::prelude::*;

impl Sampled for RowMajorCopy {
    const TAKES_ANY_DTYPE: bool = true;

    fn samples(problem: &Problem, _: &mut Rng) -> Samples<Self> {
        vec![(Self, vec![problem.x()])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        vec![inputs[0].values.iter().copied().map(Exact).collect()]
    }
}
