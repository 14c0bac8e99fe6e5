//! The argument rules of the activations and reductions: from PyTorch's arguments to a [`Call`].
//!
//! A [`Spec`] here may be 0-dim. The call that comes back is for the same tensor with shape `[1]`.

use super::{
    Activation, Call, Checked, DimSet, Dims, Layout, Side, SoftmaxForm, Spec,
    dims::check_rank,
    view::{existing_dim, list},
    wrap_dim,
};
use crate::{ALL_DIMS, DType, ErrorKind, Index};

/// A reduction, and the shape that its results get afterwards.
#[derive(Clone, Debug, PartialEq)]
pub struct Reduction {
    /// The work.
    pub call: Call,
    /// The shape of each result, with or without the reduced dims.
    pub shape: Dims,
}

/// `gelu`, `silu`.
pub fn activate(x: &Spec, activation: Activation) -> Checked<Call> {
    float("self", x.dtype)?;
    Ok(Call::Activate(activation))
}

/// `swiglu`, `geglu`: there is no broadcasting.
pub fn gate(gate: &Spec, up: &Spec, activation: Activation) -> Checked<Call> {
    float("gate", gate.dtype)?;
    matching("up", up, &gate.shape, gate.dtype)?;
    Ok(Call::Gate(activation))
}

/// `glu`, with a result of `dtype`.
pub fn glu(x: &Spec, dim: impl Index, dtype: DType) -> Checked<Call> {
    float("self", x.dtype)?;
    float("out", dtype)?;
    let dim = existing_dim(&x.shape, dim)?;
    if !x.shape[dim].is_multiple_of(2) {
        return Err(ErrorKind::invalid(format!("the size of dim {dim}"), "even", x.shape[dim]));
    }
    Ok(Call::Glu { dim, dtype })
}

/// The softmaxes, with a result of `dtype`.
///
/// PyTorch casts first. The kernel stands in for a cast that [`widens`]; any other cast rounds, so
/// the caller makes it.
pub fn softmax(
    x: &Spec,
    dim: impl Index,
    form: SoftmaxForm,
    dtype: Option<DType>,
) -> Checked<Call> {
    let dim = wrap_dim("dim", dim, x.shape.len())?;
    let dtype = dtype.map_or(float("self", x.dtype), |dtype| float("dtype", dtype))?;
    if x.dtype.real() != x.dtype {
        float("self", x.dtype)?;
    }
    Ok(Call::Softmax { dim, form, dtype })
}

/// The dtype that `_softmax` returns.
pub fn half_to_float(x: DType, half_to_float: bool, on_cpu: bool) -> Checked<DType> {
    match (half_to_float, x) {
        (false, _) => float("self", x),
        _ if on_cpu => Err(ErrorKind::invalid("half_to_float", "false on a CPU", true)),
        (_, DType::F16 | DType::BF16) => Ok(DType::F32),
        _ => Err(ErrorKind::WrongDType {
            argument: "self",
            expected: "a half type with half_to_float",
            found: x,
        }),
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
        let (expected, found) =
            (format!("of rank {}", x.shape.len()), format!("of shape {:?}", out.shape));
        return Err(ErrorKind::invalid("out", expected, found));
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

/// `rms_norm`. The weight may be of any float dtype. `eps` defaults to the epsilon of `f64` for such
/// an input, and else to that of `f32`.
pub fn rms_norm(
    x: &Spec,
    normalized_shape: &[impl Index],
    weight: Option<&Spec>,
    eps: Option<f64>,
) -> Checked<Call> {
    float("input", x.dtype)?;
    let rank = x.shape.len();
    check_rank(rank)?;
    let first = rank.saturating_sub(normalized_shape.len());
    let trailing = x.shape[first..].iter().map(|&size| size as i64);
    if normalized_shape.is_empty()
        || !trailing.eq(normalized_shape.iter().map(|size| size.to_i64()))
    {
        let expected = format!("one or more trailing sizes of {:?}", x.shape);
        return Err(ErrorKind::invalid("normalized_shape", expected, list(normalized_shape)));
    }
    if let Some(weight) = weight {
        matching("weight", weight, &x.shape[first..], float("weight", weight.dtype)?)?;
    }
    let epsilon = if x.dtype == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
    Ok(Call::RmsNorm { dims: (first..rank).collect(), eps: eps.unwrap_or(epsilon) })
}

/// `amin` and `amax`; with no side, `aminmax`.
pub fn extrema(
    x: &Spec,
    dims: &[impl Index],
    keepdim: bool,
    side: Option<Side>,
) -> Checked<Reduction> {
    let dims = comparable(x, dims)?;
    Ok(reduction(x, dims, keepdim, Call::Extrema { dims, side, nans_tie: false }))
}

/// `min.default` and `max.default`.
pub fn extremum(x: &Spec, side: Side) -> Checked<Reduction> {
    let dims = comparable(x, ALL_DIMS)?;
    Ok(reduction(x, dims, false, Call::Extrema { dims, side: Some(side), nans_tie: true }))
}

/// `min.dim` and `max.dim`. The indices have dtype `index`, or a wider one where they need it.
pub fn extremum_dim(
    x: &Spec,
    dim: Option<i64>,
    keepdim: bool,
    side: Side,
    index: DType,
) -> Checked<Reduction> {
    let dims = comparable(x, dim.as_slice())?;
    let last = dims.extent(&x.shape) as u128 - 1;
    let holds =
        |index: &DType| last >> (index.size() * 8 - usize::from(index.is_signed_integer())) == 0;
    let index = [index, DType::I32].into_iter().find(holds).unwrap_or(DType::I64);
    Ok(reduction(x, dims, keepdim, Call::ArgExtremum { dims, side, index }))
}

/// `argmin` and `argmax`: as [`extremum_dim`], but not of bool.
pub fn arg_extremum(
    x: &Spec,
    dim: Option<i64>,
    keepdim: bool,
    side: Side,
    index: DType,
) -> Checked<Reduction> {
    if x.dtype == DType::Bool {
        return Err(ErrorKind::WrongDType {
            argument: "self",
            expected: "of a numeric dtype",
            found: x.dtype,
        });
    }
    extremum_dim(x, dim, keepdim, side, index)
}

/// `norm`, of a real or complex tensor. A `dtype` must widen the input's.
pub fn norm(
    x: &Spec,
    p: f64,
    dims: &[impl Index],
    keepdim: bool,
    dtype: Option<DType>,
) -> Checked<Reduction> {
    let real = x.dtype.real();
    if !real.is_float() {
        return Err(ErrorKind::WrongDType {
            argument: "self",
            expected: "of a float or complex dtype",
            found: real,
        });
    }
    let dtype = dtype.unwrap_or(x.dtype);
    if !widens(real, dtype.real()) || (dtype == dtype.real()) != (x.dtype == real) {
        return Err(ErrorKind::invalid(
            "dtype",
            format!("{} or a wider dtype of its kind", x.dtype),
            dtype,
        ));
    }
    let dims = reduced(x, dims)?;
    Ok(reduction(x, dims, keepdim, Call::Norm { dims, p, dtype: dtype.real() }))
}

/// `linalg_vector_norm`: as [`norm`], but orders with no identity refuse an empty dim.
pub fn vector_norm(
    x: &Spec,
    p: f64,
    dims: &[impl Index],
    keepdim: bool,
    dtype: Option<DType>,
) -> Checked<Reduction> {
    let reduction = norm(x, p, dims, keepdim, dtype)?;
    if p < 0.0 || p == f64::INFINITY {
        non_empty(x, reduced(x, dims)?)?;
    }
    Ok(reduction)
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

/// The imaginary part of a complex tensor, given apart from the real part.
pub fn imaginary(re: &Spec, im: &Spec) -> Checked<DType> {
    matching("imag", im, &re.shape, re.dtype)?;
    match re.dtype {
        DType::F32 => Ok(DType::Complex64),
        DType::F64 => Ok(DType::Complex128),
        found => {
            Err(ErrorKind::WrongDType { argument: "real", expected: "float32 or float64", found })
        }
    }
}

fn float(argument: &'static str, dtype: DType) -> Checked<DType> {
    if !dtype.is_float() {
        return Err(ErrorKind::WrongDType { argument, expected: "of a float dtype", found: dtype });
    }
    Ok(dtype)
}

fn matching(argument: &'static str, x: &Spec, shape: &[usize], dtype: DType) -> Checked<()> {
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

/// The dims to reduce: all of them for an empty list.
fn reduced(x: &Spec, dims: &[impl Index]) -> Checked<DimSet> {
    let rank = x.shape.len();
    let set = DimSet::distinct("dim", dims, rank)?;
    Ok(if dims.is_empty() { set.complement(rank.max(1)) } else { set })
}

fn non_empty(x: &Spec, dims: DimSet) -> Checked<DimSet> {
    match dims.iter().find(|&dim| x.shape.get(dim) == Some(&0)) {
        Some(dim) => Err(ErrorKind::EmptyReduction { dim, shape: x.shape.to_vec() }),
        None => Ok(dims),
    }
}

fn comparable(x: &Spec, dims: &[impl Index]) -> Checked<DimSet> {
    if x.dtype.real() != x.dtype {
        return Err(ErrorKind::WrongDType {
            argument: "self",
            expected: "of a real dtype",
            found: x.dtype,
        });
    }
    non_empty(x, reduced(x, dims)?)
}

fn reduction(x: &Spec, dims: DimSet, keepdim: bool, call: Call) -> Reduction {
    Reduction { call, shape: if keepdim { dims.collapse(&x.shape) } else { dims.remove(&x.shape) } }
}
