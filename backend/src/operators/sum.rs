//! The sum over some dims.

use burn_aten_ops::{
    ALL_DIMS,
    operators::{integer_sum::IntegerSum, sum::Sum},
};

use super::prelude::*;

functions! {
    /// The sum over `dims`. Over no elements it is 0.
    ///
    /// An empty `dims`, such as [`ALL_DIMS`], means every dim. Burn's `sum_dims` reads it as no dim.
    ///
    /// The sum of integers is an `i64`. Refuses bools, whose sum is of another kind: convert
    /// them first.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1.0, 7.0], [4.0, 3.0]], &device);
    /// let y: Tensor<1> = burn_aten::sum(x, &[-1], burn_aten::DropDim);
    /// y.into_data().assert_eq(&[8.0, 7.0].into(), false);
    /// ```
    fn sum[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dims: &[impl Index],
        keep: impl Keep<D, R>,
    ) -> Tensor<R, K> {
        apply(x, |x| run(x, dims, keep.keepdim(), None))
    }
}

rows! { ATEN;
    "sum.default" (this: Raw, dtype: Option<DType> = NONE) => run(this, ALL_DIMS, false, dtype);
    "sum.dim_IntList" (
        this: Raw, dim: Option<Dims>, keepdim: bool = false, dtype: Option<DType> = NONE
    ) => run(this, dim.as_ref().map_or(ALL_DIMS, Dims::as_slice), keepdim, dtype);
}

fn run(x: Raw, dims: &[impl Index], keepdim: bool, dtype: Option<DType>) -> Checked<Raw> {
    let dims = DimSet::to_reduce(dims, x.shape().len())?;
    let dtype = dtype.unwrap_or(if x.dtype().is_float() { x.dtype() } else { DType::I64 });
    let sums = match dtype.is_integer() {
        true => Raw::call(IntegerSum { dims, dtype }, [x], None),
        false => Raw::call(Sum { dims }, [x.cast(dtype)?], None),
    };
    sums?.reduced(dims, keepdim)
}
