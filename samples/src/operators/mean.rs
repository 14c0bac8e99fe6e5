//! The mean.

use burn_aten_ops::operators::mean::Mean;

use super::prelude::*;

impl Sampled for Mean {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, _: &mut Rng) -> Samples<Self> {
        vec![(Self { dims: problem.dims }, vec![problem.x()])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let mean = |x: &[f64]| summed(x).times(1.0 / x.len() as f64);
        vec![Lanes::new(&inputs[0].shape, self.dims).reduce(&inputs[0].values, mean)]
    }
}
