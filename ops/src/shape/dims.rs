//! Shapes, dims and sets of dims.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Checked;
use crate::{ErrorKind, Index};

/// The highest rank that an operator takes or returns.
pub const MAX_RANK: usize = 16;

/// Low enough that a size in bytes, or any stride in bytes, fits an `isize`.
const MAX_ELEMENTS: usize = isize::MAX as usize / 8;

/// A shape or a list of dims. Common ranks stay off the heap; with room for more, moving layouts
/// about costs small calls more than their arithmetic.
pub type Dims = SmallVec<[usize; 4]>;

/// Refuses a shape beyond the limits, and otherwise gives its number of elements.
///
/// Zeros are left out of the limit, so that the strides of an empty shape cannot overflow either.
pub fn check_shape(shape: &[usize]) -> Checked<usize> {
    check_rank(shape.len())?;
    let span = shape.iter().try_fold(1usize, |span, &size| span.checked_mul(size.max(1)));
    match span {
        Some(..=MAX_ELEMENTS) => Ok(shape.iter().product()),
        _ => Err(ErrorKind::TooLarge {
            what: "the number of elements",
            found: format!("the product of {shape:?}"),
            limit: MAX_ELEMENTS as u64,
        }),
    }
}

pub(crate) fn check_rank(rank: usize) -> Checked<()> {
    if rank > MAX_RANK {
        let (found, limit) = (rank.to_string(), MAX_RANK as u64);
        return Err(ErrorKind::TooLarge { what: "the rank", found, limit });
    }
    Ok(())
}

/// The shape that two shapes broadcast to, if there is one.
pub fn broadcast(a: &[usize], b: &[usize]) -> Option<Dims> {
    let size = |shape: &[usize], back: usize| shape.iter().rev().nth(back).copied().unwrap_or(1);
    let joint = |back: usize| match (size(a, back), size(b, back)) {
        (1, other) | (other, 1) => Some(other),
        (a, b) => (a == b).then_some(a),
    };
    (0..a.len().max(b.len())).rev().map(joint).collect()
}

/// Resolves a possibly negative dim. As in PyTorch, a 0-dim tensor accepts 0 and -1.
pub fn wrap_dim(argument: &'static str, dim: impl Index, rank: usize) -> Checked<usize> {
    let dim = dim.to_i64();
    wrap(dim, rank.max(1)).ok_or(ErrorKind::DimOutOfRange { argument, dim, rank })
}

/// Resolves a possibly negative position in `0..size`.
pub(super) fn wrap(index: i64, size: usize) -> Option<usize> {
    let wrapped = if index < 0 { index + size as i64 } else { index };
    usize::try_from(wrapped).ok().filter(|&index| index < size)
}

/// A set of dims, each below [`MAX_RANK`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DimSet(u16);

impl DimSet {
    /// The set of one dim.
    pub fn one(dim: usize) -> Self {
        [dim].into_iter().collect()
    }

    /// Resolves a list of dims, and refuses a repeated one.
    pub fn distinct(argument: &'static str, dims: &[impl Index], rank: usize) -> Checked<Self> {
        check_rank(rank)?;
        dims.iter().try_fold(Self::default(), |set, &dim| {
            let dim = wrap_dim(argument, dim, rank)?;
            if set.contains(dim) {
                return Err(ErrorKind::RepeatedDim { argument, dim });
            }
            Ok(Self(set.0 | 1 << dim))
        })
    }

    /// Resolves the dims of a reduction, where an empty list means all of them.
    pub fn to_reduce(dims: &[impl Index], rank: usize) -> Checked<Self> {
        let set = Self::distinct("dim", dims, rank)?;
        Ok(if dims.is_empty() { set.complement(rank.max(1)) } else { set })
    }

    /// The dims of `size` along which a tensor of `shape` is repeated when it is broadcast.
    pub fn repeated(shape: &[usize], size: &[usize]) -> Self {
        let added = size.len() - shape.len();
        let old = |dim: usize| dim.checked_sub(added).map_or(1, |dim| shape[dim]);
        (0..size.len()).filter(|&dim| old(dim) != size[dim]).collect()
    }

    /// Whether `dim` is in the set.
    pub fn contains(self, dim: usize) -> bool {
        dim < MAX_RANK && self.0 >> dim & 1 == 1
    }

    /// The dims, in ascending order.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = usize> {
        (0..(u16::BITS - self.0.leading_zeros()) as usize).filter(move |&dim| self.contains(dim))
    }

    /// The dims below `rank` that are not in the set.
    pub fn complement(self, rank: usize) -> Self {
        (0..rank).filter(|&dim| !self.contains(dim)).collect()
    }

    /// The number of elements that these dims of `shape` span.
    pub fn extent(self, shape: &[usize]) -> usize {
        self.iter().filter_map(|dim| shape.get(dim)).product()
    }

    /// `shape` with these dims set to 1.
    pub fn collapse(self, shape: &[usize]) -> Dims {
        let size = |(dim, &size)| if self.contains(dim) { 1 } else { size };
        shape.iter().enumerate().map(size).collect()
    }

    /// The shape of a reduction over these dims, with PyTorch's `keepdim`.
    pub fn result_shape(self, shape: &[usize], keepdim: bool) -> Dims {
        if keepdim { self.collapse(shape) } else { self.remove(shape) }
    }

    /// `shape` without these dims.
    pub fn remove(self, shape: &[usize]) -> Dims {
        (0..shape.len()).filter(|&dim| !self.contains(dim)).map(|dim| shape[dim]).collect()
    }
}

impl FromIterator<usize> for DimSet {
    fn from_iter<I: IntoIterator<Item = usize>>(dims: I) -> Self {
        Self(dims.into_iter().fold(0, |bits, dim| {
            assert!(dim < MAX_RANK, "ranks are checked before dims are collected");
            bits | 1 << dim
        }))
    }
}
