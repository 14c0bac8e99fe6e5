//! One dim cut into pieces, each a view.

use burn_aten_ops::shape::Split;

use super::prelude::*;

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
        positions(Raw::from_tensor(x)?, dim)?.into_iter().map(Raw::into_tensor).collect()
    }
}

rows! { ATEN;
    "split.Tensor" (this: AnyTensor, split_size: i64, dim: i64 = 0)
        => cut_boxed(this, |shape| Split::by_size(shape, split_size, dim));
    "split_with_sizes.default" (this: AnyTensor, split_sizes: Vec<i64>, dim: i64 = 0)
        => cut_boxed(this, |shape| Split::with_sizes(shape, &split_sizes, dim));
    "tensor_split.sections" (this: AnyTensor, sections: i64, dim: i64 = 0)
        => cut_boxed(this, |shape| Split::into_sections(shape, sections, dim));
    "chunk.default" (this: AnyTensor, chunks: i64, dim: i64 = 0)
        => cut_boxed(this, |shape| Split::into_chunks(shape, chunks, dim));
    "unbind.int" (this: AnyTensor, dim: i64 = 0) => pieces(this, |x| positions(x, dim));
}

fn cut<const D: usize, K: Kind>(
    x: Tensor<D, K>,
    split: impl FnOnce(&[usize]) -> Checked<Split>,
) -> Checked<Vec<Tensor<D, K>>> {
    let x = Raw::from_tensor(x)?;
    x.split(&split(&x.shape())?)?.into_iter().map(Raw::into_tensor).collect()
}

fn cut_boxed(x: AnyTensor, split: impl Fn(&[usize]) -> Checked<Split>) -> Checked<Vec<AnyTensor>> {
    pieces(x, |part| part.split(&split(&part.shape())?))
}

/// The pieces that `cut` makes of the real and the imaginary part alike.
fn pieces(x: AnyTensor, cut: impl Fn(Raw) -> Checked<Vec<Raw>>) -> Checked<Vec<AnyTensor>> {
    let (re, im) = x.into_raw();
    let mut im = im.map(&cut).transpose()?.into_iter().flatten();
    Ok(cut(re)?.into_iter().map(|re| AnyTensor::from_raw(re, im.next())).collect())
}

pub(crate) fn positions(x: Raw, dim: impl Index) -> Checked<Vec<Raw>> {
    let (split, reshape) = Split::unbind(&x.shape(), dim)?;
    x.split(&split)?.into_iter().map(|piece| piece.view(&reshape)).collect()
}
