//! The backend test suite. It is one binary, since linking Burn takes longer than most tests do.

mod catalog;

mod bools;
#[cfg(feature = "remote")]
mod decorator;
mod export;
mod fixtures;
mod functions;
mod fuzz;
#[cfg(any(feature = "wgpu", feature = "cuda"))]
mod gpu;
mod gradients;
mod layers;
mod limits;
mod nn;
mod optim;
mod pool;
mod registry;
mod results;
mod spellings;
mod splits;
mod stock_on_views;
mod storage;
mod threads;
