//! A tensor's place in a nest. The type tells what a kernel may do with it.

use crate::DType;

/// A slot to read.
#[derive(Clone, Copy, Debug)]
pub struct In(pub(super) usize);

/// A slot to write, with an element for each position of the nest.
#[derive(Clone, Copy, Debug)]
pub struct Out(pub(super) usize);

/// A slot to write, with an element for each lane.
#[derive(Clone, Copy, Debug)]
pub struct LaneOut(pub(super) usize);

/// What a slot is for. It is checked again at each use, since a slot may be of another nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Unused,
    Input,
    /// An input with no memory, whose elements are their own positions.
    Positions,
    Output,
    LaneOutput,
}

/// What a slot holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub role: Role,
    pub dtype: DType,
    /// The same for all views of one tensor.
    pub base: *mut u8,
    /// From there to the first element. An array's base is its first element, so a view of a
    /// reversed one has a negative offset.
    pub offset: isize,
}

impl Slot {
    pub const UNUSED: Self =
        Self { role: Role::Unused, dtype: DType::U8, base: std::ptr::null_mut(), offset: 0 };

    pub fn is_written(&self) -> bool {
        matches!(self.role, Role::Output | Role::LaneOutput)
    }

    /// The address of the element that lies `at` elements from the first.
    pub fn address(&self, at: isize) -> *mut u8 {
        self.base.wrapping_offset((self.offset + at) * self.dtype.size() as isize)
    }
}
