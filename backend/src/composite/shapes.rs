//! Views that other views can express.

use super::{making::sizes, prelude::*};

rows! { ATEN;
    "unflatten.int" (this: AnyTensor, dim: i64, sizes: Vec<i64>)
        => this.viewed(|shape| unflatten(shape, dim, &sizes));
    "expand_as.default" (this: AnyTensor, other: AnyTensor)
        => this.viewed(|shape| View::expand(shape, &other.shape()));
    "view_as.default" | "reshape_as.default" (this: AnyTensor, other: AnyTensor)
        => this.viewed(|shape| View::reshape(shape, &other.shape()));
    "squeeze.default" (this: AnyTensor) => this.viewed(|shape| {
        Ok(View::Reshape(shape.iter().copied().filter(|&size| size != 1).collect()))
    });
    "swapaxes.default" (this: AnyTensor, axis0: i64, axis1: i64)
        => this.viewed(|shape| View::transpose(shape, axis0, axis1));
    "mT.default" (this: AnyTensor) => this.viewed(|shape| View::transpose(shape, -1, -2));
    "numpy_T.default" (this: AnyTensor)
        => this.viewed(|shape| Ok(View::Permute((0..shape.len()).rev().collect())));
    "repeat.default" (this: AnyTensor, repeats: Vec<i64>)
        => this.each_part(|x| repeat(x, &sizes("repeats", &repeats)?));
    "repeat_interleave.self_int" (
        this: AnyTensor, repeats: i64, dim: Option<i64> = NONE, _output_size: Option<i64> = NONE
    ) => this.each_part(|x| interleave(x, sizes("repeats", &[repeats])?[0], dim));
}

fn unflatten(shape: &[usize], dim: i64, sizes: &[i64]) -> Checked<View> {
    let dim = wrap_dim("dim", dim, shape.len())?;
    if shape.is_empty() || sizes.is_empty() {
        return Err(ErrorKind::invalid("sizes", "one or more, for a tensor with dims", "none"));
    }
    let parts = View::reshape(&shape[dim..=dim], sizes)?.shape(&shape[dim..=dim]);
    View::reshape(shape, &[&shape[..dim], &parts, &shape[dim + 1..]].concat())
}

fn repeat(x: Raw, repeats: &[usize]) -> Checked<Raw> {
    if repeats.len() < x.shape().len() {
        let expected = format!("at least {} numbers", x.shape().len());
        return Err(ErrorKind::invalid("repeats", expected, format!("{repeats:?}")));
    }
    let x = super::arithmetic::with_rank(x, repeats.len())?;
    repeats.iter().enumerate().try_fold(x, |x, (dim, &times)| {
        let size = x.shape()[dim];
        repeated(x, dim, [times, size], [1, size])
    })
}

fn interleave(x: Raw, times: usize, dim: Option<i64>) -> Checked<Raw> {
    let x = if dim.is_none() || x.shape().is_empty() { x.flat()? } else { x };
    let dim = wrap_dim("dim", dim.unwrap_or(0), x.shape().len())?;
    let size = x.shape()[dim];
    repeated(x, dim, [size, times], [size, 1])
}

/// Splits `dim` into the two sizes `from`, expands those `to` two others, and joins them again.
fn repeated(x: Raw, dim: usize, to: [usize; 2], from: [usize; 2]) -> Checked<Raw> {
    if from == to {
        return Ok(x);
    }
    let mut shape = x.shape();
    let [outer, _, inner] = around(&shape, dim);
    let x = x.reshaped(&[outer, from[0], from[1], inner])?;
    let x = x.viewed(|own| View::expand(own, &[outer, to[0], to[1], inner]))?;
    shape[dim] = to[0] * to[1];
    x.reshaped(&shape)
}

/// The number of elements before `dim`, along it and after it. A 0-dim shape counts as `[1]`.
pub(super) fn around(shape: &[usize], dim: usize) -> [usize; 3] {
    let size = shape.get(dim).copied().unwrap_or(1);
    [shape.iter().take(dim).product(), size, shape.iter().skip(dim + 1).product()]
}

/// `len` positions of `dim` from `start`.
pub(crate) fn narrowed(x: Raw, dim: usize, start: usize, len: usize) -> Checked<Raw> {
    x.viewed(|shape| View::narrow(shape, dim, start, len))
}
