//! Vector norms, and normalisation by one.

use burn::tensor::Tensor;
use burn_aten_ops::{ALL_DIMS, Index};

use super::apply;
use crate::{Keep, operators, raw::Raw};

functions! {
    /// `(Σ |x|^p)^(1/p)` over every element, without overflow or underflow on the way.
    ///
    /// `p = 0` counts the elements that are not zero, and `p = ±∞` gives the greatest or least
    /// `|x|`. Over no elements it is ∞ for a negative `p`, and otherwise 0. The gradient at a
    /// zero vector is 0.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1>::from_data([3.0, -4.0], &device);
    /// assert_eq!(burn_aten::item(burn_aten::norm(x, 2.0)), 5.0);
    /// ```
    fn norm[const D: usize](x: Tensor<D>, p: f64) -> Tensor<1> {
        apply(x, |x| operators::norm(x, None, p, ALL_DIMS, false))
    }

    /// [`norm`] over `dims`; [`ALL_DIMS`] is every dim. Refuses a repeated dim.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[3.0, -4.0], [1.0, 0.0]], &device);
    /// let y = burn_aten::norm_dims(x, 1.0, &[-1], burn_aten::KeepDim);
    /// y.into_data().assert_eq(&[[7.0], [1.0]].into(), false);
    /// ```
    fn norm_dims[const D: usize, const R: usize](
        x: Tensor<D>,
        p: f64,
        dims: &[impl Index],
        keep: impl Keep<D, R>,
    ) -> Tensor<R> {
        apply(x, |x| operators::norm(x, None, p, dims, keep.keepdim()))
    }

    /// `torch.linalg.vector_norm`: as [`norm_dims`], but a negative or infinite `p` refuses an
    /// empty dim.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[3.0, -4.0], [1.0, 0.0]], &device);
    /// let y: Tensor<1> = burn_aten::vector_norm(x, f64::INFINITY, &[-1], burn_aten::DropDim);
    /// y.into_data().assert_eq(&[4.0, 1.0].into(), false);
    /// ```
    fn vector_norm[const D: usize, const R: usize](
        x: Tensor<D>,
        p: f64,
        dims: &[impl Index],
        keep: impl Keep<D, R>,
    ) -> Tensor<R> {
        apply(x, |x| operators::vector_norm(x, None, p, dims, keep.keepdim(), None))
    }

    /// [`norm_dims`] of the complex tensor `re + i im`, which is real.
    ///
    /// Refuses parts that differ in shape or dtype, and parts that are not `f32` or `f64`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let re = Tensor::<1>::from_data([3.0], &device);
    /// let im = Tensor::<1>::from_data([4.0], &device);
    /// let y = burn_aten::complex_norm(re, im, 2.0, &[0], burn_aten::KeepDim);
    /// assert_eq!(burn_aten::item(y), 5.0);
    /// ```
    fn complex_norm[const D: usize, const R: usize](
        re: Tensor<D>,
        im: Tensor<D>,
        p: f64,
        dims: &[impl Index],
        keep: impl Keep<D, R>,
    ) -> Tensor<R> {
        let im = Raw::from_tensor(im)?;
        apply(re, |re| operators::norm(re, Some(im), p, dims, keep.keepdim()))
    }

    /// `x / √(mean(x²) + eps) · weight`, with the mean over the trailing `normalized_shape`.
    ///
    /// The weight may be of any float dtype, and the result has that of `x`. `eps` defaults to the
    /// epsilon of `f64` for such an `x`, and else to that of `f32`. Refuses sizes that `x` does not
    /// end in, and a weight of another shape than those.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[2.0, -2.0]], &device);
    /// let weight = Tensor::<1>::from_data([3.0, 5.0], &device);
    /// let y = burn_aten::rms_norm(x, [2], Some(weight), Some(0.0));
    /// y.into_data().assert_eq(&[[3.0, -5.0]].into(), false);
    /// ```
    fn rms_norm[const D: usize, const W: usize](
        x: Tensor<D>,
        normalized_shape: [impl Index; W],
        weight: Option<Tensor<W>>,
        eps: Option<f64>,
    ) -> Tensor<D> {
        let weight = weight.map(Raw::from_tensor).transpose()?;
        apply(x, |x| operators::rms_norm(x, &normalized_shape, weight, eps))
    }
}
