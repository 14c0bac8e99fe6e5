//! The GPU kernels without fusion, under real limits and under small ones that force each plan.
//!
//! The reference is the CPU kernels, which the other modules check against PyTorch.

mod adapter;
mod harness;
mod plans;
mod values;
