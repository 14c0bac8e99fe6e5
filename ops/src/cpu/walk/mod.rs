//! Traversal: how a kernel meets tensors of any layout.
//!
//! A *lane* is the elements that reduce to one result, such as a row of a softmax. A [`Nest`] cuts
//! the lanes into [`Group`]s, and each group into [`Tile`]s: blocks that fit in cache, whose rows
//! run along the direction that is best for vectors. A tile is read where it lies if it can be, and
//! otherwise staged in a small buffer. Kernels only fold and map over tiles, so each serves every
//! dtype, layout and dim.
//!
//! The cuts depend on the shapes and strides alone. So do the results, bit for bit.

mod group;
mod lanes;
mod nest;
mod pass;
mod stage;
mod tile;
mod tiling;

pub(super) use group::Group;
pub(super) use lanes::{Lanes, lanewise};
pub(super) use nest::{Cost, FloatKernel, KeyKernel, Nest};
pub(super) use pass::BAND;
pub(super) use tile::Tile;
pub(super) use tiling::{LanesAre, Region};
