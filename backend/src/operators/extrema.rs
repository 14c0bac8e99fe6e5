//! Minima and maxima, without their indices.

use burn_aten_ops::operators::extrema::{
    Extrema,
    Side::{self, Max, Min},
};

use super::prelude::*;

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
        apply(x, |x| extremum(x, Max))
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
        apply(x, |x| extremum(x, Min))
    }

    /// The greatest values over `dims`.
    ///
    /// An empty `dims`, such as [`ALL_DIMS`](crate::ALL_DIMS), means every dim. Burn's `max_dims` reads
    /// it as no dim.
    ///
    /// Ties share the gradient, and a NaN result makes it NaN. Refuses a repeated dim, and one of size 0.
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
        apply(x, |x| extrema(x, dims, keep.keepdim(), Max))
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
        apply(x, |x| extrema(x, dims, keep.keepdim(), Min))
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
        let (min, max) = both(Raw::from_tensor(x)?, dims, keep.keepdim())?;
        Ok((min.into_tensor()?, max.into_tensor()?))
    }
}

rows! { ATEN;
    "max.default" (this: Raw) => extremum(this, Max);
    "min.default" (this: Raw) => extremum(this, Min);
    "amax.default" (this: Raw, dim: Dims = Value::List(Vec::new()), keepdim: bool = false)
        => extrema(this, dim.as_slice(), keepdim, Max);
    "amin.default" (this: Raw, dim: Dims = Value::List(Vec::new()), keepdim: bool = false)
        => extrema(this, dim.as_slice(), keepdim, Min);
    "aminmax.default" (this: Raw, dim: Option<i64> = NONE, keepdim: bool = false)
        => both(this, dim.as_slice(), keepdim);
}

/// `min` and `max` over everything.
fn extremum(x: Raw, side: Side) -> Checked<Raw> {
    let extremum = Extrema::of_all(x.shape().len(), side)?;
    Raw::call(extremum, [x], None)?.reduced(extremum.dims, false)
}

/// `amin` and `amax`.
pub(crate) fn extrema(x: Raw, dims: &[impl Index], keepdim: bool, side: Side) -> Checked<Raw> {
    let extrema = Extrema::new(x.shape().len(), dims, Some(side))?;
    Raw::call(extrema, [x], None)?.reduced(extrema.dims, keepdim)
}

fn both(x: Raw, dims: &[impl Index], keepdim: bool) -> Checked<(Raw, Raw)> {
    let extrema = Extrema::new(x.shape().len(), dims, None)?;
    let [min, max] = Raw::call_several(extrema, [x])?;
    Ok((min.reduced(extrema.dims, keepdim)?, max.reduced(extrema.dims, keepdim)?))
}
