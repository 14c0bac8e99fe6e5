//! Lists of tensors that carry Paddle's level-of-detail offsets.

use crate::{Checked, ErrorKind};

/// An array or a tensor with its *level of detail* (LoD), which is how the framework PaddlePaddle
/// batches sequences of unequal length without padding.
///
/// The sequences are packed along the first dim, and offsets mark their bounds: `[0, 1, 3]` is one
/// sequence of one row, then one of two. `reverse_list` carries the offsets along, and nothing
/// here reads them.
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
