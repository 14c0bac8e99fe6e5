//! CPU reductions that take more than a single `fold`, as building blocks for the operators.

#![forbid(unsafe_code)]

pub mod exponentials;
mod extremum;
pub mod powers;
pub mod squares;

pub use extremum::{Encoding, first_extremum};
