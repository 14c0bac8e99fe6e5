//! The mathematics of one element or one lane, with PyTorch's rules for ties, zeros and NaN.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use burn_aten_ops::plan::{Activation, Side, SoftmaxForm};

use crate::reference::Want::{self, Any, Near};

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

pub fn activation(f: Activation, x: f64) -> Want {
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

pub fn slope(f: Activation, x: f64) -> Want {
    let (s, ds) = factor(f, x);
    match f {
        Activation::Sigmoid => Near(ds, 0.25),
        _ if x.is_infinite() => Any,
        _ => Near(s + x * ds, 1.0),
    }
}

/// The compensated sum of the terms, and the sum of their sizes.
pub fn total(terms: &[f64]) -> (f64, f64) {
    let (mut sum, mut lost) = (0.0f64, 0.0);
    for &term in terms {
        let (large, small) = if sum.abs() >= term.abs() { (sum, term) } else { (term, sum) };
        sum = large + small;
        lost += large - sum + small;
    }
    (if sum.is_finite() { sum + lost } else { sum }, terms.iter().map(|term| term.abs()).sum())
}

pub fn summed(terms: &[f64]) -> Want {
    let (sum, size) = total(terms);
    Near(sum, size)
}

pub fn product(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

pub fn softmax(form: SoftmaxForm, x: &[f64]) -> Vec<Want> {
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

pub fn softmax_backward(form: SoftmaxForm, g: &[f64], y: &[f64]) -> Vec<Want> {
    let log = form == SoftmaxForm::Log;
    let (sum, size) = if log { total(g) } else { total(&product(g, y)) };
    let dx = |(&g, &y): (&f64, &f64)| match log {
        true => Near(g - y.exp() * sum, g.abs() + y.exp() * size),
        false => Near(g - sum, g.abs() + size).times(y),
    };
    g.iter().zip(y).map(dx).collect()
}

/// The lane over its root mean square, and that root.
pub fn normalized(x: &[f64], eps: f64) -> (Vec<f64>, f64) {
    let sizes: Vec<f64> = x.iter().map(|x| x.abs()).collect();
    let rms = (norm(2.0, &sizes) / (x.len() as f64).sqrt()).hypot(eps.sqrt());
    (x.iter().map(|x| x / rms).collect(), rms)
}

pub fn weighted(x: Vec<f64>, weight: &[Vec<f64>]) -> Vec<f64> {
    weight.iter().fold(x, |x, weight| product(&x, weight))
}

/// The first NaN, or else the first extremum.
pub fn winner(side: Side, x: &[f64]) -> usize {
    let beats = |a: f64, b: f64| if side == Side::Max { a > b } else { a < b };
    let best = || (0..x.len()).fold(0, |best, i| if beats(x[i], x[best]) { i } else { best });
    x.iter().position(|x| x.is_nan()).unwrap_or_else(best)
}

/// An even share of `g` for each tie. With no tie, `0 / 0` makes the whole lane NaN.
pub fn shares(ties: impl Iterator<Item = bool> + Clone, g: f64) -> Vec<Want> {
    let count = ties.clone().filter(|&tie| tie).count() as f64;
    ties.map(|tie| f64::from(u8::from(tie)) / count * g).map(|dx| Near(dx, dx.abs())).collect()
}

pub fn magnitudes(parts: &[Vec<f64>]) -> Vec<f64> {
    let size = |i: usize| parts.get(1).map_or(parts[0][i].abs(), |im| parts[0][i].hypot(im[i]));
    (0..parts[0].len()).map(size).collect()
}

pub fn norm(p: f64, sizes: &[f64]) -> f64 {
    if p == 0.0 {
        return sizes.iter().filter(|&&size| size != 0.0).count() as f64;
    }
    if sizes.is_empty() {
        return if p < 0.0 { f64::INFINITY } else { 0.0 };
    }
    let unit = sizes[winner(if p < 0.0 { Side::Min } else { Side::Max }, sizes)];
    if p.is_infinite() || unit == 0.0 || !unit.is_finite() {
        return unit;
    }
    let powers: Vec<f64> = sizes.iter().map(|size| (size / unit).powf(p)).collect();
    unit * total(&powers).0.powf(1.0 / p)
}

/// The gradient for one part, real or imaginary, of a lane whose elements have these `sizes`.
pub fn norm_backward(p: f64, g: f64, part: &[f64], sizes: &[f64], complex: bool) -> Vec<Want> {
    let norm = norm(p, sizes);
    let infinite = sizes.contains(&f64::INFINITY);
    let rounds_to_a_tie = |&size: &f64| size != norm && (size - norm).abs() < 1e-6 * norm;
    let by_size = match p {
        0.0 => return vec![Near(0.0, 0.0); part.len()],
        _ if complex && (infinite || norm.is_nan()) => return vec![Any; part.len()],
        1.0 => vec![Near(g, g.abs()); part.len()],
        _ if p.is_infinite() && !(complex && sizes.iter().any(rounds_to_a_tie)) => {
            shares(sizes.iter().map(|&size| size == norm || size.is_nan()), g)
        }
        _ if p.is_infinite() || infinite => return vec![Any; part.len()],
        _ if norm.is_nan() => return vec![Near(f64::NAN, 0.0); part.len()],
        _ => {
            let rate =
                |size: f64| if size.min(norm) == 0.0 { 0.0 } else { (size / norm).powf(p - 1.0) };
            let slack = 3.0 * (1.0 + (p - 1.0).abs());
            sizes.iter().map(|&size| Near(g, g.abs() * slack).times(rate(size))).collect()
        }
    };
    // PyTorch's sign of a real NaN is 0.
    let sign = |x: f64, size: f64| match (size > 0.0, complex) {
        (false, _) => 0.0,
        (true, false) => x.signum(),
        (true, true) => x / size,
    };
    (0..part.len()).map(|i| by_size[i].times(sign(part[i], sizes[i]))).collect()
}
