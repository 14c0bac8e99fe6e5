//! PyTorch's views, reductions and activations on [`ndarray`] arrays.
//!
//! The functions take arrays of any layout and run on SIMD and on rayon's threads. Shapes, tie
//! rules and refusals are PyTorch's, and the bits do not depend on the number of threads.
//!
//! Views and extrema are exact. The other results are mostly within a few units in the last place,
//! and further off in the tails of gelu and softmax. The manual's `docs/accuracy.md` has the figures.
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
//! A few functions follow other frameworks, for code that is ported from them:
//!
//! - [`slice_axes`], [`reverse`] and [`reverse_list`] take the arguments of PaddlePaddle (Paddle).
//! - [`gelu_out`], [`glu_out`], [`softmax_out`] and [`log_softmax_out`] write into an array that
//!   the caller can reuse. They follow ExecuTorch, PyTorch's runtime for embedded devices.
//!
//! This crate knows nothing of Burn. `burn-aten` builds on its hidden items, which may change in any
//! release.

mod array;
mod dtype;
mod error;
mod folds;
mod index;

#[doc(hidden)]
pub mod cpu;
#[doc(hidden)]
pub mod operator;
#[doc(hidden)]
pub mod operators;
#[doc(hidden)]
pub mod series;
#[doc(hidden)]
pub mod shape;

pub use array::{
    lod::WithLod,
    reshapes::{contiguous, flatten, reshape, squeeze, unsqueeze, view},
    slice_plan::SlicePlan,
    splits::{chunk, split, split_with_sizes, tensor_split},
    views::{
        expand, flip, item, narrow, permute, reverse, reverse_list, select, slice, slice_axes,
        slice_planned, sym_size, t, transpose,
    },
};
pub use dtype::{DType, Element, Float};
pub use error::{Error, ErrorKind};
pub use index::{ALL_DIMS, Index};
pub use operators::{
    activation::{Approximate, gelu, gelu_out, silu},
    arg_extremum::{argmax, argmax_all, argmin, argmin_all, max_dim, min_dim},
    extrema::{amax, amin, aminmax, max, min},
    gate::{geglu, swiglu},
    glu::{glu, glu_out},
    norm::{complex_norm, complex_norm_out, norm, norm_dims, vector_norm},
    rms_norm::{rms_norm, rms_norm_weighted},
    softmax::{
        log_softmax, log_softmax_as, log_softmax_out, safe_softmax, softmax, softmax_as,
        softmax_out,
    },
};
pub use shape::{MAX_PIECES, MAX_RANK};
#[doc(hidden)]
pub use {
    array::lod::reverse_filled,
    error::{Checked, named},
};
