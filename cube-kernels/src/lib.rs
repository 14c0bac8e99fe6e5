//! The GPU side of `burn-aten`: CubeCL kernels, and the plans that launch them.
//!
//! This crate knows nothing of Burn. It serves `burn-aten`, and may change in any release.

// An operator's file in `operators` holds its formulas, and turns its call into tasks. `plan` decides
// how a device walks each task, and `engine` walks it. Neither knows any operator.

#![cfg(feature = "cubecl")]
// A kernel's unrolled loops index at compile time, and cannot use iterators.
#![allow(clippy::needless_range_loop)]

#[cfg(feature = "cuda")]
#[doc(hidden)]
pub mod cuda;
mod engine;
mod folds;
mod formula;
mod math;
mod number;
#[cfg(all(test, feature = "nvrtc-test"))]
mod nvrtc;
#[cfg(feature = "offline")]
#[doc(hidden)]
pub mod offline;
mod operators;
#[doc(hidden)]
pub mod plan;
mod run;

#[doc(hidden)]
pub use operators::is_ours;
#[doc(hidden)]
pub use run::{buffer_size, limits, may_refuse, run, weighted_sum};
