//! The views on ndarray arrays, and the way from an array to a kernel and back.

pub mod lod;
pub mod reshapes;
pub mod slice_plan;
pub mod splits;
pub mod views;

use ndarray::{Array, ArrayD, ArrayRef, Dimension, IxDyn};

use crate::{
    Checked, Element, Float,
    cpu::{self, Input, Output, Produced, Source},
    operator::Call,
    shape::{DimSet, Dims, Layout, Spec, check},
};

pub fn spec<T: Element, D: Dimension>(x: &ArrayRef<T, D>) -> Spec {
    Spec::new(x.shape(), T::DTYPE)
}

/// The shape and strides of `x`. The offset means nothing, as the buffer's start is not known.
pub fn layout<T, D: Dimension>(x: &ArrayRef<T, D>) -> Layout {
    Layout::new(x.shape(), x.strides(), 0)
}

pub fn source<T: Element, D: Dimension>(x: &ArrayRef<T, D>) -> Source<'_> {
    Source::Shared(Input::from_array(x))
}

/// Runs an operator whose one result has the rank `D`.
pub fn run<T: Element, D: Dimension>(
    operator: impl Into<Call>,
    inputs: &[Source<'_>],
) -> Checked<Array<T, D>> {
    Ok(into_array(cpu::run(&operator.into(), inputs, None)?.pop()))
}

/// As [`run`], on `x` and into `out`. An `out` that does not fit is replaced.
pub fn run_into<T: Float, U: Float, D: Dimension>(
    operator: impl Into<Call>,
    x: &ArrayRef<T, D>,
    out: &mut Array<U, D>,
) -> Checked<()> {
    check::out(&spec(out), &spec(x), U::DTYPE)?;
    let produced = cpu::run(&operator.into(), &[source(x)], Some(Output::from_array(out)))?.pop();
    if !matches!(produced, Some(Produced::Out)) {
        *out = into_array(produced);
    }
    Ok(())
}

/// The results of a reduction, to be taken in order.
pub struct Reduced {
    results: std::vec::IntoIter<Produced>,
    shape: Dims,
}

impl Reduced {
    /// Runs an operator that reduces `dims` of its inputs.
    pub fn new(
        operator: impl Into<Call>,
        inputs: &[Source<'_>],
        dims: DimSet,
        keepdim: bool,
    ) -> Checked<Self> {
        let results = cpu::run(&operator.into(), inputs, None)?.into_iter();
        Ok(Self { results, shape: dims.result_shape(inputs[0].input().shape(), keepdim) })
    }

    pub fn take<T: Element>(&mut self) -> ArrayD<T> {
        reshaped(into_array(self.results.next()), &self.shape)
    }
}

/// The element of a reduction over every dim.
pub fn only<T: Copy>(x: ArrayD<T>) -> T {
    *x.first().expect("a full reduction has one element")
}

fn into_array<T: Element, D: Dimension>(produced: Option<Produced>) -> Array<T, D> {
    let Some(Produced::Fresh(buffer)) = produced else {
        unreachable!("shared inputs and no `out` leave only new buffers");
    };
    buffer.into_array().into_dimensionality().expect("the result has its input's rank")
}

fn reshaped<T>(x: ArrayD<T>, shape: &[usize]) -> ArrayD<T> {
    x.into_shape_with_order(IxDyn(shape)).expect("a row-major array of as many elements")
}
