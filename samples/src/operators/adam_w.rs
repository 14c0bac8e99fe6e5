//! One step of AdamW.

use burn_aten_ops::operators::adam_w::AdamW;

use super::prelude::*;

impl Sampled for AdamW {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        // These are large, so that each one shows in the result.
        let step = Self {
            beta1: 0.9,
            beta2: 0.99,
            eps: 0.125,
            decay: 0.95,
            step_size: 0.7,
            root_correction: 1.5,
        };
        let [param, m, v] = [(); 3].map(|()| problem.other(&problem.shape, rng));
        vec![(step, vec![param, problem.x(), m, v.positive()])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let step = |at: usize| {
            let [param, g, m, v] = [0, 1, 2, 3].map(|input| inputs[input].values[at]);
            let (m, m_size) = total(&[self.beta1 * m, (1.0 - self.beta1) * g]);
            let v = self.beta2 * v + (1.0 - self.beta2) * g * g;
            let rate = self.step_size / (v.sqrt() * self.root_correction + self.eps);
            let kept = self.decay * param;
            // Whether such a square overflows depends on the dtype that it is computed in.
            let param = match v.is_finite() && g * g > f64::from(f32::MAX) {
                true => Any,
                false => Near(kept - rate * m, kept.abs() + rate * m_size),
            };
            [param, Near(m, m_size), Near(v, v)]
        };
        let steps: Vec<[Want; 3]> = (0..inputs[0].values.len()).map(step).collect();
        (0..3).map(|output| steps.iter().map(|step| step[output]).collect()).collect()
    }
}
