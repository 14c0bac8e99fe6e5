//! The refusals that several operators share.

use super::{DimSet, Layout, Spec, wrap_dim};
use crate::{Checked, DType, ErrorKind, Index};

/// The inputs of an operator that takes `N`.
pub(crate) fn exactly<const N: usize>(inputs: &[Spec]) -> Checked<&[Spec; N]> {
    inputs.try_into().map_err(|_| wrong_count(N, inputs))
}

/// The refusal of too many or too few inputs.
pub(crate) fn wrong_count(expected: impl ToString, inputs: &[Spec]) -> ErrorKind {
    ErrorKind::invalid("the number of inputs", expected, inputs.len())
}

/// Gives `dtype` back if it is a float.
pub fn float(argument: &'static str, dtype: DType) -> Checked<DType> {
    if !dtype.is_float() {
        return Err(ErrorKind::WrongDType { argument, expected: "of a float dtype", found: dtype });
    }
    Ok(dtype)
}

/// Refuses all but a tensor of `shape`, of any float dtype.
pub(crate) fn floats_of_shape(argument: &'static str, x: &Spec, shape: &[usize]) -> Checked<()> {
    matching(argument, x, shape, float(argument, x.dtype)?)
}

/// Refuses all but a tensor of `shape` and `dtype`.
pub fn matching(argument: &'static str, x: &Spec, shape: &[usize], dtype: DType) -> Checked<()> {
    if x.dtype != dtype {
        return Err(ErrorKind::WrongDType { argument, expected: dtype.name(), found: x.dtype });
    }
    if x.shape[..] != *shape {
        return Err(ErrorKind::ShapeMismatch {
            argument,
            expected: shape.to_vec(),
            found: x.shape.to_vec(),
        });
    }
    Ok(())
}

/// The sizes of a tensor that must have rank `N`.
pub fn sizes<const N: usize>(argument: &'static str, x: &Spec) -> Checked<[usize; N]> {
    x.shape[..].try_into().map_err(|_| wrong_shape(argument, format!("of rank {N}"), x))
}

/// Refuses a tensor that does not broadcast to `shape`.
pub fn broadcasts(argument: &'static str, x: &Spec, shape: &[usize]) -> Checked<()> {
    let mut pairs = x.shape.iter().rev().zip(shape.iter().rev());
    if x.shape.len() > shape.len() || pairs.any(|(&own, &size)| own != 1 && own != size) {
        let (expected, found) = (shape.to_vec(), x.shape.to_vec());
        return Err(ErrorKind::ShapeMismatch { argument, expected, found });
    }
    Ok(())
}

/// The refusal of a tensor whose shape is not as `expected`.
pub fn wrong_shape(argument: &'static str, expected: impl ToString, x: &Spec) -> ErrorKind {
    ErrorKind::invalid(argument, expected, format!("of shape {:?}", x.shape))
}

/// Refuses dims that `x` does not have.
pub(crate) fn dims_of(x: &Spec, dims: DimSet) -> Checked<()> {
    dims.iter().next_back().map_or(Ok(()), |last| wrap_dim("dim", last, x.shape.len()).map(drop))
}

/// Refuses to reduce an empty dim, for an operator that has no answer over no elements.
pub(crate) fn non_empty(shape: &[usize], dims: DimSet) -> Checked<()> {
    match dims.iter().find(|&dim| shape.get(dim) == Some(&0)) {
        Some(dim) => Err(ErrorKind::EmptyReduction { dim, shape: shape.to_vec() }),
        None => Ok(()),
    }
}

/// Whether every value of the float type `from` is a value of `to`.
pub fn widens(from: DType, to: DType) -> bool {
    from.is_float() && to.is_float() && (from == to || from.size() < to.size())
}

/// ExecuTorch's rule for an `out` argument: the input's rank, and the result's dtype.
pub fn out(out: &Spec, x: &Spec, dtype: DType) -> Checked<()> {
    if out.dtype != dtype {
        return Err(ErrorKind::WrongDType {
            argument: "out",
            expected: dtype.name(),
            found: out.dtype,
        });
    }
    if out.shape.len() != x.shape.len() {
        return Err(wrong_shape("out", format!("of rank {}", x.shape.len()), out));
    }
    Ok(())
}

/// ExecuTorch's rule for the softmaxes on a CPU. A dim order ignores gaps and direction.
pub fn dim_order(argument: &'static str, layout: &Layout) -> Checked<()> {
    let dense = layout.packed();
    if dense.is_contiguous() || dense.is_channels_last() {
        return Ok(());
    }
    let found = format!("in dim order {:?}", layout.order());
    Err(ErrorKind::invalid(argument, "in default or channels-last dim order", found))
}

/// `item`: exactly one element.
pub fn item(shape: &[usize]) -> Checked<()> {
    if shape.iter().any(|&size| size != 1) {
        return Err(ErrorKind::invalid(
            "self",
            "a tensor of one element",
            format!("of shape {shape:?}"),
        ));
    }
    Ok(())
}

/// `sym_size.int`: unlike elsewhere, a negative dim is refused.
pub fn sym_size(shape: &[usize], dim: impl Index) -> Checked<usize> {
    let dim = dim.to_i64();
    if dim < 0 {
        return Err(ErrorKind::invalid("dim", "0 or more", dim));
    }
    let size = usize::try_from(dim).ok().and_then(|dim| shape.get(dim));
    size.copied().ok_or(ErrorKind::DimOutOfRange { argument: "dim", dim, rank: shape.len() })
}
