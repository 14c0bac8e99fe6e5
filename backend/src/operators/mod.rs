//! Each operator, once, on [`Raw`](crate::raw::Raw) tensors: check, call, reshape.
//!
//! The typed functions and the registry are two thin ways into these. A tensor is moved all the
//! way to its kernel, since a second handle would keep the kernel from reusing its buffer.

mod activations;
mod reductions;
mod views;

pub(crate) use activations::*;
pub(crate) use reductions::*;
pub(crate) use views::*;

use burn_aten_ops::plan::{Call, Checked};

use crate::raw::Raw;

/// Runs a call that has one output.
fn run(call: &Call, inputs: impl IntoIterator<Item = Raw>, out: Option<Raw>) -> Checked<Raw> {
    Ok(Raw::call(call, inputs, out)?.pop().expect("every call has an output"))
}
