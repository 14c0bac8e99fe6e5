//! An extremum with its index.

use burn_aten_ops::{
    DType,
    operators::{
        arg_extremum::{ArgExtremum, Scatter},
        extrema::Side,
    },
};

use super::{extrema::winner, prelude::*};

pub(super) const INDICES: [DType; 2] = [DType::I64, DType::I32];

impl Sampled for ArgExtremum {
    const TAKES_ANY_DTYPE: bool = true;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let sample = |side| {
            (Self { dims: problem.dims, side, index: rng.pick(&INDICES) }, vec![problem.x()])
        };
        [Side::Min, Side::Max].into_iter().filter(|_| problem.has_elements()).map(sample).collect()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (lanes, x) = (Lanes::new(&inputs[0].shape, self.dims), &inputs[0].values);
        vec![
            lanes.reduce(x, |x| Exact(x[winner(self.side, x)])),
            lanes.reduce(x, |x| Exact(winner(self.side, x) as f64)),
        ]
    }
}

impl Sampled for Scatter {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let (dim, len) = (problem.dim(), problem.shape[problem.dim()]);
        let shape = DimSet::one(dim).collapse(&problem.shape);
        let inputs = vec![problem.tested(&shape), Recipe::indices(&shape, rng.pick(&INDICES), len)];
        Vec::from_iter(problem.has_elements().then_some((Self { dim, len }, inputs)))
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (grad, indices, mut shape) =
            (&inputs[0].values, &inputs[1].values, inputs[0].shape.clone());
        shape[self.dim] = self.len;
        let routed = |lane: usize| {
            let at = |i: usize| Near(if i as f64 == indices[lane] { grad[lane] } else { 0.0 }, 0.0);
            (0..self.len).map(at).collect()
        };
        vec![Lanes::new(&shape, DimSet::one(self.dim)).map(routed)]
    }
}
