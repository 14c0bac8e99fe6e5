//! Views that reorder or repeat the elements.

use super::prelude::*;

functions! {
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
}

rows! { ATEN;
    "permute.default" (this: AnyTensor, dims: Vec<i64>)
        => this.viewed(|shape| View::permute(shape, &dims));
    "transpose.int" (this: AnyTensor, dim0: i64, dim1: i64)
        => this.viewed(|shape| View::transpose(shape, dim0, dim1));
    "t.default" (this: AnyTensor) => this.viewed(View::t);
    "flip.default" (this: AnyTensor, dims: Vec<i64>)
        => this.viewed(|shape| View::flip(shape, &dims));
    "expand.default" (this: AnyTensor, size: Vec<i64>, _implicit: bool = false)
        => this.viewed(|shape| View::expand(shape, &size));
}
