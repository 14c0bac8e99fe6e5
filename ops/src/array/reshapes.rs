//! The same elements in the same order, borrowed wherever strides can express the new shape.

use ndarray::{ArrayRef, ArrayView, ArrayViewD, Axis, CowArray, Dimension, IxDyn};

use super::{layout, reshaped, run, source};
use crate::{
    Checked, Element, Error, Index, named,
    operators::copy::RowMajorCopy,
    shape::{View, wrap_dim},
};

/// Inserts a dim of size 1, which is `dim` of the result.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::unsqueeze(&array![0, 1], -1)?, array![[0], [1]]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn unsqueeze<T, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<ArrayView<'_, T, D::Larger>, Error> {
    named("unsqueeze", || {
        View::unsqueeze(x.shape(), dim)?;
        Ok(x.view().insert_axis(Axis(wrap_dim("dim", dim, x.ndim() + 1)?)))
    })
}

/// Removes `dim` if its size is 1, and otherwise changes nothing.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::squeeze(&array![[0, 1]], 0)?.shape(), [2]);
/// assert_eq!(ops::squeeze(&array![[0, 1]], 1)?.shape(), [1, 2]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn squeeze<T, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<ArrayViewD<'_, T>, Error> {
    named("squeeze", || {
        let stays = View::squeeze(x.shape(), dim)?.shape(x.shape()).len() == x.ndim();
        let (whole, axis) = (x.view().into_dyn(), Axis(wrap_dim("dim", dim, x.ndim())?));
        Ok(if stays { whole } else { whole.remove_axis(axis) })
    })
}

/// The same elements in row-major order, in `shape`. One -1 is inferred, and 0 means zero.
///
/// It copies only if no strides can express the result. Refuses another number of elements.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let x = array![[0, 1], [2, 3]];
/// assert!(ops::reshape(&x, &[-1])?.is_view());
/// assert_eq!(ops::reshape(&x.t(), &[-1])?, array![0, 2, 1, 3].into_dyn());
/// # Ok::<(), ops::Error>(())
/// ```
pub fn reshape<'a, T: Element, D: Dimension>(
    x: &'a ArrayRef<T, D>,
    shape: &[impl Index],
) -> Result<CowArray<'a, T, IxDyn>, Error> {
    named("reshape", || regroup(x, &View::reshape(x.shape(), shape)?))
}

/// As [`reshape`], but it refuses to copy.
///
/// The exception is an array with a reversed dim, which it may copy. PyTorch accepts a `view` of
/// a `flip`, because its `flip` copies. Ours does not, so that copy is made here instead.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let x = array![[0, 1], [2, 3]];
/// assert_eq!(ops::view(&x, &[4, 1])?.shape(), [4, 1]);
/// assert!(ops::view(&x.t(), &[4]).is_err());
/// # Ok::<(), ops::Error>(())
/// ```
pub fn view<'a, T: Element, D: Dimension>(
    x: &'a ArrayRef<T, D>,
    size: &[impl Index],
) -> Result<CowArray<'a, T, IxDyn>, Error> {
    named("view", || {
        let view = View::reshape(x.shape(), size)?;
        layout(x).check_viewable(&view.shape(x.shape()))?;
        regroup(x, &view)
    })
}

/// Merges the dims `start_dim..=end_dim`, as [`reshape`] would. Refuses them out of order.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::flatten(&array![[[0, 1], [2, 3]]], 1, -1)?.shape(), [1, 4]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn flatten<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    start_dim: impl Index,
    end_dim: impl Index,
) -> Result<CowArray<'_, T, IxDyn>, Error> {
    named("flatten", || regroup(x, &View::flatten(x.shape(), start_dim, end_dim)?))
}

/// The array with its elements adjacent and in row-major order: a copy, unless they already are.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert!(ops::contiguous(&array![[0, 1], [2, 3]].t())?.is_standard_layout());
/// # Ok::<(), ops::Error>(())
/// ```
pub fn contiguous<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
) -> Result<CowArray<'_, T, D>, Error> {
    if x.is_standard_layout() {
        return Ok(x.view().into());
    }
    named("contiguous", || Ok(run::<T, D>(RowMajorCopy, &[source(x)])?.into()))
}

/// Applies a reshape. Where it has to copy, our kernel does so rather than ndarray's iterator.
fn regroup<'a, T: Element, D: Dimension>(
    x: &'a ArrayRef<T, D>,
    view: &View,
) -> Checked<CowArray<'a, T, IxDyn>> {
    let shape = view.shape(x.shape());
    if layout(x).viewed(view).is_some() {
        return Ok(x.to_shape(IxDyn(&shape)).expect("the shape was checked"));
    }
    Ok(reshaped::<T>(run(RowMajorCopy, &[source(x)])?, &shape).into())
}
