//! `glu`.

use burn_aten_ops::{
    operators::{
        activation::Activation::Sigmoid,
        glu::{Glu, GluBackward},
    },
    shape::{Dims, Layout},
};

use super::{
    activation::{activation, slope},
    prelude::*,
};
use crate::host::positions;

impl Sampled for Glu {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let [whole, _] = shapes(problem, problem.dim());
        vec![(
            Self { dim: problem.dim(), dtype: problem.other_dtype(rng) },
            vec![problem.tested(&whole)],
        )]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let Tensor { shape, values: x, .. } = &inputs[0];
        vec![halves(shape, self.dim).map(|(a, b)| activation(Sigmoid, x[b]).times(x[a])).collect()]
    }
}

impl Sampled for GluBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let [whole, half] = shapes(problem, problem.dim());
        vec![(Self { dim: problem.dim() }, vec![problem.other(&half, rng), problem.tested(&whole)])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let Tensor { shape, values: x, .. } = &inputs[1];
        let mut dx = vec![Any; x.len()];
        for ((a, b), &grad) in halves(shape, self.dim).zip(&inputs[0].values) {
            dx[a] = activation(Sigmoid, x[b]).times(grad);
            dx[b] = slope(Sigmoid, x[b]).times(grad * x[a]);
        }
        vec![dx]
    }
}

/// A shape, and its half along `dim`. The problem's shape is the whole if it can be halved.
pub(super) fn shapes(problem: &Problem, dim: usize) -> [Dims; 2] {
    let [mut whole, mut half] = [(); 2].map(|()| problem.shape.clone());
    if whole[dim].is_multiple_of(2) {
        half[dim] /= 2
    } else {
        whole[dim] *= 2
    }
    [whole, half]
}

/// The positions of each element of the first half along `dim`, and of its twin in the second.
pub(super) fn halves(shape: &[usize], dim: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut first = Layout::contiguous(shape);
    first.shape[dim] /= 2;
    let gap = first.shape[dim] * first.strides[dim] as usize;
    positions(&first).into_iter().map(move |at| (at, at + gap))
}
