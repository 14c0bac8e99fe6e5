//! Starts a backward pass from a given cotangent, as PyTorch's `y.backward(cotangent)` does.
//!
//! Burn can only start from a tensor of ones, and filling one as large as the result would take
//! longer than the backward pass that is being timed.

// `NdArray` is deprecated, and still supported.
#![cfg_attr(feature = "ndarray", allow(deprecated))]

use burn::backend::autodiff::checkpoint::{base::Checkpointer, strategy::CheckpointStrategy};
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind, unary};
use burn::backend::{
    Autodiff, Backend, Dispatch, TensorMetadata, backend_extension, tensor::FloatTensor,
};
use burn::prelude::{Shape, Tensor};

/// A single zero, whose backward pass hands `cotangent` to `y`.
pub fn root<const D: usize>(y: Tensor<D>, cotangent: Tensor<D>) -> Tensor<1> {
    let (y, cotangent) = (y.into_dispatch(), cotangent.autodiff().into_dispatch());
    Tensor::from_dispatch(<Dispatch as RootOps>::root(y, cotangent))
}

#[backend_extension(
    Flex,
    NdArray: cfg(feature = "ndarray"),
    Cube: cfg(any(feature = "wgpu", feature = "cuda")),
    Remote: cfg(feature = "remote"),
    Autodiff,
)]
trait RootOps: Backend {
    fn root(y: FloatTensor<Self>, cotangent: FloatTensor<Self>) -> FloatTensor<Self> {
        Self::float_zeros(Shape::new([1]), &y.device(), cotangent.dtype().into())
    }
}

impl RootOps for burn::backend::Flex {}
#[cfg(feature = "ndarray")]
impl RootOps for burn::backend::NdArray {}
#[cfg(any(feature = "wgpu", feature = "cuda"))]
impl RootOps for burn::backend::Cube {}
#[cfg(feature = "remote")]
impl RootOps for burn::backend::Remote {}

impl<B: RootOps, C: CheckpointStrategy> RootOps for Autodiff<B, C> {
    fn root(y: FloatTensor<Self>, cotangent: FloatTensor<Self>) -> FloatTensor<Self> {
        let ((y, node), cotangent) = (y.into_parts(), cotangent.into_primitive());
        let zero = B::root(y, cotangent.clone());
        match Root.prepare::<C>([node]).compute_bound().stateful() {
            OpsKind::Tracked(step) => step.finish(cotangent, zero),
            OpsKind::UnTracked(step) => step.finish(zero),
        }
    }
}

#[derive(Debug)]
struct Root;

impl<B: Backend> Backward<B, 1> for Root {
    type State = FloatTensor<B>;

    fn backward(self, ops: Ops<Self::State, 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        unary::<B, _>(ops.parents, ops.node, gradients, |_| ops.state);
    }
}
