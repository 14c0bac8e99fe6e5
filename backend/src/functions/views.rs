//! Views that pick or reorder elements, and what is read back to the host.

use burn::tensor::{Int, Tensor};
use burn_aten_ops::{
    Index, SlicePlan, WithLod,
    plan::{View, check},
    reverse_filled,
};

use super::{apply, rearrange};
use crate::{ItemKind, Kind, operators, raw::Raw};

functions! {
    /// Every `step`-th position of `start..end` along `dim`: Python's `x[start:end:step]`.
    ///
    /// Negative bounds count from the end, then both are clamped; `None` leaves a side open.
    /// Refuses a step below 1.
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

    /// Paddle's slice: `starts[i]..ends[i]` of each `axes[i]`, in one step.
    ///
    /// Bounds are read as in [`slice()`], and an axis that is named twice takes its last ones.
    /// Refuses lists of unequal length.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2, Int>::from_data([[0, 1, 2], [3, 4, 5]], &device);
    /// let y = burn_aten::slice_axes(x, &[0, 1], &[1, 0], &[9, -1]);
    /// y.into_data().assert_eq(&[[3, 4]].into(), false);
    /// ```
    fn slice_axes[const D: usize, K: Kind](
        x: Tensor<D, K>,
        axes: &[impl Index],
        starts: &[impl Index],
        ends: &[impl Index],
    ) -> Tensor<D, K> {
        rearrange(x, |shape| View::slice_axes(shape, axes, starts, ends))
    }

    /// [`slice_axes`] by a plan that was made once. Refuses another shape than the plan's.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let plan = burn_aten::SlicePlan::new(&[4], &[0], &[1], &[-1]).unwrap();
    /// let y = burn_aten::slice_planned(Tensor::<1, Int>::arange(0..4, &device), &plan);
    /// y.into_data().assert_eq(&[1, 2].into(), false);
    /// ```
    fn slice_planned[const D: usize, K: Kind](x: Tensor<D, K>, plan: &SlicePlan) -> Tensor<D, K> {
        apply(x, |x| {
            let view = plan.view_of(&x.shape())?;
            x.view(view)
        })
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
        apply(x, |x| operators::select(x, dim, index))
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
        let start = operators::narrow_start(Raw::from_tensor(start)?)?;
        rearrange(x, |shape| View::narrow(shape, dim, start, length))
    }

    /// Reorders the dims: dim `i` of the result is `dims[i]`. Refuses a repeated dim.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<3>::ones([2, 3, 4], &device);
    /// assert_eq!(burn_aten::permute(x, [-1, 0, 1]).dims(), [4, 2, 3]);
    /// ```
    fn permute[const D: usize, K: Kind](x: Tensor<D, K>, dims: [impl Index; D]) -> Tensor<D, K> {
        rearrange(x, |shape| View::permute(shape, &dims))
    }

    /// Swaps two dims.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<3>::ones([2, 3, 4], &device);
    /// assert_eq!(burn_aten::transpose(x, 0, -1).dims(), [4, 3, 2]);
    /// ```
    fn transpose[const D: usize, K: Kind](
        x: Tensor<D, K>,
        dim0: impl Index,
        dim1: impl Index,
    ) -> Tensor<D, K> {
        rearrange(x, |shape| View::transpose(shape, dim0, dim1))
    }

    /// Transposes a matrix, and leaves a vector as it is. Refuses a higher rank.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// assert_eq!(burn_aten::t(Tensor::<2>::ones([2, 3], &device)).dims(), [3, 2]);
    /// ```
    fn t[const D: usize, K: Kind](x: Tensor<D, K>) -> Tensor<D, K> {
        rearrange(x, View::t)
    }

    /// Repeats dims of size 1, and adds leading dims, to reach `size`. A -1 keeps a dim as it is.
    ///
    /// Refuses a size that the tensor does not broadcast to.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::ones([2, 1], &device);
    /// assert_eq!(burn_aten::expand(x, [3, -1, 4]).dims(), [3, 2, 4]);
    /// ```
    fn expand[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        size: [impl Index; R],
    ) -> Tensor<R, K> {
        rearrange(x, |shape| View::expand(shape, &size))
    }

    /// Reverses each of `dims`. Refuses a repeated dim.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2, Int>::from_data([[0, 1], [2, 3]], &device);
    /// burn_aten::flip(x, &[-1]).into_data().assert_eq(&[[1, 0], [3, 2]].into(), false);
    /// ```
    fn flip[const D: usize, K: Kind](x: Tensor<D, K>, dims: &[impl Index]) -> Tensor<D, K> {
        rearrange(x, |shape| View::flip(shape, dims))
    }

    /// Paddle's [`flip`], in which a repeated axis counts once.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1, Int>::arange(0..3, &device);
    /// burn_aten::reverse(x, &[0, -1]).into_data().assert_eq(&[2, 1, 0].into(), false);
    /// ```
    fn reverse[const D: usize, K: Kind](x: Tensor<D, K>, axes: &[impl Index]) -> Tensor<D, K> {
        rearrange(x, |shape| View::reverse(shape, axes))
    }

    /// Reverses a list. Each tensor keeps its data and its level-of-detail offsets.
    ///
    /// Refuses a tensor with no elements, and names its position.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// use burn_aten::WithLod;
    ///
    /// let first = WithLod::new(Tensor::<1>::ones([5], &device), vec![vec![0, 2, 5]]);
    /// let second = WithLod::new(Tensor::<1>::ones([3], &device), vec![vec![0, 3]]);
    /// let list = burn_aten::reverse_list(vec![first, second]);
    /// assert_eq!(list[0].data.dims(), [3]);
    /// assert_eq!(list[0].lod, [[0, 3]]);
    /// ```
    fn reverse_list[const D: usize, K: Kind](
        list: Vec<WithLod<Tensor<D, K>>>,
    ) -> Vec<WithLod<Tensor<D, K>>> {
        reverse_filled(list, |item| item.data.dims().contains(&0))
    }

    /// The only element, exactly: as `f64`, `i64` or `bool`. Reading it waits for the device.
    ///
    /// Refuses more or fewer elements than one, and a `u64` beyond `i64::MAX`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// assert_eq!(burn_aten::item(Tensor::<2>::from_data([[0.5]], &device)), 0.5);
    /// ```
    fn item[const D: usize, K: ItemKind](x: Tensor<D, K>) -> K::Item {
        operators::item(Raw::from_tensor(x)?)
    }

    /// The size of `dim`. Unlike the other functions, it refuses a negative dim.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// assert_eq!(burn_aten::sym_size(&Tensor::<2>::ones([2, 3], &device), 1), 3);
    /// ```
    fn sym_size[const D: usize, K: Kind](x: &Tensor<D, K>, dim: impl Index) -> usize {
        check::sym_size(&x.dims(), dim)
    }
}
