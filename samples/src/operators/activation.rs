//! `gelu`, `silu` and the sigmoid.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use burn_aten_ops::operators::activation::{Activate, ActivateBackward, Activation};

use super::prelude::*;

pub(super) const ALL: [Activation; 4] =
    [Activation::Sigmoid, Activation::Silu, Activation::Gelu, Activation::GeluTanh];

impl Sampled for Activate {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, _: &mut Rng) -> Samples<Self> {
        ALL.map(|f| (Self(f), vec![problem.x()])).into()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        vec![inputs[0].values.iter().map(|&x| activation(self.0, x)).collect()]
    }
}

impl Sampled for ActivateBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        ALL.map(|f| (Self(f), vec![problem.other(&problem.shape, rng), problem.x()])).into()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (grad, x) = (&inputs[0].values, &inputs[1].values);
        vec![x.iter().zip(grad).map(|(&x, &grad)| slope(self.0, x).times(grad)).collect()]
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// Every activation but the sigmoid is `x s(x)`. This is `s` and its derivative.
fn factor(f: Activation, x: f64) -> (f64, f64) {
    match f {
        Activation::Sigmoid | Activation::Silu => (sigmoid(x), sigmoid(x) * sigmoid(-x)),
        Activation::Gelu => {
            (libm::erfc(-x * FRAC_1_SQRT_2) / 2.0, (-x * x / 2.0).exp() / (2.0 * PI).sqrt())
        }
        Activation::GeluTanh => {
            // (1 + tanh u) / 2 = sigmoid(2u), and beyond ±100 it is constant.
            let (x, k) = (x.clamp(-100.0, 100.0), 2.0 * (2.0 / PI).sqrt());
            let (s, ds) = factor(Activation::Sigmoid, k * (x + 0.044715 * x.powi(3)));
            (s, ds * k * (1.0 + 3.0 * 0.044715 * x * x))
        }
    }
}

pub(super) fn activation(f: Activation, x: f64) -> Want {
    let (s, _) = factor(f, x);
    // The error of `exp` grows with its argument, and past -80 it may underflow.
    let scale = s * (1.0 - x.clamp(-800.0, 0.0) / 16.0) + if x < -80.0 { 1e-30 } else { 0.0 };
    match f {
        Activation::Sigmoid => Near(s, scale),
        _ if x == f64::NEG_INFINITY => Any,
        Activation::Silu => Near(x * s, scale * x.abs().min(1e3) + (x * s).abs()),
        _ => Near(x * s, (x * s).abs() + x.abs().min(0.1)),
    }
}

pub(super) fn slope(f: Activation, x: f64) -> Want {
    let (s, ds) = factor(f, x);
    match f {
        Activation::Sigmoid => Near(ds, 0.25),
        _ if x.is_infinite() => Any,
        _ => Near(s + x * ds, 1.0),
    }
}
