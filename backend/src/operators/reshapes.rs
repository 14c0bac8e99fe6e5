//! The same elements in the same order.

use super::prelude::*;
use crate::NewDims;

functions! {
    /// The same elements in row-major order, in `shape`. It copies only where [`view`] refuses.
    ///
    /// One -1 is inferred, and 0 means zero, whereas Burn's `reshape` reads it as "keep". Refuses
    /// another number of elements. To put a -1 beside sizes that are `usize`, use
    /// [`sizes!`](crate::sizes).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<3>::ones([2, 3, 4], &device);
    /// assert_eq!(burn_aten::reshape(x, [4, -1]).dims(), [4, 6]);
    /// ```
    fn reshape[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        shape: [impl Index; R],
    ) -> Tensor<R, K> {
        rearrange(x, |old| View::reshape(old, &shape))
    }

    /// As [`reshape`], but it refuses a size that the tensor's strides cannot express.
    ///
    /// On a GPU or a remote device the strides are not known, and this is `reshape`. PyTorch's
    /// `flip` copies and [`flip`](crate::flip) does not, so a flipped tensor may be copied here.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::ones([2, 3], &device);
    /// assert_eq!(burn_aten::view(x.clone(), [-1]).dims(), [6]);
    /// assert!(burn_aten::checked::view(burn_aten::t(x), [-1]).is_err());
    /// ```
    fn view[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        size: [impl Index; R],
    ) -> Tensor<R, K> {
        apply(x, |x| strict_reshape(x, &size))
    }

    /// Inserts a dim of size 1, which is `dim` of the result. `R` is `D + 1`.
    ///
    /// `R` is inferred from the use of the result. Where that does not tell, as in a nested call, use
    /// [`unsqueeze_each`].
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let y: Tensor<3> = burn_aten::unsqueeze(Tensor::<2>::ones([2, 3], &device), -1);
    /// assert_eq!(y.dims(), [2, 3, 1]);
    /// ```
    fn unsqueeze[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
    ) -> Tensor<R, K> {
        rearrange(x, |shape| View::unsqueeze(shape, dim))
    }

    /// [`unsqueeze`] at each of `dims` in turn: `[1, 1]` is PyTorch's `x.unsqueeze(1).unsqueeze(1)`.
    ///
    /// The rank of the result follows from the arguments, so it needs no annotation.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let mask = Tensor::<2>::ones([2, 5], &device);
    /// assert_eq!(burn_aten::unsqueeze_each(mask, [1, 1]).dims(), [2, 1, 1, 5]);
    /// ```
    fn unsqueeze_each[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dims: impl NewDims<D, R>,
    ) -> Tensor<R, K> {
        apply(x, |x| dims.dims().try_fold(x, |x, dim| x.viewed(|shape| View::unsqueeze(shape, dim))))
    }

    /// Removes `dim` if its size is 1, and otherwise changes nothing. `R` must match either way.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let y: Tensor<1> = burn_aten::squeeze(Tensor::<2>::ones([2, 1], &device), 1);
    /// assert_eq!(y.dims(), [2]);
    /// ```
    fn squeeze[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
    ) -> Tensor<R, K> {
        rearrange(x, |shape| View::squeeze(shape, dim))
    }

    /// Merges the dims `start_dim..=end_dim`, as [`reshape`] would. Refuses them out of order.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let y: Tensor<2> = burn_aten::flatten(Tensor::<3>::ones([2, 3, 4], &device), 1, -1);
    /// assert_eq!(y.dims(), [2, 12]);
    /// ```
    fn flatten[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        start_dim: impl Index,
        end_dim: impl Index,
    ) -> Tensor<R, K> {
        rearrange(x, |shape| View::flatten(shape, start_dim, end_dim))
    }
}

rows! { ATEN;
    "view.default" | "_unsafe_view.default" (this: AnyTensor, size: Vec<i64>)
        => this.each_part(|x| strict_reshape(x, &size));
    "reshape.default" (this: AnyTensor, shape: Vec<i64>)
        => this.viewed(|old| View::reshape(old, &shape));
    "unsqueeze.default" (this: AnyTensor, dim: i64)
        => this.viewed(|shape| View::unsqueeze(shape, dim));
    "squeeze.dim" (this: AnyTensor, dim: i64)
        => this.viewed(|shape| View::squeeze(shape, dim));
    "squeeze.dims" (this: AnyTensor, dim: Vec<i64>)
        => this.viewed(|shape| View::squeeze_dims(shape, &dim));
    "flatten.using_ints" (this: AnyTensor, start_dim: i64 = 0, end_dim: i64 = -1)
        => this.viewed(|shape| View::flatten(shape, start_dim, end_dim));
}

/// Where the layout is not known, there is nothing to refuse and this is a reshape.
fn strict_reshape(x: Raw, size: &[impl Index]) -> Checked<Raw> {
    let shape = x.shape();
    let view = View::reshape(&shape, size)?;
    if let Some(layout) = x.apparent_layout() {
        layout.check_viewable(&view.shape(&shape))?;
    }
    x.view(&view)
}
