//! How a kernel meets tensors of any layout. `docs/cpu.md` has a picture.
//!
//! A *lane* is the elements that reduce to one result, such as a row of a softmax. A [`Nest`] lists
//! a kernel's tensors, each in a *slot*. Running it cuts the lanes into [`Group`]s, and each group
//! into [`Tile`]s: blocks that fit in cache, whose rows run along the direction that is best for
//! vectors. A tile is read where it lies if it can be, and is otherwise staged in a small buffer.
//! Kernels only fold and map over tiles, so each serves every dtype, layout and dim.
//!
//! The cuts depend on the shapes and strides alone. So do the results, bit for bit.

/// Calls a method or function whose last argument is a formula: a closure that must be inlined.
macro_rules! with {
    ($($callee:ident).+($($argument:expr),*), $formula:expr) => {
        $($callee).+($($argument,)* #[inline(always)] $formula)
    };
}
pub(crate) use with;

mod group;
mod lanes;
mod nest;
mod pass;
mod schedule;
mod slot;
mod staging;
mod tile;
mod tiling;

pub use group::Group;
pub use lanes::{Lanes, lanewise};
pub use nest::{FloatKernel, KeyKernel, Nest};
pub(crate) use pass::BAND;
pub use schedule::Cost;
use schedule::Walk;
pub use slot::{In, LaneOut, Out};
pub use tile::Tile;
pub(crate) use tiling::LanesAre;
use tiling::Region;
