//! An extremum with its index.

use burn::tensor::Int;
use burn_aten_ops::operators::{
    arg_extremum::ArgExtremum,
    extrema::Side::{self, Max, Min},
};

use super::prelude::*;

functions! {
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
        with_indices(x, dim.to_i64(), keep.keepdim(), Max)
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
        with_indices(x, dim.to_i64(), keep.keepdim(), Min)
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
        indices(x, Some(dim.to_i64()), keep.keepdim(), Max)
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
        indices(x, Some(dim.to_i64()), keep.keepdim(), Min)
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
        indices(x, None, false, Max)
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
        indices(x, None, false, Min)
    }
}

rows! { ATEN;
    "max.dim" (this: Raw, dim: i64, keepdim: bool = false)
        => extremum_dim(this, dim, keepdim, Max, DType::I64);
    "min.dim" (this: Raw, dim: i64, keepdim: bool = false)
        => extremum_dim(this, dim, keepdim, Min, DType::I64);
    "argmax.default" (this: Raw, dim: Option<i64> = NONE, keepdim: bool = false)
        => arg_extremum(this, dim, keepdim, Max, DType::I64);
    "argmin.default" (this: Raw, dim: Option<i64> = NONE, keepdim: bool = false)
        => arg_extremum(this, dim, keepdim, Min, DType::I64);
}

fn with_indices<const D: usize, const R: usize, K: Kind>(
    x: Tensor<D, K>,
    dim: i64,
    keepdim: bool,
    side: Side,
) -> Checked<(Tensor<R, K>, Tensor<R, Int>)> {
    let x = Raw::from_tensor(x)?;
    let index = x.index_dtype();
    let (values, indices) = extremum_dim(x, dim, keepdim, side, index)?;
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
    arg_extremum(x, dim, keepdim, side, index)?.into_tensor()
}

/// `min` and `max` with indices, of dtype `index` where that holds them.
fn extremum_dim(x: Raw, dim: i64, keepdim: bool, side: Side, index: DType) -> Checked<(Raw, Raw)> {
    let extremum = ArgExtremum::new(&x.shape(), Some(dim), side, index)?;
    let [values, indices] = Raw::call_several(extremum, [x])?;
    Ok((values.reduced(extremum.dims, keepdim)?, indices.reduced(extremum.dims, keepdim)?))
}

/// `argmin` and `argmax`.
fn arg_extremum(x: Raw, dim: Option<i64>, keepdim: bool, side: Side, index: DType) -> Checked<Raw> {
    let extremum = ArgExtremum::for_indices(&x.spec(), dim, side, index)?;
    // The values are dropped, so they need no place in the autodiff graph.
    let [_, indices] = Raw::call_several(extremum, [x.detach()])?;
    indices.reduced(extremum.dims, keepdim)
}
