//! The states that lanes fold into: see [`Fold`](crate::formula::Fold).
//!
//! A merge that needs a maximum shares that with its team first, and then only plain sums.

pub mod classes;
pub mod extremum;
pub mod moments;
pub mod powers;
pub mod softmax;
pub mod sum;
pub mod whole_powers;
