//! The rules of the operators that cut one dim into pieces.

use super::{
    Checked, DimSet, Span, View,
    view::{existing_dim, list},
};
use crate::{ErrorKind, Index};

/// The most pieces that a split returns.
pub const MAX_PIECES: usize = 1 << 20;

/// Consecutive pieces that cover one dim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    dim: usize,
    sizes: Vec<usize>,
}

impl Split {
    /// `split.Tensor`: the last piece may be short, and an empty dim gives one empty piece.
    pub fn by_size(shape: &[usize], split_size: impl Index, dim: impl Index) -> Checked<Self> {
        let dim = existing_dim(shape, dim)?;
        let (size, each) = (shape[dim], split_size.to_i64());
        if each < 0 || each == 0 && size > 0 {
            return Err(ErrorKind::invalid(
                "split_size",
                format!("positive for a dim of size {size}"),
                each,
            ));
        }
        let each = each.min(size as i64).max(1) as usize;
        Self::from_fn(dim, size.div_ceil(each).max(1) as i64, |piece| each.min(size - piece * each))
    }

    /// `split_with_sizes.default`: the sizes add up exactly, and empty pieces are kept.
    pub fn with_sizes(shape: &[usize], sizes: &[impl Index], dim: impl Index) -> Checked<Self> {
        let dim = existing_dim(shape, dim)?;
        let total = sizes
            .iter()
            .try_fold(0usize, |total, size| total.checked_add(size.to_i64().try_into().ok()?));
        if total != Some(shape[dim]) {
            let expected = format!("sizes from 0 up that add up to {}", shape[dim]);
            return Err(ErrorKind::invalid("split_sizes", expected, list(sizes)));
        }
        Self::from_fn(dim, sizes.len() as i64, |piece| sizes[piece].to_i64() as usize)
    }

    /// `tensor_split.sections`: exactly `sections` pieces, the longer ones first.
    pub fn into_sections(shape: &[usize], sections: impl Index, dim: impl Index) -> Checked<Self> {
        let dim = existing_dim(shape, dim)?;
        let (size, sections) = (shape[dim], positive("sections", sections)?);
        let count = sections as usize;
        Self::from_fn(dim, sections, |piece| size / count + usize::from(piece < size % count))
    }

    /// `chunk.default`: at most `chunks` pieces, but exactly that many of an empty dim.
    pub fn into_chunks(shape: &[usize], chunks: impl Index, dim: impl Index) -> Checked<Self> {
        let (dim, chunks) = (existing_dim(shape, dim)?, positive("chunks", chunks)?);
        match shape[dim] as u64 {
            0 => Self::from_fn(dim, chunks, |_| 0),
            size => Self::by_size(shape, size.div_ceil(chunks as u64) as i64, dim),
        }
    }

    /// `unbind.int`: a piece for each position, and the reshape that drops the dim from a piece.
    pub fn unbind(shape: &[usize], dim: impl Index) -> Checked<(Self, View)> {
        let dim = existing_dim(shape, dim)?;
        let split = Self::from_fn(dim, shape[dim] as i64, |_| 1)?;
        Ok((split, View::Reshape(DimSet::one(dim).remove(shape))))
    }

    /// The dim that is cut.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// Each piece's part of that dim.
    pub fn spans(&self) -> impl ExactSizeIterator<Item = Span> {
        let mut end = 0;
        self.sizes.iter().map(move |&len| {
            end += len;
            Span::run(end - len, len)
        })
    }

    /// The view of each piece of a tensor of `shape`.
    pub fn views(&self, shape: &[usize]) -> impl ExactSizeIterator<Item = View> {
        self.spans().map(|span| View::along(shape, self.dim, span))
    }

    fn from_fn(dim: usize, count: i64, size: impl Fn(usize) -> usize) -> Checked<Self> {
        if count > MAX_PIECES as i64 {
            let (found, limit) = (count.to_string(), MAX_PIECES as u64);
            return Err(ErrorKind::TooLarge { what: "the number of pieces", found, limit });
        }
        Ok(Self { dim, sizes: (0..count as usize).map(size).collect() })
    }
}

fn positive(argument: &'static str, count: impl Index) -> Checked<i64> {
    match count.to_i64() {
        count @ 1.. => Ok(count),
        count => Err(ErrorKind::invalid(argument, "positive", count)),
    }
}
