//! PyTorch's views, reductions and activations on [`ndarray`] arrays.
//!
//! The functions take arrays of any layout and run on SIMD and on rayon's threads. Shapes, tie
//! rules and refusals are PyTorch's, and the bits do not depend on the number of threads.
//!
//! Views and extrema are exact. On random `f32` rows within ±4, the other results are measured to
//! lie within 8 units in the last place of the true value, and gelu's within 21. The errors of gelu
//! and softmax grow in their tails, and that of `log_softmax` near zero.
//!
//! ```
//! use burn_aten_ops as ops;
//! use ndarray::array;
//!
//! let x = array![[1.0f32, 7.0, 7.0], [4.0, 3.0, 2.0]];
//! let (values, indices) = ops::max_dim(&x, -1, false)?;
//! assert_eq!(values, array![7.0, 4.0].into_dyn());
//! assert_eq!(indices, array![1, 0].into_dyn());
//!
//! let refusal = ops::softmax(&x, 2).unwrap_err();
//! assert_eq!(refusal.to_string(), "softmax: dim 2 is out of range for a tensor of rank 2");
//! # Ok::<(), ops::Error>(())
//! ```
//!
//! This crate knows nothing of Burn. `burn-aten` builds on its hidden modules, `plan` and `cpu`,
//! which may change in any release.

mod array;
mod dtype;
mod error;
mod index;

#[doc(hidden)]
pub mod cpu;
#[doc(hidden)]
pub mod plan;

pub use array::{
    activations::*, lod::*, reductions::*, reshapes::*, slice_plan::SlicePlan, softmax::*,
    splits::*, views::*,
};
pub use dtype::{DType, Element, Float};
pub use error::{Error, ErrorKind};
pub use index::{ALL_DIMS, Index};
pub use plan::{Approximate, MAX_PIECES, MAX_RANK};
