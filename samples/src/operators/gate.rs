//! `swiglu` and `geglu`.

use burn_aten_ops::operators::gate::{Gate, GateBackward};

use super::{
    activation::{ALL, activation, slope},
    prelude::*,
};

impl Sampled for Gate {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, _: &mut Rng) -> Samples<Self> {
        let up = Recipe::ordinary(&problem.shape, problem.dtype);
        ALL.map(|f| (Self(f), vec![problem.x(), up.clone()])).into()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (gate, up) = (&inputs[0].values, &inputs[1].values);
        vec![gate.iter().zip(up).map(|(&gate, &up)| activation(self.0, gate).times(up)).collect()]
    }
}

impl Sampled for GateBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let up = Recipe::ordinary(&problem.shape, problem.dtype);
        ALL.map(|f| (Self(f), vec![problem.other(&problem.shape, rng), problem.x(), up.clone()]))
            .into()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let [grad, gate, up] = [0, 1, 2].map(|at| &inputs[at].values);
        vec![
            (0..grad.len()).map(|i| slope(self.0, gate[i]).times(grad[i] * up[i])).collect(),
            (0..grad.len()).map(|i| activation(self.0, gate[i]).times(grad[i])).collect(),
        ]
    }
}
