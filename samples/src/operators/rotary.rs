//! The rotary position embedding.

use burn_aten_ops::operators::rotary::Rotary;

use super::{
    glu::{halves, shapes},
    prelude::*,
};

impl Sampled for Rotary {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let last = problem.shape.len() - 1;
        let [whole, half] = shapes(problem, last);
        let repeated: DimSet = (0..last).filter(|_| rng.one_in(2)).collect();
        let table = problem.other(&repeated.collapse(&half), rng);
        vec![(Self { inverse: rng.one_in(2) }, vec![problem.tested(&whole), table.clone(), table])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let Tensor { shape, values: x, .. } = &inputs[0];
        let (last, mut half) = (shape.len() - 1, shape.clone());
        half[last] /= 2;
        let [cos, sin] = [1, 2].map(|at| inputs[at].broadcast(&half));
        let mut y = vec![Any; x.len()];
        for (at, (a, b)) in halves(shape, last).enumerate() {
            let (cos, sin) = (cos[at], if self.inverse { -sin[at] } else { sin[at] });
            y[a] = summed(&[x[a] * cos, -x[b] * sin]);
            y[b] = summed(&[x[b] * cos, x[a] * sin]);
        }
        vec![y]
    }
}
