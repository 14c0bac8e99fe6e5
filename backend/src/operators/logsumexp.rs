//! `logsumexp`.

use burn_aten_ops::operators::logsumexp::LogSumExp;

use super::prelude::*;

functions! {
    /// `ln Σ exp(x)` over `dims`, without overflow; [`ALL_DIMS`](crate::ALL_DIMS) is every dim.
    /// Over no elements it is -∞.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1000.0, 0.0]], &device);
    /// assert_eq!(burn_aten::item(burn_aten::logsumexp(x, &[1], burn_aten::KeepDim)), 1000.0);
    /// ```
    fn logsumexp[const D: usize, const R: usize](
        x: Tensor<D>,
        dims: &[impl Index],
        keep: impl Keep<D, R>,
    ) -> Tensor<R> {
        apply(x, |x| run(x, dims, keep.keepdim()))
    }
}

rows! { ATEN;
    "logsumexp.default" (this: Raw, dim: Dims, keepdim: bool = false)
        => run(this.into_float()?, dim.as_slice(), keepdim);
}

fn run(x: Raw, dims: &[impl Index], keepdim: bool) -> Checked<Raw> {
    let dims = DimSet::to_reduce(dims, x.shape().len())?;
    Raw::call(LogSumExp { dims }, [x], None)?.reduced(dims, keepdim)
}
