//! One dim cut into pieces, each a view.

use burn::tensor::Tensor;
use burn_aten_ops::{
    Index,
    plan::{Checked, Split},
};

use crate::{Kind, operators, raw::Raw};

functions! {
    /// Cuts `dim` into pieces of `split_size`; the last may be shorter.
    ///
    /// An empty dim gives one empty piece. Any other refuses a size below 1. Like every split, it
    /// refuses more than [`MAX_PIECES`](crate::MAX_PIECES) pieces.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let pieces = burn_aten::split(Tensor::<1>::ones([5], &device), 2, 0);
    /// assert_eq!(pieces.iter().map(Tensor::dims).collect::<Vec<_>>(), [[2], [2], [1]]);
    /// ```
    fn split[const D: usize, K: Kind](
        x: Tensor<D, K>,
        split_size: impl Index,
        dim: impl Index,
    ) -> Vec<Tensor<D, K>> {
        cut(x, |shape| Split::by_size(shape, split_size, dim))
    }

    /// Cuts `dim` into pieces of `sizes`, empty ones included.
    ///
    /// Refuses a negative size, and sizes that do not add up to the dim's.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let pieces = burn_aten::split_with_sizes(Tensor::<1>::ones([5], &device), &[2, 0, 3], 0);
    /// assert_eq!(pieces.iter().map(Tensor::dims).collect::<Vec<_>>(), [[2], [0], [3]]);
    /// ```
    fn split_with_sizes[const D: usize, K: Kind](
        x: Tensor<D, K>,
        sizes: &[impl Index],
        dim: impl Index,
    ) -> Vec<Tensor<D, K>> {
        cut(x, |shape| Split::with_sizes(shape, sizes, dim))
    }

    /// Cuts `dim` into exactly `sections` pieces that differ in size by at most 1, longer first.
    ///
    /// Refuses fewer than one section.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let pieces = burn_aten::tensor_split(Tensor::<1>::ones([4], &device), 3, 0);
    /// assert_eq!(pieces.iter().map(Tensor::dims).collect::<Vec<_>>(), [[2], [1], [1]]);
    /// ```
    fn tensor_split[const D: usize, K: Kind](
        x: Tensor<D, K>,
        sections: impl Index,
        dim: impl Index,
    ) -> Vec<Tensor<D, K>> {
        cut(x, |shape| Split::into_sections(shape, sections, dim))
    }

    /// [`split`] into pieces of `⌈size / chunks⌉`, which may give fewer than `chunks`.
    ///
    /// Refuses fewer than one chunk.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let pieces = burn_aten::chunk(Tensor::<1>::ones([4], &device), 3, 0);
    /// assert_eq!(pieces.iter().map(Tensor::dims).collect::<Vec<_>>(), [[2], [2]]);
    /// ```
    fn chunk[const D: usize, K: Kind](
        x: Tensor<D, K>,
        chunks: impl Index,
        dim: impl Index,
    ) -> Vec<Tensor<D, K>> {
        cut(x, |shape| Split::into_chunks(shape, chunks, dim))
    }

    /// Every position of `dim`, each without that dim: `R` is `D - 1`, or 1 for a vector.
    ///
    /// An empty dim gives no pieces.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2, Int>::from_data([[0, 1, 2], [3, 4, 5]], &device);
    /// let columns: Vec<Tensor<1, Int>> = burn_aten::unbind(x, 1);
    /// columns[2].to_data().assert_eq(&[2, 5].into(), false);
    /// ```
    fn unbind[const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
    ) -> Vec<Tensor<R, K>> {
        operators::unbind(Raw::from_tensor(x)?, dim)?.into_iter().map(Raw::into_tensor).collect()
    }
}

fn cut<const D: usize, K: Kind>(
    x: Tensor<D, K>,
    plan: impl FnOnce(&[usize]) -> Checked<Split>,
) -> Checked<Vec<Tensor<D, K>>> {
    operators::cut(Raw::from_tensor(x)?, plan)?.into_iter().map(Raw::into_tensor).collect()
}
