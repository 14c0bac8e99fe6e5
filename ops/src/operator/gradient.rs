//! A backward pass as data.

use smallvec::{SmallVec, smallvec};

use super::{Call, Operation};
use crate::{
    operators::{pad::Pad, sum::Sum},
    shape::{DimSet, Dims, View},
};

/// A tensor of the forward pass that the backward pass needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saved {
    /// The input at this position.
    Input(usize),
    /// The output at this position.
    Output(usize),
    /// The output whose gradient has arrived.
    ThisOutput,
}

/// The way from the gradient of one output to the gradients of the inputs.
#[derive(Clone, Debug)]
pub struct Gradient {
    /// The first takes the output's gradient, and then what is `saved`. Each later one takes the
    /// results of the one before.
    pub operations: SmallVec<[Operation; 1]>,
    /// What the forward pass must keep.
    pub saved: SmallVec<[Saved; 3]>,
    /// The input that each result is the gradient of.
    pub of_inputs: SmallVec<[usize; 3]>,
    /// How many outputs have a gradient. They come first.
    pub outputs: usize,
    /// Whether gradient checkpointing computes the one output again rather than keep it. That pays
    /// for an output as large as the inputs, which are kept anyway.
    pub recompute: bool,
}

impl Gradient {
    /// One call of `backward`, for an operator with one output, which is kept.
    pub fn new(
        backward: impl Into<Call>,
        saved: impl IntoIterator<Item = Saved>,
        of_inputs: impl IntoIterator<Item = usize>,
    ) -> Self {
        Self {
            operations: smallvec![Operation::Call(backward.into())],
            saved: saved.into_iter().collect(),
            of_inputs: of_inputs.into_iter().collect(),
            outputs: 1,
            recompute: false,
        }
    }

    /// The same, with [`recompute`](Self::recompute) set.
    pub fn recomputed(self) -> Self {
        Self { recompute: true, ..self }
    }

    /// For an operator that only moves the elements of its one input. `operations` move them back.
    pub fn moving(operations: impl IntoIterator<Item = Operation>) -> Self {
        let (operations, saved) = (operations.into_iter().collect(), SmallVec::new());
        Self { operations, saved, of_inputs: smallvec![0], outputs: 1, recompute: true }
    }

    /// The gradient of `view` of a tensor of `shape`.
    pub fn of_view(view: &View, shape: &[usize]) -> Self {
        let restore = || Operation::View(View::Reshape(Dims::from_slice(shape)));
        match view {
            View::Slice(spans) => {
                let pad = Pad { shape: Dims::from_slice(shape), spans: spans.clone() };
                Self::moving([Operation::Call(pad.into())])
            }
            View::Permute(dims) => {
                let mut inverse: Dims = (0..dims.len()).collect();
                inverse.sort_by_key(|&place| dims[place]);
                Self::moving([Operation::View(View::Permute(inverse))])
            }
            View::Flip(_) => Self::moving([Operation::View(view.clone())]),
            View::Reshape(_) => Self::moving([restore()]),
            View::Expand(size) => {
                let added = size.len() - shape.len();
                let old = |dim: usize| dim.checked_sub(added).map_or(1, |dim| shape[dim]);
                let dims: DimSet = (0..size.len()).filter(|&dim| old(dim) != size[dim]).collect();
                let sum = (dims != DimSet::default()).then(|| Operation::Call(Sum { dims }.into()));
                Self::moving(sum.into_iter().chain([restore()]))
            }
        }
    }
}
