//! A split whose backward pass is linear in its pieces.
//!
//! Burn's nodes have one output, so a piece would have to pad its gradient to the size of the whole.
//! Instead each piece has two nodes: `whole → Collect → Deposit`. A `Deposit` leaves its gradient in
//! a list that all the pieces share. Burn runs deeper nodes first, so every deposit of a pass is made
//! before the first `Collect` runs, and that one joins them. The others find the list empty.
//!
//! One hub node for all pieces would do too, but the first backward pass would use it up, and another
//! pass through another piece of a leaf would fail.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use burn_aten_ops::{
    Checked,
    operator::Operation,
    operators::join::Join,
    shape::{Dims, Split, View},
};
use burn_autodiff::{
    Autodiff,
    checkpoint::{base::Checkpointer, strategy::CheckpointStrategy},
    grads::Gradients,
    ops::{Backward, Ops, OpsKind},
};
use burn_backend::{TensorMetadata, tensor::FloatTensor};

use super::node::{Kept, Recompute, float, rerun};
use crate::extension::{AtenBackend, Primitive, Primitives};

/// The pieces of `whole`, which is tracked.
pub(super) fn record<B: AtenBackend, C: CheckpointStrategy>(
    split: &Split,
    whole: &FloatTensor<Autodiff<B, C>>,
) -> Checked<Primitives<Autodiff<B, C>>> {
    let (shape, dim) = (whole.shape(), split.dim());
    let shared = Arc::new(Shared::<B> { dim, len: shape[dim], deposits: Mutex::default() });
    let tensors = B::split(split, Primitive::Float(whole.primitive().clone()))?;
    let pieces = split.spans().zip(split.views(&shape)).zip(tensors).enumerate();
    let attached = pieces.map(|(index, ((span, slice), tensor))| {
        let (piece, tensor) =
            (Piece { index, start: span.start, shared: shared.clone() }, float(tensor));
        let unchanged = View::Reshape(Dims::from_slice(&tensor.shape()));
        let inner = attach::<B, C, _>(Collect, piece.clone(), whole, slice, tensor.clone());
        Primitive::Float(attach::<B, C, _>(Deposit, piece, &inner, unchanged, tensor))
    });
    Ok(attached.collect())
}

/// Adds `node` to the graph. Its `output` is `view` of `parent`.
fn attach<B: AtenBackend, C: CheckpointStrategy, N: Backward<B, 1, State = Piece<B>>>(
    node: N,
    piece: Piece<B>,
    parent: &FloatTensor<Autodiff<B, C>>,
    view: View,
    output: FloatTensor<B>,
) -> FloatTensor<Autodiff<B, C>> {
    let recompute =
        Recompute::<B> { operation: Operation::View(view), inputs: vec![Kept::Node(parent.id())] };
    let node = node.prepare::<C>([parent.node()]).memory_bound().retro_forward(recompute);
    let OpsKind::Tracked(node) = node.parents([parent]).stateful() else {
        unreachable!("the whole is tracked")
    };
    node.finish(piece, output)
}

/// By the index of a piece: where it starts, and its gradient.
type Deposits<B> = BTreeMap<usize, (usize, FloatTensor<B>)>;

#[derive(Debug)]
struct Shared<B: AtenBackend> {
    dim: usize,
    /// The size of that dim in the whole.
    len: usize,
    deposits: Mutex<Deposits<B>>,
}

#[derive(Clone, Debug)]
struct Piece<B: AtenBackend> {
    index: usize,
    start: usize,
    shared: Arc<Shared<B>>,
}

impl<B: AtenBackend> Piece<B> {
    fn deposits(&self) -> MutexGuard<'_, Deposits<B>> {
        self.shared.deposits.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug)]
struct Deposit;

impl<B: AtenBackend> Backward<B, 1> for Deposit {
    type State = Piece<B>;

    fn backward(self, ops: Ops<Piece<B>, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let piece = &ops.state;
        piece.deposits().insert(piece.index, (piece.start, grads.consume::<B>(&ops.node)));
    }
}

#[derive(Debug)]
struct Collect;

impl<B: AtenBackend> Backward<B, 1> for Collect {
    type State = Piece<B>;

    fn backward(self, ops: Ops<Piece<B>, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (piece, [Some(whole)]) = (&ops.state, &ops.parents) else {
            unreachable!("the whole is tracked")
        };
        let Shared { dim, len, .. } = *piece.shared;
        // Burn synchronises a distributed parameter once each of its children has given a gradient.
        let mut taken: Vec<_> = if whole.distributed_params.is_some() {
            piece.deposits().remove(&piece.index).into_iter().collect()
        } else {
            std::mem::take(&mut *piece.deposits()).into_values().collect()
        };
        // An empty piece adds nothing, and `Join` takes one only by itself.
        let is_filled = |(_, grad): &(usize, FloatTensor<B>)| grad.shape()[dim] > 0;
        if taken.iter().any(is_filled) {
            taken.retain(is_filled);
        } else {
            taken.truncate(1);
        }
        if taken.is_empty() {
            return;
        }
        let (starts, pieces) =
            taken.into_iter().map(|(start, grad)| (start, Primitive::Float(grad))).unzip();
        let join = Operation::Call(Join { dim, len, starts }.into());
        grads.register::<B>(whole.id, float(rerun::<B>("backward", &join, pieces).remove(0)));
    }
}
