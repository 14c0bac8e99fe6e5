//! The mean over some dims.

use burn_aten_ops::{ALL_DIMS, operators::mean::Mean};

use super::prelude::*;

functions! {
    /// The mean over `dims`. Over no elements it is NaN.
    ///
    /// An empty `dims`, such as [`ALL_DIMS`], means every dim. Burn's `mean_dims` reads it as no dim.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1.0, 7.0], [4.0, 3.0]], &device);
    /// let y = burn_aten::mean(x, &[0], burn_aten::KeepDim);
    /// y.into_data().assert_eq(&[[2.5, 5.0]].into(), false);
    /// ```
    fn mean[const D: usize, const R: usize](
        x: Tensor<D>,
        dims: &[impl Index],
        keep: impl Keep<D, R>,
    ) -> Tensor<R> {
        apply(x, |x| run(x, dims, keep.keepdim(), None))
    }
}

rows! { ATEN;
    "mean.default" (this: Raw, dtype: Option<DType> = NONE) => run(this, ALL_DIMS, false, dtype);
    "mean.dim" (this: Raw, dim: Option<Dims>, keepdim: bool = false, dtype: Option<DType> = NONE)
        => run(this, dim.as_ref().map_or(ALL_DIMS, Dims::as_slice), keepdim, dtype);
}

fn run(x: Raw, dims: &[impl Index], keepdim: bool, dtype: Option<DType>) -> Checked<Raw> {
    let dims = DimSet::to_reduce(dims, x.shape().len())?;
    let x = if let Some(dtype) = dtype { x.cast(dtype)? } else { x };
    Raw::call(Mean { dims }, [x], None)?.reduced(dims, keepdim)
}
