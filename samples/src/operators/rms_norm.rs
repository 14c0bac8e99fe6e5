//! `rms_norm`.

use burn_aten_ops::operators::rms_norm::{RmsNorm, RmsNormBackward};

use super::{norm::norm, prelude::*};

pub(super) const EPS: f64 = 1e-5;

impl Sampled for RmsNorm {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let (dims, sizes) = problem.trailing();
        let (norm, weight) = (Self { dims, eps: EPS }, problem.other(sizes, rng));
        vec![(norm, vec![problem.x()]), (norm, vec![problem.x(), weight])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let lanes = Lanes::new(&inputs[0].shape, self.dims);
        vec![lanes.map(|lane| {
            let (unit, _) = normalized(&lanes.get(&inputs[0].values, lane), self.eps);
            weighted(unit, inputs.get(1)).into_iter().map(|y| Near(y, y.abs())).collect()
        })]
    }
}

impl Sampled for RmsNormBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let (dims, sizes) = problem.trailing();
        let inputs = [problem.other(&problem.shape, rng), problem.x(), problem.other(sizes, rng)];
        let sample =
            |(count, weight_grad)| (Self { dims, eps: EPS, weight_grad }, inputs[..count].to_vec());
        [(2, false), (3, false), (3, true)].map(sample).into()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (lanes, grad, x) =
            (Lanes::new(&inputs[0].shape, self.dims), &inputs[0].values, &inputs[1].values);
        let mut terms = vec![Vec::new(); lanes.steps.len()];
        let dx = lanes.map(|lane| {
            let (g, (unit, rms)) =
                (lanes.get(grad, lane), normalized(&lanes.get(x, lane), self.eps));
            terms.iter_mut().zip(product(&g, &unit)).for_each(|(terms, term)| terms.push(term));
            let g = weighted(g, inputs.get(2));
            let ((dot, size), n) = (total(&product(&g, &unit)), g.len() as f64);
            let dx = |(g, u): (&f64, &f64)| Near(g - u * dot / n, g.abs() + u.abs() * size / n);
            g.iter().zip(&unit).map(|pair| dx(pair).times(1.0 / rms)).collect()
        });
        let dweight = self.weight_grad.then(|| terms.iter().map(|terms| summed(terms)).collect());
        [dx].into_iter().chain(dweight).collect()
    }
}

/// The lane over its root mean square, and that root.
pub(super) fn normalized(x: &[f64], eps: f64) -> (Vec<f64>, f64) {
    let sizes: Vec<f64> = x.iter().map(|x| x.abs()).collect();
    let rms = (norm(2.0, &sizes) / (x.len() as f64).sqrt()).hypot(eps.sqrt());
    (x.iter().map(|x| x / rms).collect(), rms)
}

pub(super) fn weighted(x: Vec<f64>, weight: Option<&Tensor>) -> Vec<f64> {
    weight.map_or(x.clone(), |weight| product(&x, &weight.values))
}
