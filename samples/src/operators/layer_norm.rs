//! `layer_norm`.

use burn_aten_ops::operators::layer_norm::{LayerNorm, LayerNormBackward};

use super::{
    prelude::*,
    rms_norm::{EPS, normalized, weighted},
};

impl Sampled for LayerNorm {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let (dims, sizes) = problem.trailing();
        let sample = |(has_weight, has_bias)| {
            let parameters = [has_weight, has_bias]
                .into_iter()
                .filter(|&has| has)
                .map(|_| problem.other(sizes, rng));
            (
                Self { dims, eps: EPS, has_weight, has_bias },
                [problem.x()].into_iter().chain(parameters).collect(),
            )
        };
        [(false, false), (true, false), (false, true), (true, true)].map(sample).into()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let lanes = Lanes::new(&inputs[0].shape, self.dims);
        let [weight, bias] = self.parameters().map(|at| at.map(|at| &inputs[at]));
        let at = |parameter: Option<&Tensor>, i: usize, absent| {
            parameter.map_or(absent, |x| x.values[i])
        };
        vec![lanes.map(|lane| {
            let (unit, sizes, _) = standardized(&lanes.get(&inputs[0].values, lane), self.eps);
            let y = |i: usize| {
                let (weight, bias) = (at(weight, i, 1.0), at(bias, i, 0.0));
                Near(unit[i] * weight + bias, sizes[i] * weight.abs() + bias.abs())
            };
            (0..unit.len()).map(y).collect()
        })]
    }
}

impl Sampled for LayerNormBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let ((dims, sizes), bias) = (problem.trailing(), Some(problem.other_dtype(rng)));
        let inputs = [problem.other(&problem.shape, rng), problem.x(), problem.other(sizes, rng)];
        let sample = |(count, weight_grad, bias_grad)| {
            (Self { dims, eps: EPS, weight_grad, bias_grad }, inputs[..count].to_vec())
        };
        [(2, false, None), (3, false, bias), (3, true, bias)].map(sample).into()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (shape, grad, x) = (&inputs[0].shape, &inputs[0].values, &inputs[1].values);
        let lanes = Lanes::new(shape, self.dims);
        let mut dweight = vec![(0.0, 0.0); lanes.steps.len()];
        let dx = lanes.map(|lane| {
            let (g, (unit, sizes, deviation)) =
                (lanes.get(grad, lane), standardized(&lanes.get(x, lane), self.eps));
            for (i, (sum, size)) in dweight.iter_mut().enumerate() {
                (*sum, *size) = (*sum + g[i] * unit[i], *size + g[i].abs() * sizes[i]);
            }
            input_gradient(&weighted(g, inputs.get(2)), &unit, &sizes, deviation)
        });
        let dweight = self
            .weight_grad
            .then(|| dweight.into_iter().map(|(sum, size)| Near(sum, size)).collect());
        let dbias = self
            .bias_grad
            .map(|_| Lanes::new(shape, self.dims.complement(shape.len())).reduce(grad, summed));
        [dx].into_iter().chain(dweight).chain(dbias).collect()
    }
}

/// The gradient of a lane, from the gradient `g` of what [`standardized`] makes of it.
pub(super) fn input_gradient(g: &[f64], unit: &[f64], sizes: &[f64], deviation: f64) -> Vec<Want> {
    let ((sum, sum_size), n) = (total(g), unit.len() as f64);
    let (dot, dot_size) = (total(&product(g, unit)).0, total(&product(g, sizes)).1);
    let dx = |i: usize| {
        Near(g[i] - (sum + unit[i] * dot) / n, g[i].abs() + (sum_size + sizes[i] * dot_size) / n)
    };
    (0..g.len()).map(|i| dx(i).times(1.0 / deviation)).collect()
}

/// The lane less its mean and over its standard deviation, the size of the terms behind each
/// element of that, and the deviation. A large mean excuses no error.
pub(super) fn standardized(x: &[f64], eps: f64) -> (Vec<f64>, Vec<f64>, f64) {
    // The second round takes out what rounding left of the mean.
    let centered = |x: &[f64]| {
        let mean = total(x).0 / x.len() as f64;
        x.iter().map(|x| x - mean).collect::<Vec<_>>()
    };
    let (unit, deviation) = normalized(&centered(&centered(x)), eps);
    let typical = total(&unit).1 / unit.len() as f64;
    let sizes = unit.iter().map(|y| y.abs() + unit[0].abs() + typical).collect();
    (unit, sizes, deviation)
}
