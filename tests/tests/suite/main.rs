//! The backend test suite. It is one binary, since linking Burn takes longer than most tests do.

mod catalog;

mod bools;
#[cfg(feature = "remote")]
mod decorator;
mod fixtures;
mod functions;
mod fuzz;
#[cfg(any(feature = "wgpu", feature = "cuda"))]
mod gpu;
mod gradients;
mod handover;
mod limits;
mod nn;
mod registry;
mod splits;
mod storage;
mod threads;
