//! Images in another size.
//!
//! Each spatial dim is resampled by itself: a position of the result is a weighted sum of one, two or
//! four positions of the input, its *taps*. Burn's own operator has other rules for a scale factor,
//! and no gradient on most devices.

use burn::tensor::TensorData;

use super::{indexing::select, prelude::*};
use crate::memory;

rows! { ATEN;
    "upsample_nearest1d.vec" (
        input: Raw, output_size: Option<Vec<i64>>, scale_factors: Option<Vec<f64>>
    ) => resize(input, 1, Mode::Nearest, output_size, false, scale_factors);
    "upsample_nearest2d.vec" (
        input: Raw, output_size: Option<Vec<i64>>, scale_factors: Option<Vec<f64>>
    ) => resize(input, 2, Mode::Nearest, output_size, false, scale_factors);
    "upsample_linear1d.vec" (
        input: Raw, output_size: Option<Vec<i64>>, align_corners: bool,
        scale_factors: Option<Vec<f64>>
    ) => resize(input, 1, Mode::Linear, output_size, align_corners, scale_factors);
    "upsample_bilinear2d.vec" (
        input: Raw, output_size: Option<Vec<i64>>, align_corners: bool,
        scale_factors: Option<Vec<f64>>
    ) => resize(input, 2, Mode::Linear, output_size, align_corners, scale_factors);
    "upsample_bicubic2d.vec" (
        input: Raw, output_size: Option<Vec<i64>>, align_corners: bool,
        scale_factors: Option<Vec<f64>>
    ) => resize(input, 2, Mode::Cubic, output_size, align_corners, scale_factors);
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Nearest,
    Linear,
    Cubic,
}

/// How one dim is resampled.
struct Axis {
    mode: Mode,
    from: usize,
    to: usize,
    align_corners: bool,
    /// The caller's scale factor, which PyTorch uses as it is, although the size was rounded down.
    factor: Option<f64>,
}

fn resize(
    x: Raw,
    dims: usize,
    mode: Mode,
    size: Option<Vec<i64>>,
    align_corners: bool,
    factors: Option<Vec<f64>>,
) -> Checked<Raw> {
    let shape = x.shape();
    if mode != Mode::Nearest {
        check::float("input", x.dtype())?;
    }
    if shape.len() != dims + 2 || shape[1..].contains(&0) {
        let expected = format!("of rank {}, and empty in its batch at most", dims + 2);
        return Err(check::wrong_shape("input", expected, &x.spec()));
    }
    let scaled = |(&size, factor): (&usize, &f64)| (size as f64 * factor) as i64;
    let size = match (size, &factors) {
        (Some(size), None) if size.len() == dims => size,
        (None, Some(factors)) if factors.len() == dims => {
            shape[2..].iter().zip(factors).map(scaled).collect()
        }
        _ => {
            let expected = format!("{dims} numbers, and the other None");
            return Err(ErrorKind::invalid("output_size or scale_factors", expected, "not"));
        }
    };
    if size.iter().any(|&size| size < 1) {
        return Err(ErrorKind::invalid("the output's size", "1 or more", format!("{size:?}")));
    }
    // PyTorch's kernel for small images ignores a factor that keeps a size or doubles it.
    let is_small =
        mode == Mode::Nearest && matches!(size[..], [a, b] if a.saturating_add(b) <= 128);
    // The last dim is the slowest to pick from, so it goes while the image is still small.
    let resample = |x| {
        (0..dims).rev().try_fold(x, |x, at| {
            let is_plain = [1, 2].map(|times| times * shape[at + 2] as i64).contains(&size[at]);
            let factor =
                factors.as_ref().map(|factors| factors[at]).filter(|_| !(is_small && is_plain));
            let axis =
                Axis { mode, from: shape[at + 2], to: size[at] as usize, align_corners, factor };
            axis.resample(x, at + 2)
        })
    };
    if mode == Mode::Nearest { resample(x) } else { widened(x, resample) }
}

impl Axis {
    fn resample(&self, x: Raw, dim: usize) -> Checked<Raw> {
        if self.from == self.to && (self.mode == Mode::Linear || self.factor.is_none()) {
            return Ok(x);
        }
        let (device, last) = (x.device(), self.from as i64 - 1);
        let picked = |position: &dyn Fn(usize) -> i64| {
            select(
                x.clone(),
                dim,
                Raw::positions(self.to, |at| position(at).clamp(0, last), &device)?,
            )
        };
        let taps = match self.mode {
            // PyTorch computes this in f32, and the rounding decides between two neighbours.
            Mode::Nearest => return picked(&|at| (at as f32 * self.step() as f32) as i64),
            Mode::Linear => 0..=1,
            Mode::Cubic => -1..=2,
        };
        memory::check_host(self.to as u128 * 16)?;
        let shape = [&[self.to][..], &vec![1; x.shape().len() - dim - 1]].concat();
        let mut terms = taps.map(|tap| {
            let weight = |at| self.weight(self.source(at) - self.source(at).floor() - tap as f64);
            let weights = TensorData::new((0..self.to).map(weight).collect(), shape.clone());
            let values = picked(&|at| self.source(at).floor() as i64 + tap)?;
            mul(values, Raw::from_data_as(weights, x.dtype(), &device)?)
        });
        let first = terms.next().expect("there are two taps or four")?;
        terms.try_fold(first, |sum, term| add(sum, term?))
    }

    /// The distance in the input between two neighbours of the result.
    fn step(&self) -> f64 {
        match self.factor {
            _ if self.align_corners => (self.from - 1) as f64 / (self.to - 1).max(1) as f64,
            Some(factor) => factor.recip(),
            None => self.from as f64 / self.to as f64,
        }
    }

    /// Where a position of the result lies in the input.
    fn source(&self, at: usize) -> f64 {
        match (self.align_corners, (at as f64 + 0.5) * self.step() - 0.5) {
            (true, _) => at as f64 * self.step(),
            (false, centred) if self.mode == Mode::Linear => centred.max(0.0),
            (false, centred) => centred,
        }
    }

    /// The weight of a tap at this distance: a triangle, or Keys' cubic with PyTorch's parameter.
    fn weight(&self, distance: f64) -> f64 {
        const A: f64 = -0.75;
        match (self.mode, distance.abs()) {
            (Mode::Linear, d) => 1.0 - d,
            (_, d @ ..=1.0) => ((A + 2.0) * d - (A + 3.0)) * d * d + 1.0,
            (_, d) => A * (((d - 5.0) * d + 8.0) * d - 4.0),
        }
    }
}
