//! The GPU kernels without fusion, under real limits and under small ones that force each plan.
//!
//! The calls are the samples of every operator, and the reference is their scalar mathematics.

mod adapter;
mod harness;
mod plans;
mod products;
mod values;
