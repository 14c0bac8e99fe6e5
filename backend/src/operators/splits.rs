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

    /// [`split_with_sizes`] into an array, which a pattern takes apart.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let [q, k, v] = burn_aten::split_array(Tensor::<2>::ones([5, 12], &device), [8, 2, 2], -1);
    /// assert_eq!([q.dims(), k.dims(), v.dims()], [[5, 8], [5, 2], [5, 2]]);
    /// ```
    fn split_array[const N: usize, const D: usize, K: Kind](
        x: Tensor<D, K>,
        sizes: [impl Index; N],
        dim: impl Index,
    ) -> [Tensor<D, K>; N] {
        exactly(cut(x, |shape| Split::with_sizes(shape, &sizes, dim))?)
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
    /// Refuses fewer than one chunk. To give each piece a name, use [`chunk_array`].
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

    /// [`chunk`] into as many pieces as the pattern has. Refuses a dim that gives fewer.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let [q, k, v] = burn_aten::chunk_array(Tensor::<2>::ones([5, 12], &device), -1);
    /// assert_eq!([q.dims(), k.dims(), v.dims()], [[5, 4]; 3]);
    /// ```
    fn chunk_array[const N: usize, const D: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
    ) -> [Tensor<D, K>; N] {
        exactly(cut(x, |shape| Split::into_chunks(shape, N, dim))?)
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
        unbind_raw(Raw::from_tensor(x)?, dim)?.into_iter().map(Raw::into_tensor).collect()
    }

    /// [`unbind`] into an array. Refuses a dim whose size is not the length of the pattern.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<3>::ones([3, 5, 4], &device);
    /// let [q, k, v]: [Tensor<2>; _] = burn_aten::unbind_array(x, 0);
    /// assert_eq!([q.dims(), k.dims(), v.dims()], [[5, 4]; 3]);
    /// ```
    fn unbind_array[const N: usize, const D: usize, const R: usize, K: Kind](
        x: Tensor<D, K>,
        dim: impl Index,
    ) -> [Tensor<R, K>; N] {
        let pieces = unbind_raw(Raw::from_tensor(x)?, dim)?.into_iter().map(Raw::into_tensor);
        exactly(pieces.collect::<Checked<_>>()?)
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
    "unbind.int" (this: AnyTensor, dim: i64 = 0) => pieces(this, |x| unbind_raw(x, dim));
}

fn cut<const D: usize, K: Kind>(
    x: Tensor<D, K>,
    split: impl FnOnce(&[usize]) -> Checked<Split>,
) -> Checked<Vec<Tensor<D, K>>> {
    let x = Raw::from_tensor(x)?;
    x.split(&split(&x.shape())?)?.into_iter().map(Raw::into_tensor).collect()
}

fn exactly<T, const N: usize>(pieces: Vec<T>) -> Checked<[T; N]> {
    let count = pieces.len();
    pieces.try_into().map_err(|_| ErrorKind::invalid("the number of pieces", N, count))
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

pub(crate) fn unbind_raw(x: Raw, dim: impl Index) -> Checked<Vec<Raw>> {
    let (split, reshape) = Split::unbind(&x.shape(), dim)?;
    x.split(&split)?.into_iter().map(|piece| piece.view(&reshape)).collect()
}
