//! PyTorch's layers, views, reductions and activations for [Burn](https://burn.dev): PyTorch's
//! shapes, tie rules, gradients and refusals, on every device, as fused kernels.
//!
//! ```
//! use burn::prelude::*;
//! use burn_aten::DropDim;
//!
//! let x = Tensor::<2>::from_data([[1.0, 7.0, 7.0], [4.0, 3.0, 2.0]], &Device::flex());
//! let probabilities = burn_aten::softmax(x.clone(), -1);
//! let best: Tensor<1, Int> = burn_aten::argmax(probabilities, -1, DropDim);
//! best.into_data().assert_eq(&[1, 0].into(), false);
//!
//! let refusal = burn_aten::checked::glu(x, -1).unwrap_err();
//! assert_eq!(refusal.to_string(), "glu: the size of dim 1 must be even, but is 3");
//! ```
//!
//! # Four ways in
//!
//! - **Functions** on an ordinary `Tensor`, listed below, and the modules of [`nn`].
//! - **The [`decorator`]**, a backend that hands Burn's own calls to the same kernels.
//! - **`export`**, behind the feature of that name, which runs and trains a model that PyTorch saved.
//! - **The [`registry`]**, which finds operators by PyTorch name and calls them on boxed values.
//!
//! # What holds for every function
//!
//! - It panics on a call that it refuses. Its twin in [`checked`] returns the [`Error`].
//! - A negative dim counts from the end. A dim out of range is refused, and so are a quantized
//!   tensor, a rank above [`MAX_RANK`] and a dtype that the device lacks.
//! - An empty list of dims, [`ALL_DIMS`], reduces every dim, as in PyTorch. Burn's own norms then
//!   reduce none.
//! - Any layout and any size will do, zero included.
//! - Tensors are values. A buffer is reused only if no other handle shares it, so pass the last
//!   handle rather than a clone.
//! - Float results are differentiable. Halves are computed in `f32` and rounded once.
//! - Burn has no 0-dim tensor: where PyTorch returns one, the shape is `[1]`.
//! - Where the rank changes, the new one is inferred from how the result is used. A call that
//!   gives another rank is refused.

#[macro_use]
mod operators;

mod adapters;
#[cfg(feature = "autodiff")]
mod autodiff;
mod composite;
mod dispatch;
mod dtype;
mod extension;
mod markers;
mod memory;
mod range;
mod raw;

pub mod checked;
#[cfg(feature = "cuda")]
pub mod cuda;
pub mod decorator;
#[cfg(feature = "export")]
pub mod export;
#[cfg(feature = "remote")]
pub mod host;
pub mod nn;
#[cfg(feature = "optim")]
pub mod optim;
pub mod pool;
pub mod registry;

pub use burn_aten_ops::{
    ALL_DIMS, Approximate, Error, ErrorKind, Index, MAX_PIECES, MAX_RANK, SlicePlan, WithLod,
};
pub use markers::{DropDim, ItemKind, Keep, KeepDim, NewDims};
pub use operators::{attention::AttentionOptions, cross_entropy::CrossEntropyOptions};
pub use range::SliceRange;
pub use raw::Kind;

/// An array of sizes whose integer types differ, such as a -1 beside sizes from `dims()`.
///
/// ```
/// use burn::prelude::*;
/// use burn_aten::sizes;
///
/// let x = Tensor::<3>::ones([2, 5, 12], &Device::flex());
/// let [batch, length, _] = x.dims();
/// assert_eq!(burn_aten::view(x, sizes![batch, length, -1, 4]).dims(), [2, 5, 3, 4]);
/// ```
#[macro_export]
macro_rules! sizes {
    ($($size:expr),* $(,)?) => {
        [$($crate::Index::to_i64($size)),*]
    };
}

macro_rules! reexport {
    ($($file:ident: $($function:ident)*;)*) => {
        $(pub use operators::$file::{$($function),*};)*
    };
}
operators::with_functions!(reexport);

/// What this project's own tests reach for. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use burn_aten_ops::{cpu, operator, operators, shape};

    pub use crate::extension::{AtenBackend, Primitive, Primitives};
}
