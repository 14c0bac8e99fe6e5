//! Views of some of the elements.

use burn::tensor::Int;

use super::{item::read, prelude::*};
use crate::{SliceRange, registry::convert::Start};

functions! {
    /// Every `step`-th position of `start..end` along `dim`: Python's `x[start:end:step]`.
    ///
    /// Negative bounds count from the end, then both are clamped; `None` leaves a side open.
    /// Refuses a step below 1. For bounds that are `usize`, use [`slice_range`].
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1, Int>::arange(0..5, &device);
    /// burn_aten::slice(x, 0, -4, None, 2).into_data().assert_eq(&[1, 3].into(), false);
    /// ```
    fn slice[const D: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
        start: impl Into<Option<i64>>,
        end: impl Into<Option<i64>>,
        step: impl Index,
    ) -> Tensor<D, K> {
        rearrange(x, |shape| View::slice(shape, dim, start.into(), end.into(), step))
    }

    /// [`slice`](fn@slice) by a range of any integer type: `a..b`, `..b`, `a..`, or with a step, Burn's
    /// `s![a..b;step]`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1, Int>::arange(0..6, &device);
    /// let [length] = x.dims();
    /// let half = burn_aten::slice_range(x.clone(), 0, length / 2..);
    /// half.into_data().assert_eq(&[3, 4, 5].into(), false);
    /// burn_aten::slice_range(x, 0, s![1..-1;2]).into_data().assert_eq(&[1, 3].into(), false);
    /// ```
    fn slice_range[const D: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
        range: impl SliceRange,
    ) -> Tensor<D, K> {
        let (start, end, step) = range.bounds();
        rearrange(x, |shape| View::slice(shape, dim, start, end, step))
    }

    /// Position `index` of `dim`, without that dim: `R` is `D - 1`, or 1 for a vector.
    ///
    /// A negative index counts from the end. Refuses one out of range.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2, Int>::from_data([[0, 1], [2, 3]], &device);
    /// let column: Tensor<1, Int> = burn_aten::select(x, 1, -1);
    /// column.into_data().assert_eq(&[1, 3].into(), false);
    /// ```
    fn select[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
        index: impl Index,
    ) -> Tensor<R, K> {
        apply(x, |x| pick(x, dim, index))
    }

    /// `length` positions of `dim` from `start`, which may count from the end.
    ///
    /// The length may be 0. Refuses a negative one, and a range that leaves the dim.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1, Int>::arange(0..4, &device);
    /// burn_aten::narrow(x, 0, -3, 2).into_data().assert_eq(&[1, 2].into(), false);
    /// ```
    fn narrow[const D: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
        start: impl Index,
        length: impl Index,
    ) -> Tensor<D, K> {
        rearrange(x, |shape| View::narrow(shape, dim, start, length))
    }

    /// [`narrow`] from a start that is held in a tensor. Reading it waits for the device.
    ///
    /// Refuses a `start` that has not exactly one element.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1, Int>::arange(0..4, &device);
    /// let y = burn_aten::narrow_at(x, 0, Tensor::from_data([2], &device), 2);
    /// y.into_data().assert_eq(&[2, 3].into(), false);
    /// ```
    fn narrow_at[const D: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
        start: Tensor<1, Int>,
        length: impl Index,
    ) -> Tensor<D, K> {
        let start = narrow_start(Raw::from_tensor(start)?)?;
        rearrange(x, |shape| View::narrow(shape, dim, start, length))
    }
}

rows! { ATEN;
    "slice.Tensor" (
        this: AnyTensor, dim: i64 = 0, start: Option<i64> = NONE, end: Option<i64> = NONE,
        step: i64 = 1
    ) => this.viewed(|shape| View::slice(shape, dim, start, end, step));
    "select.int" (this: AnyTensor, dim: i64, index: i64)
        => this.each_part(|x| pick(x, dim, index));
    "narrow.default" | "narrow.Tensor" (this: AnyTensor, dim: i64, start: Start, length: i64)
        => this.viewed(|shape| View::narrow(shape, dim, start.0, length));
}

fn pick(x: Raw, dim: impl Index, index: impl Index) -> Checked<Raw> {
    let [slice, reshape] = View::select(&x.shape(), dim, index)?;
    x.view(&slice)?.view(&reshape)
}

/// The `start` of a `narrow` that is given as a tensor.
pub(crate) fn narrow_start(start: Raw) -> Checked<i64> {
    let (shape, dtype) = (start.shape(), start.dtype());
    if !dtype.is_integer() || check::item(&shape).is_err() {
        let found = format!("{dtype} of shape {shape:?}");
        return Err(ErrorKind::invalid("start", "a tensor of one integer", found));
    }
    read(start)
}
