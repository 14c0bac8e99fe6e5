//! The forms that `slice` and `flip` have in PaddlePaddle, for models that are ported from it.

use burn_aten_ops::{SlicePlan, WithLod, reverse_filled};

use super::prelude::*;
use crate::registry::convert::OneOrMany;

functions! {
    /// `starts[i]..ends[i]` of each `axes[i]`, in one step.
    ///
    /// This is `paddle.slice`, for models that are ported from the framework PaddlePaddle. PyTorch's
    /// form is [`slice`](crate::slice()), and the bounds are read as there. An axis that is named twice
    /// takes its last bounds. Refuses lists of unequal length.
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

    /// [`slice_axes`] with arguments that were checked once, for a runtime that repeats the same
    /// slice. Refuses another shape than the plan's.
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

    /// Reverses each of `axes`.
    ///
    /// This is `paddle.reverse`, for models that are ported from the framework PaddlePaddle. It counts
    /// a repeated axis once, where PyTorch's [`flip`](crate::flip) refuses it.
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
    /// This is `paddle.reverse` of a list, for models that are ported from the framework PaddlePaddle.
    /// There a tensor can pack several sequences, and the offsets tell where each starts.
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
}

rows! { "paddle.";
    "slice" (x: AnyTensor, axes: Vec<i64>, starts: Vec<i64>, ends: Vec<i64>)
        => x.viewed(|shape| View::slice_axes(shape, &axes, &starts, &ends));
    "reverse" (x: OneOrMany<AnyTensor>, axes: Dims) => reverse_either(x, axes.as_slice());
}

fn reverse_either(x: OneOrMany<AnyTensor>, axes: &[i64]) -> Checked<Vec<AnyTensor>> {
    match x {
        OneOrMany::One(x) => Ok(vec![x.viewed(|shape| View::reverse(shape, axes))?]),
        OneOrMany::Many(list) => reverse_filled(list, |x| x.shape().contains(&0)),
    }
}
