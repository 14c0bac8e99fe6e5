//! The softmaxes.

use burn_aten_ops::operators::softmax::{Softmax, SoftmaxBackward, SoftmaxForm};

use super::prelude::*;

const FORMS: [SoftmaxForm; 3] = [SoftmaxForm::Plain, SoftmaxForm::Safe, SoftmaxForm::Log];

impl Sampled for Softmax {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let (dim, dtype) = (problem.dim(), problem.other_dtype(rng));
        FORMS.map(|form| (Self { dim, form, dtype }, vec![problem.x()])).into()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let lanes = Lanes::new(&inputs[0].shape, DimSet::one(self.dim));
        vec![lanes.map(|lane| softmax(self.form, &lanes.get(&inputs[0].values, lane)))]
    }
}

impl Sampled for SoftmaxBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let (dim, dtype) = (problem.dim(), problem.other_dtype(rng));
        let sample = |form| {
            let y = problem.result_of(Softmax { dim, form, dtype }, &problem.shape);
            (Self { dim, form, dtype }, vec![problem.other(&problem.shape, rng), y])
        };
        FORMS.map(sample).into()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (lanes, grad, y) = (
            Lanes::new(&inputs[0].shape, DimSet::one(self.dim)),
            &inputs[0].values,
            &inputs[1].values,
        );
        vec![
            lanes.map(|lane| {
                softmax_backward(self.form, &lanes.get(grad, lane), &lanes.get(y, lane))
            }),
        ]
    }
}

pub(super) fn softmax(form: SoftmaxForm, x: &[f64]) -> Vec<Want> {
    if form == SoftmaxForm::Safe && x.iter().all(|&x| x == f64::NEG_INFINITY) {
        return vec![Near(0.0, 0.0); x.len()];
    }
    let top = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let (sum, _) = total(&x.iter().map(|x| (x - top).exp()).collect::<Vec<_>>());
    let log = sum.ln();
    let y = |gap: f64| match form {
        SoftmaxForm::Log => Near(gap - log, log - gap + 0.2),
        _ => Near(gap.exp() / sum, gap.exp() / sum * (1.0 - gap.max(-800.0) / 16.0)),
    };
    x.iter().map(|x| y(x - top)).collect()
}

/// Each probability with the size of its terms, for a result that multiplies it. That size allows
/// for an exponential that underflowed before the product.
pub(super) fn probabilities(form: SoftmaxForm, x: &[f64]) -> Vec<(f64, f64)> {
    softmax(form, x).into_iter().map(Want::parts).map(|(p, size)| (p, size + 1e-30)).collect()
}

fn softmax_backward(form: SoftmaxForm, g: &[f64], y: &[f64]) -> Vec<Want> {
    let log = form == SoftmaxForm::Log;
    let (sum, size) = if log { total(g) } else { total(&product(g, y)) };
    let dx = |(&g, &y): (&f64, &f64)| match log {
        true => Near(g - y.exp() * sum, g.abs() + y.exp() * size),
        false => Near(g - sum, g.abs() + size).times(y),
    };
    g.iter().zip(y).map(dx).collect()
}
