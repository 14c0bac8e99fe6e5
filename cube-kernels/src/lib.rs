//! The GPU side of `burn-aten`: CubeCL kernels, and the plans that launch them.
//!
//! [`plan`] turns a checked call, its inputs' layouts and a device's limits into plain data, and
//! needs neither CubeCL nor a device. With the `cubecl` feature, `run` executes a plan.
//!
//! This crate knows nothing of Burn. It serves `burn-aten`, and may change in any release.

#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "cubecl")]
mod kernels;
#[cfg(feature = "cubecl")]
mod launch;
#[cfg(all(test, feature = "nvrtc-test"))]
mod nvrtc;
pub mod plan;

#[cfg(feature = "cubecl")]
pub use launch::{limits, may_refuse, run};
