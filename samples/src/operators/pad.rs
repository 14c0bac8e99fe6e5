//! Zeros around a tensor.

use burn_aten_ops::{
    operators::pad::Pad,
    shape::{Dims, Layout, Span},
};

use super::prelude::*;
use crate::host::positions;

impl Sampled for Pad {
    const TAKES_ANY_DTYPE: bool = true;

    fn samples(problem: &Problem, _: &mut Rng) -> Samples<Self> {
        let grown = |&size: &usize| (size + 3, Span::run(1, size));
        let (shape, spans): (Dims, _) = problem.shape.iter().map(grown).unzip();
        let (plain, dim) = (Self { shape, spans }, problem.dim());
        let stepped = (problem.shape[dim] > 1).then(|| {
            let mut pad = plain.clone();
            (pad.shape[dim], pad.spans[dim].step) = (2 * problem.shape[dim] + 1, 2);
            pad
        });
        stepped.into_iter().chain([plain]).map(|pad| (pad, vec![problem.x()])).collect()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let mut whole = vec![Exact(0.0); self.shape.iter().product()];
        place(&inputs[0].values, &self.spans, &self.shape, &mut whole);
        vec![whole]
    }
}

/// Puts `values` at the `spans` of `whole`, which has `shape`.
pub(super) fn place(values: &[f64], spans: &[Span], shape: &[usize], whole: &mut [Want]) {
    let mut window = Layout::contiguous(shape);
    for (dim, span) in spans.iter().enumerate() {
        window.offset += span.start * window.strides[dim] as usize;
        window.strides[dim] *= span.step as isize;
        window.shape[dim] = span.len;
    }
    positions(&window).into_iter().zip(values).for_each(|(at, &value)| whole[at] = Exact(value));
}
