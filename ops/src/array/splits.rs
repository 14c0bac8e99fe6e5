//! One dim cut into pieces, each a view.

use ndarray::{ArrayRef, ArrayView, Dimension};

use super::views::restride;
use crate::{Checked, Error, Index, named, shape::Split};

/// Cuts `dim` into pieces of `split_size`; the last may be shorter. An empty dim gives one piece.
///
/// Like every split, it refuses more than [`MAX_PIECES`](crate::MAX_PIECES) pieces.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::split(&array![0, 1, 2], 2, 0)?, [array![0, 1], array![2]]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn split<T, D: Dimension>(
    x: &ArrayRef<T, D>,
    split_size: impl Index,
    dim: impl Index,
) -> Result<Vec<ArrayView<'_, T, D>>, Error> {
    pieces("split", x, Split::by_size(x.shape(), split_size, dim))
}

/// Cuts `dim` into pieces of `sizes`, empty ones included. Refuses sizes that do not add up to it.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::split_with_sizes(&array![0, 1, 2], &[1, 2], 0)?, [array![0], array![1, 2]]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn split_with_sizes<'a, T, D: Dimension>(
    x: &'a ArrayRef<T, D>,
    sizes: &[impl Index],
    dim: impl Index,
) -> Result<Vec<ArrayView<'a, T, D>>, Error> {
    pieces("split_with_sizes", x, Split::with_sizes(x.shape(), sizes, dim))
}

/// Cuts `dim` into exactly `sections` pieces that differ in size by at most 1, longer ones first.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::tensor_split(&array![0, 1, 2, 3], 3, 0)?, [array![0, 1], array![2], array![3]]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn tensor_split<T, D: Dimension>(
    x: &ArrayRef<T, D>,
    sections: impl Index,
    dim: impl Index,
) -> Result<Vec<ArrayView<'_, T, D>>, Error> {
    pieces("tensor_split", x, Split::into_sections(x.shape(), sections, dim))
}

/// [`split`] into pieces of `⌈size / chunks⌉`, which may give fewer than `chunks`.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::chunk(&array![0, 1, 2, 3], 3, 0)?, [array![0, 1], array![2, 3]]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn chunk<T, D: Dimension>(
    x: &ArrayRef<T, D>,
    chunks: impl Index,
    dim: impl Index,
) -> Result<Vec<ArrayView<'_, T, D>>, Error> {
    pieces("chunk", x, Split::into_chunks(x.shape(), chunks, dim))
}

fn pieces<'a, T, D: Dimension>(
    operator: &'static str,
    x: &'a ArrayRef<T, D>,
    split: Checked<Split>,
) -> Result<Vec<ArrayView<'a, T, D>>, Error> {
    let split = named(operator, || split)?;
    Ok(split.views(x.shape()).map(|view| restride(x, &view)).collect())
}
