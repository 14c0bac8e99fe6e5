//! The folds over a lane that take more than one pass of a formula.

#![forbid(unsafe_code)]

pub mod exponentials;
mod extremum;
pub mod powers;
pub mod squares;

pub use extremum::{Encoding, first_extremum};
