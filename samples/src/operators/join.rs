//! Pieces side by side.

use burn_aten_ops::{operators::join::Join, shape::Span};

use super::{pad::place, prelude::*};

impl Sampled for Join {
    const TAKES_ANY_DTYPE: bool = true;

    fn samples(problem: &Problem, _: &mut Rng) -> Samples<Self> {
        let (dim, size) = (problem.dim(), problem.shape[problem.dim()]);
        let alone = (Self { dim, len: size + 2, starts: vec![1] }, vec![problem.x()]);
        if problem.shape.contains(&0) {
            return vec![alone];
        }
        let thin = problem.tested(&DimSet::one(dim).collapse(&problem.shape));
        let gapless = Self { dim, len: size + 1, starts: vec![0, size] };
        let gapped = Self { dim, len: size + 6, starts: vec![1, 2, size + 4] };
        vec![
            alone,
            (gapless, vec![problem.x(), thin.clone()]),
            (gapped, vec![thin.clone(), problem.x(), thin]),
        ]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let mut shape = inputs[0].shape.clone();
        shape[self.dim] = self.len;
        let mut whole = vec![Exact(0.0); shape.iter().product()];
        for (piece, &start) in inputs.iter().zip(&self.starts) {
            let mut spans: Vec<_> = piece.shape.iter().map(|&size| Span::run(0, size)).collect();
            spans[self.dim].start = start;
            place(&piece.values, &spans, &shape, &mut whole);
        }
        vec![whole]
    }
}
