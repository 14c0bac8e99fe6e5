//! `logsumexp`.

use burn_aten_ops::operators::{
    logsumexp::{LogSumExp, LogSumExpBackward},
    softmax::SoftmaxForm,
};

use super::{prelude::*, softmax::probabilities};

impl Sampled for LogSumExp {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, _: &mut Rng) -> Samples<Self> {
        vec![(Self { dims: problem.dims }, vec![problem.x()])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        vec![Lanes::new(&inputs[0].shape, self.dims).reduce(&inputs[0].values, logsumexp)]
    }
}

impl Sampled for LogSumExpBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let grad = problem.other(&problem.reduced(), rng);
        vec![(Self { dims: problem.dims }, vec![grad, problem.x()])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (grad, x) = (&inputs[0].values, &inputs[1].values);
        let lanes = Lanes::new(&inputs[1].shape, self.dims);
        vec![lanes.map(|lane| {
            let x = lanes.get(x, lane);
            if x.contains(&f64::INFINITY) {
                // This is `e^(x - inf)`, unless a NaN is there too.
                let is_open = x.iter().any(|x| x.is_nan());
                let want =
                    |x: f64| if is_open { Any } else { Near((x - f64::INFINITY).exp(), 0.0) };
                return x.into_iter().map(want).collect();
            }
            let shares = probabilities(SoftmaxForm::Plain, &x);
            shares.into_iter().map(|(p, size)| Near(p, size).times(grad[lane])).collect()
        })]
    }
}

fn logsumexp(x: &[f64]) -> Want {
    let top = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    // Subtracting an infinite maximum from itself would make a NaN.
    let shift = if top.is_finite() { top } else { 0.0 };
    let log = total(&x.iter().map(|x| (x - shift).exp()).collect::<Vec<_>>()).0.ln();
    Near(shift + log, shift.abs() + log + 0.2)
}
