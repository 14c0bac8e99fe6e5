//! Views that pick or reorder elements. All of them borrow their input.

use ndarray::{ArrayBase, ArrayRef, ArrayView, ArrayViewD, Axis, Data, Dimension, IxDyn, Slice};

use super::{
    lod::{WithLod, reverse_filled},
    slice_plan::SlicePlan,
};
use crate::{
    Checked, Error, Index, named,
    shape::{View, check, wrap_dim},
};

/// Every `step`-th position of `start..end` along `dim`. Negative bounds count from the end, then
/// both are clamped; `None` leaves a side open.
///
/// Refuses a step below 1 and a 0-dim array.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::slice(&array![0, 1, 2, 3, 4], 0, -4, None, 2)?, array![1, 3]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn slice<T, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    start: impl Into<Option<i64>>,
    end: impl Into<Option<i64>>,
    step: impl Index,
) -> Result<ArrayView<'_, T, D>, Error> {
    borrowed("slice", x, View::slice(x.shape(), dim, start.into(), end.into(), step))
}

/// Slices several dims at once: `starts[i]..ends[i]` of each `axes[i]`, with the bounds read as in
/// [`slice()`]. This is `paddle.slice`, for code that is ported from the framework PaddlePaddle.
///
/// An axis that is named twice takes its last bounds. Refuses lists of unequal length.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let x = array![[0, 1, 2], [3, 4, 5]];
/// assert_eq!(ops::slice_axes(&x, &[0, 1], &[1, 0], &[9, -1])?, array![[3, 4]]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn slice_axes<'a, T, D: Dimension>(
    x: &'a ArrayRef<T, D>,
    axes: &[impl Index],
    starts: &[impl Index],
    ends: &[impl Index],
) -> Result<ArrayView<'a, T, D>, Error> {
    borrowed("slice_axes", x, View::slice_axes(x.shape(), axes, starts, ends))
}

/// [`slice_axes`] by a plan. Refuses an array of another shape than the plan's.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let plan = ops::SlicePlan::new(&[3], &[0], &[1], &[3])?;
/// assert_eq!(ops::slice_planned(&array![0, 1, 2], &plan)?, array![1, 2]);
/// assert!(ops::slice_planned(&array![0, 1], &plan).is_err());
/// # Ok::<(), ops::Error>(())
/// ```
pub fn slice_planned<'a, T, D: Dimension>(
    x: &'a ArrayRef<T, D>,
    plan: &SlicePlan,
) -> Result<ArrayView<'a, T, D>, Error> {
    named("slice_planned", || Ok(restride(x, plan.view_of(x.shape())?)))
}

/// Position `index` of `dim`, without that dim. Refuses an index out of range and a 0-dim array.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::select(&array![[0, 1], [2, 3]], 1, -1)?, array![1, 3]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn select<T, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    index: impl Index,
) -> Result<ArrayView<'_, T, D::Smaller>, Error> {
    named("select", || {
        let [slice, _] = View::select(x.shape(), dim, index)?;
        let axis = Axis(wrap_dim("dim", dim, x.ndim())?);
        let selected = restride(x, &slice).into_dyn().remove_axis(axis);
        Ok(selected.into_dimensionality().expect("one dim was removed"))
    })
}

/// `length` positions of `dim` from `start`, which may count from the end.
///
/// Unlike [`slice()`], it refuses a range that leaves the dim.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::narrow(&array![0, 1, 2, 3], 0, -3, 2)?, array![1, 2]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn narrow<T, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    start: impl Index,
    length: impl Index,
) -> Result<ArrayView<'_, T, D>, Error> {
    borrowed("narrow", x, View::narrow(x.shape(), dim, start, length))
}

/// Reorders the dims: dim `i` of the result is `dims[i]`. Refuses a repeated or missing dim.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::permute(&array![[[0, 1, 2]]], &[-1, 0, 1])?.shape(), [3, 1, 1]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn permute<'a, T, D: Dimension>(
    x: &'a ArrayRef<T, D>,
    dims: &[impl Index],
) -> Result<ArrayView<'a, T, D>, Error> {
    borrowed("permute", x, View::permute(x.shape(), dims))
}

/// Swaps two dims.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::transpose(&array![[0, 1]], 0, -1)?, array![[0], [1]]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn transpose<T, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim0: impl Index,
    dim1: impl Index,
) -> Result<ArrayView<'_, T, D>, Error> {
    borrowed("transpose", x, View::transpose(x.shape(), dim0, dim1))
}

/// Transposes a matrix, and leaves a lower rank as it is. Refuses a higher one.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::t(&array![[0, 1]])?, array![[0], [1]]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn t<T, D: Dimension>(x: &ArrayRef<T, D>) -> Result<ArrayView<'_, T, D>, Error> {
    borrowed("t", x, View::t(x.shape()))
}

/// Reverses each of `dims`. Refuses a repeated dim.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::flip(&array![[0, 1], [2, 3]], &[-1])?, array![[1, 0], [3, 2]]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn flip<'a, T, D: Dimension>(
    x: &'a ArrayRef<T, D>,
    dims: &[impl Index],
) -> Result<ArrayView<'a, T, D>, Error> {
    borrowed("flip", x, View::flip(x.shape(), dims))
}

/// As [`flip`], but a repeated axis counts once. This is `paddle.reverse`, for code that is ported
/// from the framework PaddlePaddle.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::reverse(&array![0, 1, 2], &[0, -1])?, array![2, 1, 0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn reverse<'a, T, D: Dimension>(
    x: &'a ArrayRef<T, D>,
    axes: &[impl Index],
) -> Result<ArrayView<'a, T, D>, Error> {
    borrowed("reverse", x, View::reverse(x.shape(), axes))
}

/// Reverses the order of a list, as `paddle.reverse` does. Each array keeps its data and its
/// [offsets](WithLod). Refuses an array with no elements.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let first = ops::WithLod::new(array![0, 1, 2], vec![vec![0, 1, 3]]);
/// let second = ops::WithLod::new(array![3], vec![]);
/// assert_eq!(ops::reverse_list(vec![first.clone(), second.clone()])?, [second, first]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn reverse_list<S: Data, D: Dimension>(
    list: Vec<WithLod<ArrayBase<S, D>>>,
) -> Result<Vec<WithLod<ArrayBase<S, D>>>, Error> {
    named("reverse_list", || reverse_filled(list, |item| item.data.is_empty()))
}

/// Repeats dims of size 1, and adds leading dims, to reach `size`. A -1 keeps a dim as it is.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::expand(&array![0, 1], &[2, -1])?, array![[0, 1], [0, 1]].into_dyn());
/// # Ok::<(), ops::Error>(())
/// ```
pub fn expand<'a, T, D: Dimension>(
    x: &'a ArrayRef<T, D>,
    size: &[impl Index],
) -> Result<ArrayViewD<'a, T>, Error> {
    named("expand", || {
        let shape = View::expand(x.shape(), size)?.shape(x.shape());
        Ok(x.broadcast(IxDyn(&shape)).expect("the shape was checked"))
    })
}

/// The only element. Refuses an array with more or fewer.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::item(&array![[7]])?, 7);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn item<T: Copy, D: Dimension>(x: &ArrayRef<T, D>) -> Result<T, Error> {
    named("item", || check::item(x.shape()))?;
    Ok(*x.first().expect("there is one element"))
}

/// The size of `dim`. Unlike the other functions, it refuses a negative dim.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::sym_size(&array![[0, 1, 2]], 1)?, 3);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn sym_size<T, D: Dimension>(x: &ArrayRef<T, D>, dim: impl Index) -> Result<usize, Error> {
    named("sym_size", || check::sym_size(x.shape(), dim))
}

fn borrowed<'a, T, D: Dimension>(
    operator: &'static str,
    x: &'a ArrayRef<T, D>,
    view: Checked<View>,
) -> Result<ArrayView<'a, T, D>, Error> {
    named(operator, || Ok(restride(x, &view?)))
}

/// Applies a view that keeps the rank.
pub(super) fn restride<'a, T, D: Dimension>(
    x: &'a ArrayRef<T, D>,
    view: &View,
) -> ArrayView<'a, T, D> {
    match view {
        View::Slice(spans) => x.slice_each_axis(|axis| {
            let span = spans[axis.axis.index()];
            Slice::from(span.start..span.end()).step_by(span.step as isize)
        }),
        View::Permute(dims) => {
            let mut order = x.raw_dim();
            dims.iter().enumerate().for_each(|(place, &dim)| order[place] = dim);
            x.view().permuted_axes(order)
        }
        View::Flip(dims) => x.slice_each_axis(|axis| {
            Slice::new(0, None, if dims.contains(axis.axis.index()) { -1 } else { 1 })
        }),
        View::Reshape(_) | View::Expand(_) => unreachable!("these may change the rank"),
    }
}
