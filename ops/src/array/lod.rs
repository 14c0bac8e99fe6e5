//! Lists of tensors that carry Paddle's level-of-detail offsets.

use crate::{Checked, ErrorKind};

/// An array or a tensor with its level of detail (LoD): the boundaries of the nested sequences
/// that are packed along its first dim. The offsets are carried along, and never read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WithLod<T> {
    /// The packed sequences.
    pub data: T,
    /// The offsets of each level, outermost first. It may be empty.
    pub lod: Vec<Vec<usize>>,
}

impl<T> WithLod<T> {
    /// Attaches `lod` to `data`.
    pub fn new(data: T, lod: Vec<Vec<usize>>) -> Self {
        Self { data, lod }
    }
}

/// The rule of `paddle.reverse` on a list, whatever its elements are.
#[doc(hidden)]
pub fn reverse_filled<T>(mut list: Vec<T>, is_empty: impl Fn(&T) -> bool) -> Checked<Vec<T>> {
    if let Some(position) = list.iter().position(is_empty) {
        let argument = format!("element {position} of the list");
        return Err(ErrorKind::invalid(argument, "a tensor with data", "empty"));
    }
    list.reverse();
    Ok(list)
}
