//! Burn's calls as our calls and views.
//!
//! A call has no translation where our answer or our refusal could differ from the inner backend's. That is
//! settled before the tensor is handed over: a clone kept to fall back on would stop the kernels
//! from reusing its buffer.

use burn_aten_ops::{
    Checked, DType, named,
    operator::Call,
    operators::{
        activation::{Activate, ActivateBackward, Activation},
        arg_extremum::ArgExtremum,
        extrema::{Extrema, Side},
        norm::Norm,
        softmax::{Softmax, SoftmaxForm},
    },
    shape::{DimSet, Dims, Span, Spans, Spec, View, check_shape},
};
use burn_backend::{IntDType, Slice, TensorMetadata};
use smallvec::{SmallVec, smallvec};

use super::counters::Counter;
use crate::{
    dtype::from_burn,
    extension::{AtenBackend, Primitive, Primitives},
};

/// The spec of a tensor that our kernels take. Empty ones have nothing to gain and are where
/// backends differ most.
pub(super) fn spec(x: &impl TensorMetadata) -> Option<Spec> {
    let spec = Spec { shape: Dims::from_slice(&x.shape()), dtype: from_burn(x.dtype()).ok()? };
    (!spec.shape.is_empty() && check_shape(&spec.shape).ok()? > 0).then_some(spec)
}

/// Steps that each work on the results of the one before.
pub(super) struct Translation(SmallVec<[Step; 2]>);

#[derive(Debug)]
enum Step {
    Call(Call),
    View(View),
    /// Of values and their indices, keeps the indices.
    Indices,
}

impl Translation {
    fn call(call: impl Into<Call>) -> Self {
        Self(smallvec![Step::Call(call.into())])
    }

    fn view(view: View) -> Self {
        Self(smallvec![Step::View(view)])
    }

    fn then(mut self, step: Step) -> Self {
        self.0.push(step);
        self
    }

    /// Runs the steps, and counts that.
    ///
    /// # Panics
    /// If the device fails, as it may for want of memory: Burn's methods cannot return an error.
    pub(super) fn run<B: AtenBackend>(
        self,
        counter: &'static Counter,
        inputs: impl IntoIterator<Item = Primitive<B>>,
    ) -> impl Iterator<Item = Primitive<B>> {
        let labelled = |input| match input {
            Primitive::Bool(x) => Primitive::Bool(B::labelled_bool(x)),
            other => other,
        };
        let inputs: Primitives<B> = inputs.into_iter().map(labelled).collect();
        let _span = counter.take(&self.0, inputs.iter().map(Primitive::shape));
        let advance = |tensors: Primitives<B>, step: &Step| -> Checked<Primitives<B>> {
            match step {
                Step::Call(call) => B::call(call, tensors, None),
                Step::View(view) => tensors.into_iter().map(|x| B::view(view, x)).collect(),
                Step::Indices => Ok(tensors.into_iter().skip(1).collect()),
            }
        };
        let results = named(counter.method, || self.0.iter().try_fold(inputs, advance));
        results.unwrap_or_else(|error| panic!("{error}")).into_iter()
    }
}

pub(super) fn gelu(x: &Spec) -> Option<Translation> {
    x.dtype.is_float().then(|| Translation::call(Activate(Activation::Gelu)))
}

/// Burn's chain of operators would broadcast; our kernel does not.
pub(super) fn gelu_backward(x: &Spec, grad: &Spec) -> Option<Translation> {
    (x == grad).then(|| Translation::call(ActivateBackward(Activation::Gelu)))
}

pub(super) fn softmax(x: &Spec, dim: usize, form: SoftmaxForm) -> Option<Translation> {
    (dim < x.shape.len()).then(|| Translation::call(Softmax { dim, form, dtype: x.dtype }))
}

pub(super) fn extremum(x: &Spec, dim: Option<usize>, side: Side) -> Option<Translation> {
    reduce(x, dim, |dims| Extrema { dims, side: Some(side), nans_tie: false })
}

pub(super) fn max_abs(x: &Spec, dim: Option<usize>) -> Option<Translation> {
    reduce(x, dim, |dims| Norm { dims, p: f64::INFINITY, dtype: x.dtype })
}

/// `index`, or else the dtype of `x`, if that holds every position of `dim`.
pub(super) fn index_dtype(x: &Spec, dim: usize, index: Option<IntDType>) -> Option<DType> {
    let index = index.map_or(Ok(x.dtype), |index| from_burn(index.into())).ok()?;
    index.can_index(*x.shape.get(dim)?).then_some(index)
}

/// Values and indices.
pub(super) fn indexed(
    x: &Spec,
    dim: usize,
    side: Side,
    index: Option<IntDType>,
) -> Option<Translation> {
    let index = index_dtype(x, dim, index)?;
    reduce(x, Some(dim), |dims| ArgExtremum { dims, side, index })
}

pub(super) fn indices(
    x: &Spec,
    dim: usize,
    side: Side,
    index: Option<IntDType>,
) -> Option<Translation> {
    Some(indexed(x, dim, side, index)?.then(Step::Indices))
}

/// Burn keeps a reduced dim, and gives a reduction of all of them the shape `[1]`.
fn reduce<C: Into<Call>>(
    x: &Spec,
    dim: Option<usize>,
    call: impl FnOnce(DimSet) -> C,
) -> Option<Translation> {
    let rank = x.shape.len();
    match dim {
        Some(dim) => (dim < rank).then(|| Translation::call(call(DimSet::one(dim)))),
        None => {
            let flatten = Step::View(View::Reshape(smallvec![1]));
            Some(Translation::call(call((0..rank).collect())).then(flatten))
        }
    }
}

pub(super) fn flip(x: &Spec, axes: &[usize]) -> Option<Translation> {
    View::flip(&x.shape, axes).ok().map(Translation::view)
}

pub(super) fn reshape<B: AtenBackend>(x: &Spec, shape: &[usize]) -> Option<Translation> {
    View::reshape(&x.shape, shape)
        .ok()
        .filter(|_| B::TAKES_OUR_VIEWS && !shape.is_empty())
        .map(Translation::view)
}

/// In Burn a negative step keeps the range of a positive one, and walks it from its end.
pub(super) fn slice<B: AtenBackend>(x: &Spec, slices: &[Slice]) -> Option<Translation> {
    if !B::TAKES_OUR_VIEWS {
        return None;
    }
    let whole: Spans = x.shape.iter().map(|&size| Span::run(0, size)).collect();
    let mut spans = whole.clone();
    for (span, slice) in spans.get_mut(..slices.len())?.iter_mut().zip(slices) {
        let (range, step) = (slice.to_range(span.len), slice.step.unsigned_abs());
        let len = range.len().checked_sub(1)?.checked_div(step)? + 1;
        let start = if slice.step < 0 { range.end - 1 - (len - 1) * step } else { range.start };
        *span = Span { start, len, step: if len < 2 { 1 } else { step } };
    }
    let reversed: DimSet = (0..slices.len()).filter(|&dim| slices[dim].step < 0).collect();
    Some(if reversed == DimSet::default() {
        Translation::view(View::Slice(spans))
    } else if spans == whole {
        Translation::view(View::Flip(reversed))
    } else {
        Translation::view(View::Slice(spans)).then(Step::View(View::Flip(reversed)))
    })
}
