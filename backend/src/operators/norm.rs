//! The p-norms of real and complex tensors.

use burn_aten_ops::{ALL_DIMS, operators::norm::Norm};

use super::prelude::*;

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
        apply(x, |x| plain((x, None), p, ALL_DIMS, false))
    }

    /// [`norm`] over `dims`. Refuses a repeated dim.
    ///
    /// An empty `dims`, such as [`ALL_DIMS`], means every dim, as in PyTorch. Burn's own norms, such as
    /// `linalg::lp_norm_dims`, read it as no dim.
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
        apply(x, |x| plain((x, None), p, dims, keep.keepdim()))
    }

    /// `torch.linalg.vector_norm`: as [`norm_dims`], but a negative or infinite `p` refuses a
    /// dim of size 0.
    ///
    /// An empty `dims` means every dim, whereas Burn's `linalg::vector_norm_dims` reads it as no dim.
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
        apply(x, |x| linalg((x, None), p, dims, keep.keepdim(), None))
    }

    /// [`norm_dims`] of the complex tensor `re + i im`, which is real.
    ///
    /// An empty `dims` means every dim, whereas Burn's own norms read it as no dim.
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
        apply(re, |re| plain((re, Some(im)), p, dims, keep.keepdim()))
    }
}

rows! { ATEN;
    "norm.Scalar" (this: AnyTensor, p: Option<f64> = 2)
        => plain(this.into_raw(), p.unwrap_or(2.0), ALL_DIMS, false);
    "norm.ScalarOpt_dim" (
        this: AnyTensor, p: Option<f64> = 2, dim: Dims = Value::List(Vec::new()),
        keepdim: bool = false
    ) => plain(this.into_raw(), p.unwrap_or(2.0), dim.as_slice(), keepdim);
    "linalg_vector_norm.default" (
        this: AnyTensor, ord: Option<f64> = 2, dim: Option<Dims> = NONE, keepdim: bool = false,
        dtype: Option<DType> = NONE
    ) => {
        let dims = dim.as_ref().map_or(ALL_DIMS, Dims::as_slice);
        linalg(this.into_raw(), ord.unwrap_or(2.0), dims, keepdim, dtype)
    };
}

/// A real tensor, or the real and the imaginary part of a complex one.
type Parts = (Raw, Option<Raw>);

fn plain(x: Parts, p: f64, dims: &[impl Index], keepdim: bool) -> Checked<Raw> {
    run(Norm::new(&x.0.spec_with(x.1.as_ref())?, p, dims, None)?, x, keepdim)
}

fn linalg(
    x: Parts,
    p: f64,
    dims: &[impl Index],
    keepdim: bool,
    dtype: Option<DType>,
) -> Checked<Raw> {
    run(Norm::linalg(&x.0.spec_with(x.1.as_ref())?, p, dims, dtype)?, x, keepdim)
}

fn run(norm: Norm, (re, im): Parts, keepdim: bool) -> Checked<Raw> {
    Raw::call(norm, [re].into_iter().chain(im), None)?.reduced(norm.dims, keepdim)
}
