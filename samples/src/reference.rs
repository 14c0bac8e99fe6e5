//! What a call must give, computed on `f64` scalars.

use burn_aten_ops::{
    DType,
    shape::{DimSet, Layout},
};

use crate::host::{positions, rounded};
pub use crate::operators::reference as run;

/// What one element of a result must be.
#[derive(Clone, Copy, Debug)]
pub enum Want {
    /// This value, and for a zero this sign.
    Exact(f64),
    /// A value, and the size of the terms behind it. The error allowed is in proportion to that
    /// size, so a sum that cancels is not held to its own tiny result.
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

    /// The value, and the size of the terms behind it.
    pub(crate) fn parts(self) -> (f64, f64) {
        match self {
            Near(value, scale) => (value, scale),
            _ => (self.value(), 0.0),
        }
    }

    pub(crate) fn times(self, factor: f64) -> Self {
        match self {
            Near(value, scale) => Near(value * factor, scale * factor.abs()),
            _ => Any,
        }
    }

    /// Whether `got`, an element of `dtype`, is right. A half gets the error of `f32` and one
    /// rounding, no more, and `leeway` multiplies that error. Subnormals may be flushed.
    pub fn accepts(self, dtype: DType, got: f64, leeway: f64) -> bool {
        let (relative, floor) = if dtype == DType::F64 { (1e-12, 1e-300) } else { (1e-5, 1e-36) };
        match self {
            Any => true,
            _ if self.value().is_nan() => got.is_nan(),
            Exact(value) => value.to_bits() == got.to_bits(),
            Near(value, _) if value.is_infinite() || !dtype.is_float() => value == got,
            Near(value, scale) => {
                let slack = floor + leeway * relative * scale;
                (rounded(dtype, value - slack)..=rounded(dtype, value + slack)).contains(&got)
            }
        }
    }
}

/// A row-major tensor as lanes: where each one starts, and how far along its elements lie.
pub(crate) struct Lanes {
    starts: Vec<usize>,
    pub steps: Vec<usize>,
}

impl Lanes {
    pub fn new(shape: &[usize], dims: DimSet) -> Self {
        let over = |dropped: DimSet| {
            positions(&Layout { shape: dropped.collapse(shape), ..Layout::contiguous(shape) })
        };
        Self { starts: over(dims), steps: over(dims.complement(shape.len())) }
    }

    pub fn get(&self, x: &[f64], lane: usize) -> Vec<f64> {
        self.steps.iter().map(|step| x[self.starts[lane] + step]).collect()
    }

    pub fn reduce(&self, x: &[f64], f: impl Fn(&[f64]) -> Want) -> Vec<Want> {
        (0..self.starts.len()).map(|lane| f(&self.get(x, lane))).collect()
    }

    pub fn map(&self, mut f: impl FnMut(usize) -> Vec<Want>) -> Vec<Want> {
        let mut result = vec![Any; self.starts.len() * self.steps.len()];
        for (lane, start) in self.starts.iter().enumerate() {
            self.steps.iter().zip(f(lane)).for_each(|(step, want)| result[start + step] = want);
        }
        result
    }
}

/// The compensated sum of the terms, and the sum of their sizes.
pub(crate) fn total(terms: &[f64]) -> (f64, f64) {
    let (mut sum, mut lost) = (0.0f64, 0.0);
    for &term in terms {
        let (large, small) = if sum.abs() >= term.abs() { (sum, term) } else { (term, sum) };
        sum = large + small;
        lost += large - sum + small;
    }
    (if sum.is_finite() { sum + lost } else { sum }, terms.iter().map(|term| term.abs()).sum())
}

/// What the sum of the terms must be.
pub(crate) fn summed(terms: &[f64]) -> Want {
    let (sum, size) = total(terms);
    Near(sum, size)
}

pub(crate) fn product(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

/// The sum of the products, and the sum of their sizes.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> (f64, f64) {
    let terms = a.iter().zip(b).map(|(a, b)| a * b);
    terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()))
}
