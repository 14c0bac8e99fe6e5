//! The kernels: one entry point, which a [`Program`] specialises.
//!
//! `traversal` moves elements and knows no operator; `operators` computes and knows no address;
//! `state` joins the two. All arithmetic is scalar, as GPUs execute it: vectors only load and store.

// A kernel's unrolled loops index at compile time, and cannot use iterators.
#![allow(clippy::needless_range_loop)]

mod buffer;
pub mod geometry;
mod math;
mod number;
mod operators;
mod state;
mod team;
mod transpose;
mod traversal;

use cubecl::prelude::*;

use crate::plan::{Program, Stage};
use buffer::Buffer;
use geometry::Geometry;
use number::compute_in;
pub use number::elem_type;
use transpose::transpose_square;
use traversal::{fold_lanes, map_elements, scatter_lanes};

#[cube(launch_unchecked, address_type = "dynamic")]
pub fn aten(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    geometry: &Geometry,
    #[comptime] program: Program,
) {
    compute_in(program.dtype);
    match program.stage {
        Stage::Map => map_elements(inputs, outputs, geometry, program),
        Stage::Transpose => transpose_square(inputs, outputs, geometry, program),
        Stage::Scatter => scatter_lanes(inputs, outputs, geometry, program),
        _ => fold_lanes(inputs, outputs, geometry, program),
    }
}
