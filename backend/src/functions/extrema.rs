//! The least and greatest elements, and where they are.

use burn::tensor::{Int, Tensor};
use burn_aten_ops::{
    Index,
    plan::{Checked, Side},
};

use super::apply;
use crate::{Keep, Kind, operators, raw::Raw};

functions! {
    /// The greatest element, or NaN if there is one. Refuses a tensor with no elements.
    ///
    /// Ties share the gradient evenly, and so do NaNs.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1.0, 7.0], [4.0, 3.0]], &device);
    /// assert_eq!(burn_aten::item(burn_aten::max(x)), 7.0);
    /// ```
    fn max[const D: usize, K: Kind](x: Tensor<D, K>) -> Tensor<1, K> {
        apply(x, |x| operators::extremum(x, Side::Max))
    }

    /// The least element: the counterpart of [`max`].
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1.0, 7.0], [4.0, 3.0]], &device);
    /// assert_eq!(burn_aten::item(burn_aten::min(x)), 1.0);
    /// ```
    fn min[const D: usize, K: Kind](x: Tensor<D, K>) -> Tensor<1, K> {
        apply(x, |x| operators::extremum(x, Side::Min))
    }

    /// The greatest values along `dim` and their indices, in one pass. Refuses an empty dim.
    ///
    /// NaN beats every number, -0 equals +0, and the first of equals gets the index and the
    /// gradient. Indices have the device's default integer type, or a wider one if they need it.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1.0, 7.0, 7.0], [4.0, 3.0, 2.0]], &device);
    /// let (values, indices) = burn_aten::max_dim(x, -1, burn_aten::KeepDim);
    /// values.into_data().assert_eq(&[[7.0], [4.0]].into(), false);
    /// indices.into_data().assert_eq(&[[1], [0]].into(), false);
    /// ```
    fn max_dim[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
        keep: impl Keep<D, R>,
    ) -> (Tensor<R, K>, Tensor<R, Int>) {
        with_indices(x, dim.to_i64(), keep.keepdim(), Side::Max)
    }

    /// The least values along `dim` and their indices: the counterpart of [`max_dim`].
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1.0, 7.0, 7.0], [4.0, 3.0, 2.0]], &device);
    /// let (values, indices): (Tensor<1>, _) = burn_aten::min_dim(x, -1, burn_aten::DropDim);
    /// values.into_data().assert_eq(&[1.0, 2.0].into(), false);
    /// indices.into_data().assert_eq(&[0, 2].into(), false);
    /// ```
    fn min_dim[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
        keep: impl Keep<D, R>,
    ) -> (Tensor<R, K>, Tensor<R, Int>) {
        with_indices(x, dim.to_i64(), keep.keepdim(), Side::Min)
    }

    /// The greatest values over `dims`; [`ALL_DIMS`](crate::ALL_DIMS) is every dim.
    ///
    /// Ties share the gradient, and a NaN result makes it NaN. Refuses an empty or repeated dim.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2, Int>::from_data([[1, 7], [4, 3]], &device);
    /// let y = burn_aten::amax(x, &[0], burn_aten::KeepDim);
    /// y.into_data().assert_eq(&[[4, 7]].into(), false);
    /// ```
    fn amax[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dims: &[impl Index],
        keep: impl Keep<D, R>,
    ) -> Tensor<R, K> {
        apply(x, |x| operators::extrema(x, dims, keep.keepdim(), Side::Max))
    }

    /// The least values over `dims`: the counterpart of [`amax`].
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2, Int>::from_data([[1, 7], [4, 3]], &device);
    /// let y: Tensor<1, Int> = burn_aten::amin(x, &[1], burn_aten::DropDim);
    /// y.into_data().assert_eq(&[1, 3].into(), false);
    /// ```
    fn amin[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dims: &[impl Index],
        keep: impl Keep<D, R>,
    ) -> Tensor<R, K> {
        apply(x, |x| operators::extrema(x, dims, keep.keepdim(), Side::Min))
    }

    /// [`amin`] and [`amax`] in one pass.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1, Int>::from_data([4, 1, 7], &device);
    /// let (min, max) = burn_aten::aminmax(x, burn_aten::ALL_DIMS, burn_aten::KeepDim);
    /// assert_eq!((burn_aten::item(min), burn_aten::item(max)), (1, 7));
    /// ```
    fn aminmax[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dims: &[impl Index],
        keep: impl Keep<D, R>,
    ) -> (Tensor<R, K>, Tensor<R, K>) {
        let (min, max) = operators::aminmax(Raw::from_tensor(x)?, dims, keep.keepdim())?;
        Ok((min.into_tensor()?, max.into_tensor()?))
    }

    /// The indices of [`max_dim`]. Refuses an empty dim and a bool tensor.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1.0, 7.0], [4.0, 3.0]], &device);
    /// let y: Tensor<1, Int> = burn_aten::argmax(x, -1, burn_aten::DropDim);
    /// y.into_data().assert_eq(&[1, 0].into(), false);
    /// ```
    fn argmax[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
        keep: impl Keep<D, R>,
    ) -> Tensor<R, Int> {
        indices(x, Some(dim.to_i64()), keep.keepdim(), Side::Max)
    }

    /// The indices of [`min_dim`]. Refuses an empty dim and a bool tensor.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1.0, 7.0], [4.0, 3.0]], &device);
    /// let y = burn_aten::argmin(x, -1, burn_aten::KeepDim);
    /// y.into_data().assert_eq(&[[0], [1]].into(), false);
    /// ```
    fn argmin[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
        keep: impl Keep<D, R>,
    ) -> Tensor<R, Int> {
        indices(x, Some(dim.to_i64()), keep.keepdim(), Side::Min)
    }

    /// [`argmax`] over every element, counted in row-major order.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1.0, 3.0], [7.0, 4.0]], &device);
    /// assert_eq!(burn_aten::item(burn_aten::argmax_all(x)), 2);
    /// ```
    fn argmax_all[const D: usize, K: Kind](x: Tensor<D, K>) -> Tensor<1, Int> {
        indices(x, None, false, Side::Max)
    }

    /// [`argmin`] over every element, counted in row-major order.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[4.0, 3.0], [7.0, 1.0]], &device);
    /// assert_eq!(burn_aten::item(burn_aten::argmin_all(x)), 3);
    /// ```
    fn argmin_all[const D: usize, K: Kind](x: Tensor<D, K>) -> Tensor<1, Int> {
        indices(x, None, false, Side::Min)
    }
}

fn with_indices<const D: usize, const R: usize, K: Kind>(
    x: Tensor<D, K>,
    dim: i64,
    keepdim: bool,
    side: Side,
) -> Checked<(Tensor<R, K>, Tensor<R, Int>)> {
    let x = Raw::from_tensor(x)?;
    let index = x.index_dtype();
    let (values, indices) = operators::extremum_dim(x, dim, keepdim, side, index)?;
    Ok((values.into_tensor()?, indices.into_tensor()?))
}

fn indices<const D: usize, const R: usize, K: Kind>(
    x: Tensor<D, K>,
    dim: Option<i64>,
    keepdim: bool,
    side: Side,
) -> Checked<Tensor<R, Int>> {
    let x = Raw::from_tensor(x)?;
    let index = x.index_dtype();
    operators::arg_extremum(x, dim, keepdim, side, index)?.into_tensor()
}
