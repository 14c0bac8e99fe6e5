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

/// The way from the gradient of one output to the gradients of some inputs.
#[derive(Clone, Debug)]
pub struct Pass {
    /// The first takes what is `saved`, with the output's gradient among it. Each later one takes
    /// the results of the one before.
    pub operations: SmallVec<[Operation; 1]>,
    /// What the forward pass must keep.
    pub saved: SmallVec<[Saved; 3]>,
    /// The position of the output's gradient among the first operation's inputs.
    pub grad_at: usize,
    /// The input that each result is the gradient of.
    pub of_inputs: SmallVec<[usize; 3]>,
}

impl Pass {
    /// One call of `backward`, which takes the gradient first.
    pub fn new(
        backward: impl Into<Call>,
        saved: impl IntoIterator<Item = Saved>,
        of_inputs: impl IntoIterator<Item = usize>,
    ) -> Self {
        Self {
            operations: smallvec![Operation::Call(backward.into())],
            saved: saved.into_iter().collect(),
            grad_at: 0,
            of_inputs: of_inputs.into_iter().collect(),
        }
    }

    /// `operations` on the gradient alone, for one input.
    pub fn chain(operations: impl IntoIterator<Item = Operation>, input: usize) -> Self {
        let (operations, saved) = (operations.into_iter().collect(), SmallVec::new());
        Self { operations, saved, grad_at: 0, of_inputs: smallvec![input] }
    }
}

/// The way from the gradient of one output to the gradients of the inputs.
#[derive(Clone, Debug)]
pub struct Gradient {
    /// Most operators have one. A product has one for each input, and so keeps only what it needs.
    pub passes: SmallVec<[Pass; 1]>,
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
        Self::of([Pass::new(backward, saved, of_inputs)])
    }

    /// These passes, for an operator with one output, which is kept.
    pub fn of(passes: impl IntoIterator<Item = Pass>) -> Self {
        Self { passes: passes.into_iter().collect(), outputs: 1, recompute: false }
    }

    /// The same, with [`recompute`](Self::recompute) set.
    pub fn recomputed(self) -> Self {
        Self { recompute: true, ..self }
    }

    /// For an operator that only moves the elements of its one input. `operations` move them back.
    pub fn moving(operations: impl IntoIterator<Item = Operation>) -> Self {
        Self::of([Pass::chain(operations, 0)]).recomputed()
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
            View::Expand(size) => Self::moving(summed_to(shape, size)),
        }
    }
}

/// The operations that sum a tensor of shape `size` to a `shape` that broadcasts to it.
pub fn summed_to(shape: &[usize], size: &[usize]) -> impl Iterator<Item = Operation> + use<> {
    let dims = DimSet::repeated(shape, size);
    let sum = (dims != DimSet::default()).then(|| Operation::Call(Sum { dims }.into()));
    sum.into_iter().chain([Operation::View(View::Reshape(Dims::from_slice(shape)))])
}
