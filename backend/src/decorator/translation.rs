//! Burn's calls as terms. A call has none where our answer or our refusal could differ from the
//! inner backend's.

use burn_aten_ops::{
    DType,
    operator::Call,
    operators::{
        activation::{Activate, ActivateBackward, Activation},
        arg_extremum::ArgExtremum,
        arithmetic::{Arithmetic, Binary},
        extrema::{Extrema, Side},
        join::Join,
        layer_norm::LayerNorm,
        masked_fill::MaskedFill,
        matmul::Matmul,
        mean::Mean,
        norm::Norm,
        softmax::{Softmax, SoftmaxForm},
        sum::Sum,
    },
    shape::{DimSet, Span, Spans, View, broadcast},
};
use burn_backend::{IntDType, Scalar, Slice, bf16, f16};

use super::term::Term;
use crate::{dtype::from_burn, extension::AtenBackend};

pub(super) fn activation(x: Term, f: Activation) -> Option<Term> {
    x.then(Activate(f))
}

pub(super) fn gelu_backward(x: Term, grad: Term) -> Option<Term> {
    let is_uniform = x.dtype() == grad.dtype();
    Term::call(ActivateBackward(Activation::Gelu), [grad, x]).filter(|_| is_uniform)
}

pub(crate) fn softmax(x: Term, dim: usize, form: SoftmaxForm) -> Option<Term> {
    let dtype = x.dtype();
    x.then(Softmax { dim, form, dtype })
}

pub(crate) fn layer_norm(
    x: Term,
    weight: Option<Term>,
    bias: Option<Term>,
    eps: f64,
) -> Option<Term> {
    let (dims, has_weight, has_bias) =
        (DimSet::one(x.shape().len() - 1), weight.is_some(), bias.is_some());
    let operands = [x].into_iter().chain(weight).chain(bias);
    Term::call(LayerNorm { dims, eps, has_weight, has_bias }, operands)
}

pub(crate) fn arithmetic(a: Term, binary: Binary, b: Term) -> Option<Term> {
    Term::call(Arithmetic { binary, scalar: None }, [a, b])
}

/// Burn rounds the scalar to the dtype of `x` first.
pub(super) fn with_scalar(x: Term, binary: Binary, scalar: Scalar) -> Option<Term> {
    let scalar = Some(match x.dtype() {
        DType::F16 => f16::from_f32(scalar.elem()).into(),
        DType::BF16 => bf16::from_f32(scalar.elem()).into(),
        _ => scalar.elem(),
    });
    x.then(Arithmetic { binary, scalar })
}

pub(super) fn mask_fill(x: Term, mask: Term, value: Scalar) -> Option<Term> {
    Term::call(MaskedFill { value: value.elem(), factor: 1.0 }, [x, mask])
}

pub(super) fn cat(pieces: Vec<Term>, dim: usize) -> Option<Term> {
    let (mut starts, mut len) = (Vec::new(), 0usize);
    for piece in &pieces {
        starts.push(len);
        len = len.checked_add(*piece.shape().get(dim)?)?;
    }
    Term::call(Join { dim, len, starts }, pieces)
}

/// `a b + c`. The batch dims of `a` and `b` broadcast, and `c` broadcasts to the result.
pub(crate) fn product(a: Term, b: Term, c: Option<Term>) -> Option<Term> {
    let (batch_a, &[m, k]) = a.shape().split_last_chunk()?;
    let (batch_b, &[depth, n]) = b.shape().split_last_chunk()?;
    let is_uniform = c.iter().chain([&b]).all(|x| x.dtype() == a.dtype());
    let batch = broadcast(batch_a, batch_b).filter(|_| is_uniform)?;
    let stacked = |matrix: [usize; 2]| [&batch[..], &matrix].concat();
    let (settings, shape) = (Matmul::new(a.dtype()), stacked([m, n]));

    // With one matrix on the right, the batch becomes more rows, and that matrix is read once.
    let folds = |c: &Term| is_row(c.shape(), n) || c.shape() == shape;
    if batch_b.iter().all(|&size| size == 1) && c.as_ref().is_none_or(folds) {
        let c = c.map_or(Some(None), |c| rows(c).map(Some))?;
        let factors = [rows(a)?, b.reshaped(&[depth, n])?];
        return Term::call(settings, factors.into_iter().chain(c))?.reshaped(&shape);
    }
    let factors = [a.expanded(&stacked([m, k]))?, b.expanded(&stacked([depth, n]))?];
    Term::call(settings, factors.into_iter().chain(c))
}

/// Whether this is the shape of `len` elements along the last dim.
pub(crate) fn is_row(shape: &[usize], len: usize) -> bool {
    shape.last() == Some(&len) && shape.iter().product::<usize>() == len
}

/// `xᵀ grad`, summed over the batch.
pub(crate) fn weight_gradient(x: Term, grad: Term) -> Option<Term> {
    product(rows(x)?.transposed()?, rows(grad)?, None)
}

pub(super) fn bias_gradient(grad: Term) -> Option<Term> {
    let len = *grad.shape().last()?;
    sum(rows(grad)?, Some(&[0]))?.reshaped(&[len])
}

/// As one matrix, with a row for each position of its leading dims.
fn rows(x: Term) -> Option<Term> {
    let (&len, leading) = x.shape().split_last()?;
    let shape = [leading.iter().product(), len];
    x.reshaped(&shape)
}

pub(super) fn sum(x: Term, dims: Option<&[usize]>) -> Option<Term> {
    reduce(x, dims, |dims| Sum { dims })
}

pub(super) fn mean(x: Term, dims: Option<&[usize]>) -> Option<Term> {
    reduce(x, dims, |dims| Mean { dims })
}

pub(super) fn extremum(x: Term, dims: Option<&[usize]>, side: Side) -> Option<Term> {
    reduce(x, dims, |dims| Extrema { dims, side: Some(side), nans_tie: false })
}

pub(super) fn max_abs(x: Term, dims: Option<&[usize]>) -> Option<Term> {
    let dtype = x.dtype();
    reduce(x, dims, |dims| Norm { dims, p: f64::INFINITY, dtype })
}

/// `index`, or else the dtype of `x`, if that holds every position of `dim`.
pub(super) fn index_dtype(x: &Term, dim: usize, index: Option<IntDType>) -> Option<DType> {
    let index = index.map_or(Ok(x.dtype()), |index| from_burn(index.into())).ok()?;
    index.can_index(*x.shape().get(dim)?).then_some(index)
}

/// Values and indices.
pub(super) fn indexed(x: Term, dim: usize, side: Side, index: Option<IntDType>) -> Option<Term> {
    let index = index_dtype(&x, dim, index)?;
    reduce(x, Some(&[dim]), |dims| ArgExtremum { dims, side, index })
}

pub(super) fn indices(x: Term, dim: usize, side: Side, index: Option<IntDType>) -> Option<Term> {
    Some(indexed(x, dim, side, index)?.result(1))
}

/// Burn keeps the reduced `dims`. With `None` it reduces them all, to the shape `[1]`.
fn reduce<C: Into<Call>>(
    x: Term,
    dims: Option<&[usize]>,
    call: impl FnOnce(DimSet) -> C,
) -> Option<Term> {
    let rank = x.shape().len();
    match dims {
        Some([]) => None,
        Some(dims) => x.then(call(DimSet::distinct("dims", dims, rank).ok()?)),
        None => x.then(call((0..rank).collect()))?.reshaped(&[1]),
    }
}

pub(super) fn flip(x: Term, axes: &[usize]) -> Option<Term> {
    let view = View::flip(x.shape(), axes).ok()?;
    x.viewed(view)
}

pub(super) fn reshape<B: AtenBackend>(x: Term, shape: &[usize]) -> Option<Term> {
    x.reshaped(shape).filter(|_| B::TAKES_OUR_VIEWS && !shape.is_empty())
}

/// In Burn a negative step keeps the range of a positive one, and walks it from its end.
pub(super) fn slice<B: AtenBackend>(x: Term, slices: &[Slice]) -> Option<Term> {
    if !B::TAKES_OUR_VIEWS {
        return None;
    }
    let whole: Spans = x.shape().iter().map(|&size| Span::run(0, size)).collect();
    let mut spans = whole.clone();
    for (span, slice) in spans.get_mut(..slices.len())?.iter_mut().zip(slices) {
        let (range, step) = (slice.to_range(span.len), slice.step.unsigned_abs());
        let len = range.len().checked_sub(1)?.checked_div(step)? + 1;
        let start = if slice.step < 0 { range.end - 1 - (len - 1) * step } else { range.start };
        *span = Span { start, len, step: if len < 2 { 1 } else { step } };
    }
    let reversed: DimSet = (0..slices.len()).filter(|&dim| slices[dim].step < 0).collect();
    let x = if spans == whole { x } else { x.viewed(View::Slice(spans))? };
    if reversed == DimSet::default() { Some(x) } else { x.viewed(View::Flip(reversed)) }
}
