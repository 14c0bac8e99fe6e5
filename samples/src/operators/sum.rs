//! The sum.

use burn_aten_ops::operators::sum::Sum;

use super::prelude::*;

impl Sampled for Sum {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, _: &mut Rng) -> Samples<Self> {
        vec![(Self { dims: problem.dims }, vec![problem.x()])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        vec![Lanes::new(&inputs[0].shape, self.dims).reduce(&inputs[0].values, summed)]
    }
}
