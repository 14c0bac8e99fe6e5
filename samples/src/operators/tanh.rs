//! `tanh`.

use burn_aten_ops::operators::tanh::{Tanh, TanhBackward};

use super::prelude::*;

impl Sampled for Tanh {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, _: &mut Rng) -> Samples<Self> {
        vec![(Self, vec![problem.x()])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let y = |&x: &f64| if x == 0.0 { Exact(x) } else { Near(x.tanh(), x.tanh().abs()) };
        vec![inputs[0].values.iter().map(y).collect()]
    }
}

impl Sampled for TanhBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        vec![(Self, vec![problem.other(&problem.shape, rng), problem.x()])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        // PyTorch computes the slope as 1 - tanh², whose terms have size 1.
        let dx = |(&grad, &x): (&f64, &f64)| Near(x.cosh().powi(-2), 1.0).times(grad);
        vec![inputs[0].values.iter().zip(&inputs[1].values).map(dx).collect()]
    }
}
