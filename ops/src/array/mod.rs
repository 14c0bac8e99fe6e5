//! The operators on ndarray arrays: check the arguments, run the kernel, shape the result.

pub mod activations;
pub mod lod;
pub mod reductions;
pub mod reshapes;
pub mod slice_plan;
pub mod softmax;
pub mod splits;
pub mod views;

use ndarray::{Array, ArrayD, ArrayRef, Dimension, IxDyn};

use crate::{
    Element, Float,
    cpu::{self, Input, Output, Produced, Source},
    plan::{Call, Checked, Dims, Layout, Spec, check},
};

fn spec<T: Element, D: Dimension>(x: &ArrayRef<T, D>) -> Spec {
    Spec { shape: Dims::from_slice(x.shape()), dtype: T::DTYPE }
}

/// The shape and strides of `x`. The offset means nothing, as the buffer's start is not known.
fn layout<T, D: Dimension>(x: &ArrayRef<T, D>) -> Layout {
    Layout::new(x.shape(), x.strides(), 0)
}

fn source<T: Element, D: Dimension>(x: &ArrayRef<T, D>) -> Source<'_> {
    Source::Shared(Input::from_array(x))
}

/// The outputs of a call that had no buffer to reuse, to be taken in order.
struct Outputs(std::vec::IntoIter<Produced>);

impl Outputs {
    fn of(call: &Call, inputs: &[Source<'_>]) -> Checked<Self> {
        Ok(Self(cpu::run(call, inputs, None)?.into_iter()))
    }

    /// The next output, in the shape that the kernel gave it.
    fn array<T: Element>(&mut self) -> ArrayD<T> {
        match self.0.next() {
            Some(Produced::Fresh(fresh)) => fresh.into_array(),
            _ => unreachable!("shared inputs and no `out` leave only new buffers"),
        }
    }

    /// The next output, which is row-major, in `shape`.
    fn shaped<T: Element>(&mut self, shape: &[usize]) -> ArrayD<T> {
        reshaped(self.array(), shape)
    }
}

fn reshaped<T>(x: ArrayD<T>, shape: &[usize]) -> ArrayD<T> {
    x.into_shape_with_order(IxDyn(shape)).expect("a row-major array of as many elements")
}

/// A kernel's result for an input of `rank`. Kernels take and return a 0-dim array as shape `[1]`.
fn with_rank<T, D: Dimension>(x: ArrayD<T>, rank: usize) -> Array<T, D> {
    let x = if rank == 0 { reshaped(x, &[]) } else { x };
    x.into_dimensionality().expect("the result has its input's rank")
}

/// Runs a call whose one result has the rank of `x`.
fn map<T: Float, U: Float, D: Dimension>(x: &ArrayRef<T, D>, call: &Call) -> Checked<Array<U, D>> {
    run(call, &[source(x)], x.ndim())
}

/// As [`map`], into `out`. An `out` that does not fit is replaced.
fn map_into<T: Float, U: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    call: &Call,
    out: &mut Array<U, D>,
) -> Checked<()> {
    check::out(&spec(out), &spec(x), U::DTYPE)?;
    let produced = cpu::run(call, &[source(x)], Some(Output::from_array(out)))?.pop();
    if let Some(Produced::Fresh(fresh)) = produced {
        *out = with_rank(fresh.into_array(), x.ndim());
    }
    Ok(())
}

fn run<T: Float, D: Dimension>(
    call: &Call,
    inputs: &[Source<'_>],
    rank: usize,
) -> Checked<Array<T, D>> {
    Ok(with_rank(Outputs::of(call, inputs)?.array(), rank))
}
