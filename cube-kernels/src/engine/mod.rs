//! How a device walks a task. There is one entry point, which a [`Kernel`] and a [`Program`]
//! specialise.

mod buffer;
mod cache;
pub mod geometry;
mod kernel;
mod lanes;
mod map;
mod moves;
mod reduction;
mod rowwise;
mod states;
mod team;
mod tile;

use cubecl::prelude::*;

pub use kernel::Kernel;
pub use team::Team;

use crate::{number::compute_in, plan::Program};
use buffer::Buffer;
use geometry::{Geometry, this_unit};

#[cube(launch_unchecked, address_type = "dynamic")]
pub fn aten(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    geometry: &Geometry,
    #[comptime] program: Program,
    #[comptime] kernel: Kernel,
) {
    compute_in(program.dtype);
    if CUBE_POS < geometry.cubes {
        kernel::inline(inputs, outputs, &this_unit(geometry, program), kernel);
    }
}
