//! The p-norms.

use burn_aten_ops::{
    operators::{
        extrema::Side,
        norm::{Norm, NormBackward},
    },
    shape::check::widens,
};

use super::{
    extrema::{shares, winner},
    prelude::*,
};

const ORDERS: [f64; 9] = [2.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, 0.0, 3.0, 0.5, -1.0, -2.5];

/// Each order, with the parts of a real and of a complex tensor.
fn forms(problem: &Problem) -> impl Iterator<Item = (f64, Vec<Recipe>)> {
    ORDERS.into_iter().flat_map(|p| [1, 2].map(|parts| (p, vec![problem.x(); parts])))
}

impl Sampled for Norm {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let dtype = Some(problem.other_dtype(rng))
            .filter(|&dtype| widens(problem.dtype, dtype))
            .unwrap_or(problem.dtype);
        forms(problem).map(|(p, parts)| (Self { dims: problem.dims, p, dtype }, parts)).collect()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        vec![Lanes::new(&inputs[0].shape, self.dims).reduce(&magnitudes(inputs), |sizes| {
            let norm = norm(self.p, sizes);
            // `hypot` lets an infinite part hide a NaN one, and a sum of squares does not.
            let open = inputs.len() == 2 && !norm.is_nan() && sizes.contains(&f64::INFINITY);
            if open { Any } else { Near(norm, if self.p == 0.0 { 0.0 } else { 3.0 * norm }) }
        })]
    }
}

impl Sampled for NormBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let sample = |(p, parts)| {
            (
                Self { dims: problem.dims, p },
                [vec![problem.other(&problem.reduced(), rng)], parts].concat(),
            )
        };
        forms(problem).map(sample).collect()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (grad, parts) = (&inputs[0].values, &inputs[1..]);
        let (lanes, sizes) = (Lanes::new(&parts[0].shape, self.dims), magnitudes(parts));
        let gradient = |part: &Tensor| {
            lanes.map(|lane| {
                let (part, sizes) = (lanes.get(&part.values, lane), lanes.get(&sizes, lane));
                norm_backward(self.p, grad[lane], &part, &sizes, parts.len() == 2)
            })
        };
        parts.iter().map(gradient).collect()
    }
}

fn magnitudes(parts: &[Tensor]) -> Vec<f64> {
    let size = |(i, re): (usize, &f64)| parts.get(1).map_or(re.abs(), |im| re.hypot(im.values[i]));
    parts[0].values.iter().enumerate().map(size).collect()
}

pub(super) fn norm(p: f64, sizes: &[f64]) -> f64 {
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
fn norm_backward(p: f64, g: f64, part: &[f64], sizes: &[f64], complex: bool) -> Vec<Want> {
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
