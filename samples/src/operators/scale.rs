//! The product with a number.

use burn_aten_ops::operators::scale::Scale;

use super::prelude::*;

impl Sampled for Scale {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, _: &mut Rng) -> Samples<Self> {
        vec![(Self { factor: -0.3 }, vec![problem.x()])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        vec![inputs[0].values.iter().map(|&x| Near(x, x.abs()).times(self.factor)).collect()]
    }
}
