//! Sample calls of every operator, and what each must give.
//!
//! They feed the tests of the CPU kernels, of the GPU kernels and of their CUDA form. An operator
//! that has no file in `operators` does not compile.

#![expect(missing_docs, reason = "only this project's tests use it")]

mod case;
pub mod generate;
pub mod host;
mod operators;
mod problem;
pub mod reference;

pub use case::Case;
pub use problem::{Problem, Recipe, Sample};
