//! The four operations of arithmetic.

use burn_aten_ops::operators::arithmetic::{Arithmetic, Binary};

use super::prelude::*;

impl Sampled for Arithmetic {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let binary = rng.pick(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::Div]);
        if rng.one_in(3) {
            return vec![(Self { binary, scalar: Some(-0.75) }, vec![problem.x()])];
        }
        let repeated: DimSet = (0..problem.shape.len()).filter(|_| rng.one_in(3)).collect();
        let b = problem.tested(&repeated.collapse(&problem.shape));
        vec![(Self { binary, scalar: None }, vec![problem.x(), b])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let Tensor { shape, values: a, .. } = &inputs[0];
        let b = self.scalar.map_or_else(|| inputs[1].broadcast(shape), |b| vec![b; a.len()]);
        let result = |(&a, b): (&f64, f64)| match self.binary {
            Binary::Add => summed(&[a, b]),
            Binary::Sub => summed(&[a, -b]),
            Binary::Mul => Near(a * b, (a * b).abs()),
            Binary::Div => Near(a / b, (a / b).abs()),
        };
        vec![a.iter().zip(b).map(result).collect()]
    }
}
