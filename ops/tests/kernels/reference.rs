//! What each call must give, computed on `f64` scalars.

use burn_aten_ops::plan::{Activation, Call, DimSet, Layout, Side};

use crate::{
    formulas::*,
    host::{Host, positions},
};

/// What one element of a result must be.
#[derive(Clone, Copy, Debug)]
pub enum Want {
    /// This value, and for a zero this sign.
    Exact(f64),
    /// The first number, within a rounding error of the second: the size of the terms behind it.
    Near(f64, f64),
    /// The operator leaves it open.
    Any,
}

use Want::{Any, Exact, Near};

impl Want {
    pub fn value(self) -> f64 {
        match self {
            Exact(value) | Near(value, _) => value,
            Any => f64::NAN,
        }
    }

    pub fn times(self, factor: f64) -> Self {
        match self {
            Near(value, scale) => Near(value * factor, scale * factor.abs()),
            _ => Any,
        }
    }
}

/// Each output, in row-major order.
pub fn run(call: &Call, inputs: &[Host]) -> Vec<Vec<Want>> {
    let values: Vec<Vec<f64>> = inputs.iter().map(Host::values).collect();
    let shape = |operand: usize| &inputs[operand].layout.shape[..];
    let each = |f: &dyn Fn(usize) -> Want| (0..values[0].len()).map(f).collect::<Vec<_>>();
    match (call, &values[..]) {
        (&Call::Activate(f), [x]) => vec![each(&|i| activation(f, x[i]))],
        (&Call::ActivateBackward(f), [g, x]) => vec![each(&|i| slope(f, x[i]).times(g[i]))],
        (&Call::Gate(f), [gate, up]) => vec![each(&|i| activation(f, gate[i]).times(up[i]))],
        (&Call::GateBackward(f), [g, gate, up]) => vec![
            each(&|i| slope(f, gate[i]).times(g[i] * up[i])),
            each(&|i| activation(f, gate[i]).times(g[i])),
        ],
        (&Call::Glu { dim, .. }, [x]) => {
            let gated = |(a, b): (usize, usize)| activation(Activation::Sigmoid, x[b]).times(x[a]);
            vec![halves(shape(0), dim).map(gated).collect()]
        }
        (&Call::GluBackward { dim }, [g, x]) => {
            let mut dx = vec![Any; x.len()];
            for ((a, b), &g) in halves(shape(1), dim).zip(g) {
                dx[a] = activation(Activation::Sigmoid, x[b]).times(g);
                dx[b] = slope(Activation::Sigmoid, x[b]).times(g * x[a]);
            }
            vec![dx]
        }
        (&Call::Softmax { dim, form, .. }, [x]) => {
            let lanes = Lanes::new(shape(0), DimSet::one(dim));
            vec![lanes.map(|lane| softmax(form, &lanes.get(x, lane)))]
        }
        (&Call::SoftmaxBackward { dim, form, .. }, [g, y]) => {
            let lanes = Lanes::new(shape(0), DimSet::one(dim));
            vec![lanes.map(|lane| softmax_backward(form, &lanes.get(g, lane), &lanes.get(y, lane)))]
        }
        (&Call::RmsNorm { dims, eps }, [x, weight @ ..]) => {
            let lanes = Lanes::new(shape(0), dims);
            vec![lanes.map(|lane| {
                let (unit, _) = normalized(&lanes.get(x, lane), eps);
                weighted(unit, weight).into_iter().map(|y| Near(y, y.abs())).collect()
            })]
        }
        (&Call::RmsNormBackward { dims, eps, weight_grad }, [g, x, weight @ ..]) => {
            let lanes = Lanes::new(shape(0), dims);
            let mut terms = vec![Vec::new(); lanes.steps.len()];
            let dx = lanes.map(|lane| {
                let (g, (unit, rms)) = (lanes.get(g, lane), normalized(&lanes.get(x, lane), eps));
                terms.iter_mut().zip(product(&g, &unit)).for_each(|(terms, term)| terms.push(term));
                let g = weighted(g, weight);
                let ((dot, size), n) = (total(&product(&g, &unit)), g.len() as f64);
                let dx = |(g, u): (&f64, &f64)| Near(g - u * dot / n, g.abs() + u.abs() * size / n);
                g.iter().zip(&unit).map(|pair| dx(pair).times(1.0 / rms)).collect()
            });
            let dweight = weight_grad.then(|| terms.iter().map(|terms| summed(terms)).collect());
            [dx].into_iter().chain(dweight).collect()
        }
        (&Call::Extrema { dims, side, .. }, [x]) => {
            let lanes = Lanes::new(shape(0), dims);
            let sides = side.map_or(vec![Side::Min, Side::Max], |side| vec![side]);
            let best = |side| lanes.reduce(x, |x| Near(x[winner(side, x)], 0.0));
            sides.into_iter().map(best).collect()
        }
        (&Call::ExtremaBackward { dims, nans_tie }, [g, x, best]) => {
            let lanes = Lanes::new(shape(1), dims);
            vec![lanes.map(|lane| {
                let ties = |&x: &f64| x == best[lane] || nans_tie && x.is_nan();
                shares(lanes.get(x, lane).iter().map(ties), g[lane])
            })]
        }
        (&Call::ArgExtremum { dims, side, .. }, [x]) => {
            let lanes = Lanes::new(shape(0), dims);
            vec![
                lanes.reduce(x, |x| Exact(x[winner(side, x)])),
                lanes.reduce(x, |x| Exact(winner(side, x) as f64)),
            ]
        }
        (&Call::Scatter { dim, len }, [g, indices]) => {
            let mut shape = shape(0).to_vec();
            shape[dim] = len;
            let routed = |lane: usize| {
                let at =
                    |i: usize| Near(if i as f64 == indices[lane] { g[lane] } else { 0.0 }, 0.0);
                (0..len).map(at).collect()
            };
            vec![Lanes::new(&shape, DimSet::one(dim)).map(routed)]
        }
        (&Call::Norm { dims, p, .. }, parts) => {
            vec![Lanes::new(shape(0), dims).reduce(&magnitudes(parts), |sizes| {
                let norm = norm(p, sizes);
                // `hypot` lets an infinite part hide a NaN one, and a sum of squares does not.
                let open = parts.len() == 2 && !norm.is_nan() && sizes.contains(&f64::INFINITY);
                if open { Any } else { Near(norm, if p == 0.0 { 0.0 } else { 3.0 * norm }) }
            })]
        }
        (&Call::NormBackward { dims, p }, [g, parts @ ..]) => {
            let (lanes, sizes) = (Lanes::new(shape(1), dims), magnitudes(parts));
            let gradient = |part: &Vec<f64>| {
                lanes.map(|lane| {
                    let (part, sizes) = (lanes.get(part, lane), lanes.get(&sizes, lane));
                    norm_backward(p, g[lane], &part, &sizes, parts.len() == 2)
                })
            };
            parts.iter().map(gradient).collect()
        }
        (&Call::Sum { dims }, [x]) => vec![Lanes::new(shape(0), dims).reduce(x, summed)],
        (Call::Pad { shape: whole, spans }, [g]) => {
            let mut window = Layout::contiguous(whole);
            let mut dx = vec![Exact(0.0); window.len()];
            for (dim, span) in spans.iter().enumerate() {
                window.offset += span.start * window.strides[dim] as usize;
                window.strides[dim] *= span.step as isize;
                window.shape[dim] = span.len;
            }
            positions(&window).into_iter().zip(g).for_each(|(at, &g)| dx[at] = Exact(g));
            vec![dx]
        }
        (Call::Copy, [x]) => vec![each(&|i| Exact(x[i]))],
        _ => panic!("{call:?} does not take {} operands", inputs.len()),
    }
}

/// A row-major tensor as lanes: where each one starts, and how far along its elements lie.
struct Lanes {
    starts: Vec<usize>,
    steps: Vec<usize>,
}

impl Lanes {
    fn new(shape: &[usize], dims: DimSet) -> Self {
        let over = |dropped: DimSet| {
            positions(&Layout { shape: dropped.collapse(shape), ..Layout::contiguous(shape) })
        };
        Self { starts: over(dims), steps: over(dims.complement(shape.len())) }
    }

    fn get(&self, x: &[f64], lane: usize) -> Vec<f64> {
        self.steps.iter().map(|step| x[self.starts[lane] + step]).collect()
    }

    fn reduce(&self, x: &[f64], f: impl Fn(&[f64]) -> Want) -> Vec<Want> {
        (0..self.starts.len()).map(|lane| f(&self.get(x, lane))).collect()
    }

    fn map(&self, mut f: impl FnMut(usize) -> Vec<Want>) -> Vec<Want> {
        let mut result = vec![Any; self.starts.len() * self.steps.len()];
        for (lane, start) in self.starts.iter().enumerate() {
            self.steps.iter().zip(f(lane)).for_each(|(step, want)| result[start + step] = want);
        }
        result
    }
}

/// The positions of `glu`'s two operands, for each element of its result.
fn halves(shape: &[usize], dim: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut first = Layout::contiguous(shape);
    first.shape[dim] /= 2;
    let gap = first.shape[dim] * first.strides[dim] as usize;
    positions(&first).into_iter().map(move |at| (at, at + gap))
}
