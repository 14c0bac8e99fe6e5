//! Where a tensor's elements lie in its buffer.

use std::{cmp::Reverse, ops::RangeInclusive};

use smallvec::{SmallVec, smallvec};

use super::{Checked, DimSet, Dims, View};
use crate::ErrorKind;

/// Signed strides, in elements.
pub type Strides = SmallVec<[isize; 4]>;

/// Element `[i, j, ..]` lies at `offset + i * strides[0] + j * strides[1] + ..`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The size of each dim.
    pub shape: Dims,
    /// The step of each dim: zero where it is broadcast, negative where it is reversed.
    pub strides: Strides,
    /// The position of element `[0, 0, ..]`.
    pub offset: usize,
}

impl Layout {
    /// A layout from its parts.
    pub fn new(shape: &[usize], strides: &[isize], offset: usize) -> Self {
        assert_eq!(shape.len(), strides.len(), "one stride per dim");
        Self { shape: Dims::from_slice(shape), strides: Strides::from_slice(strides), offset }
    }

    /// The row-major layout of `shape`.
    pub fn contiguous(shape: &[usize]) -> Self {
        Self::dense(shape, 0..shape.len())
    }

    /// The gapless layout of `shape` that nests its dims in `order`, outermost first.
    pub fn dense(shape: &[usize], order: impl DoubleEndedIterator<Item = usize>) -> Self {
        let mut strides: Strides = smallvec![1; shape.len()];
        let mut stride = 1;
        for dim in order.rev() {
            strides[dim] = stride;
            stride *= shape[dim].max(1) as isize;
        }
        Self { shape: Dims::from_slice(shape), strides, offset: 0 }
    }

    /// The layout in which an element's position is its index within its lane along `dims`, counted
    /// in row-major order.
    pub fn counting(shape: &[usize], dims: DimSet) -> Self {
        Self::contiguous(&dims.complement(shape.len()).collapse(shape))
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The dims as they nest in memory, outermost first. Broadcast and size-1 dims stay in place.
    pub fn order(&self) -> Dims {
        let mut order: Dims = (0..self.shape.len()).collect();
        if self.strides.is_sorted_by_key(|stride| Reverse(stride.unsigned_abs())) {
            return order;
        }
        let placed: Dims = self.long_dims().filter(|&dim| self.strides[dim] != 0).collect();
        let mut sorted = placed.clone();
        sorted.sort_by_key(|&dim| Reverse(self.strides[dim].unsigned_abs()));
        for (place, dim) in placed.into_iter().zip(sorted) {
            order[place] = dim;
        }
        order
    }

    /// The layout of PyTorch's copy: the same order of dims, with no gaps, repeats or reversal.
    pub fn packed(&self) -> Self {
        Self::dense(&self.shape, self.order().into_iter())
    }

    /// Whether both put each element at the same distance from their first.
    pub(crate) fn steps_like(&self, other: &Self) -> bool {
        self.shape == other.shape
            && (self.is_empty()
                || self.long_dims().all(|dim| self.strides[dim] == other.strides[dim]))
    }

    /// Whether the elements are adjacent and in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.steps_like(&Self::contiguous(&self.shape))
    }

    /// Whether this is the NHWC order of a rank-4 tensor, or the NDHWC order of a rank-5 one.
    pub(crate) fn is_channels_last(&self) -> bool {
        let rank = self.shape.len();
        matches!(rank, 4 | 5)
            && self.steps_like(&Self::dense(&self.shape, [0].into_iter().chain(2..rank).chain([1])))
    }

    /// Whether the strides prove that no two elements share a position.
    pub fn is_disjoint(&self) -> bool {
        let mut dims: Dims = self.long_dims().collect();
        dims.sort_by_key(|&dim| self.strides[dim].unsigned_abs());
        let mut reach = 0usize;
        dims.into_iter().all(|dim| {
            let stride = self.strides[dim].unsigned_abs();
            let clear = stride > reach;
            reach = reach.saturating_add(stride.saturating_mul(self.shape[dim] - 1));
            clear
        })
    }

    /// The lowest and highest position of any element, or `None` if there is no element.
    pub fn reach(&self) -> Option<RangeInclusive<i128>> {
        let (mut low, mut high) = (self.offset as i128, self.offset as i128);
        for (&size, &stride) in self.shape.iter().zip(&self.strides) {
            let run = size.checked_sub(1)? as i128 * stride as i128;
            low = low.saturating_add(run.min(0));
            high = high.saturating_add(run.max(0));
        }
        Some(low..=high)
    }

    /// Those of `dims` along which one element repeats.
    pub fn broadcast_among(&self, dims: DimSet) -> DimSet {
        self.long_dims().filter(|&dim| dims.contains(dim) && self.strides[dim] == 0).collect()
    }

    /// The layout of `view` on the same buffer, or `None` for a reshape that has to copy.
    pub fn viewed(&self, view: &View) -> Option<Self> {
        let shape = view.shape(&self.shape);
        if shape.contains(&0) {
            return Some(Self::contiguous(&shape));
        }
        let mut offset = self.offset as isize;
        let old = self.strides.iter().copied();
        let mut strides: Strides = match view {
            View::Slice(spans) => old
                .zip(spans)
                .map(|(stride, span)| {
                    offset += stride * span.start as isize;
                    stride * span.step as isize
                })
                .collect(),
            View::Permute(dims) => dims.iter().map(|&dim| self.strides[dim]).collect(),
            View::Flip(dims) => {
                offset += dims
                    .iter()
                    .map(|dim| self.strides[dim] * (shape[dim] as isize - 1))
                    .sum::<isize>();
                old.enumerate()
                    .map(|(dim, stride)| if dims.contains(dim) { -stride } else { stride })
                    .collect()
            }
            View::Expand(_) => {
                let kept =
                    old.zip(&self.shape).map(|(stride, &size)| if size == 1 { 0 } else { stride });
                std::iter::repeat_n(0, shape.len() - self.shape.len()).chain(kept).collect()
            }
            View::Reshape(_) => self.regrouped(&shape)?,
        };
        // Any stride suits a dim of size 1, but backends recognise contiguity by this one.
        let mut natural = 1;
        for (stride, &size) in strides.iter_mut().zip(&shape).rev() {
            if size == 1 {
                *stride = natural;
            }
            natural = stride.abs().max(1).saturating_mul(size as isize);
        }
        Some(Self { shape, strides, offset: offset as usize })
    }

    /// Refuses what PyTorch's `view` would.
    ///
    /// PyTorch's `flip` makes a dense copy, which `view` then accepts. Ours only reverses strides,
    /// so a reversed tensor is judged as that copy, and the `view` of it may be where it is made.
    pub fn check_viewable(&self, size: &[usize]) -> Checked<()> {
        let reversed = || self.long_dims().any(|dim| self.strides[dim] < 0);
        if self.is_empty()
            || self.regrouped(size).is_some()
            || reversed() && self.packed().regrouped(size).is_some()
        {
            return Ok(());
        }
        let (shape, strides) = (self.shape.to_vec(), self.strides.to_vec());
        Err(ErrorKind::NotViewable { shape, strides, size: size.to_vec() })
    }

    /// The strides of a reshape of a non-empty layout. Working outwards, each new dim is cut from
    /// a run of evenly spaced elements, and a run can only grow by an old dim that continues it.
    fn regrouped(&self, shape: &[usize]) -> Option<Strides> {
        let mut old = self.long_dims().rev();
        let mut strides: Strides = smallvec![1; shape.len()];
        let (mut run, mut stride) = (1, 1);
        for (dim, &size) in shape.iter().enumerate().rev() {
            while run % size != 0 {
                let next = old.next()?;
                if run == 1 {
                    stride = self.strides[next];
                } else if self.strides[next] != stride * run as isize {
                    return None;
                }
                run *= self.shape[next];
            }
            strides[dim] = stride;
            run /= size;
            stride *= size as isize;
        }
        Some(strides)
    }

    fn long_dims(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.shape.len()).filter(|&dim| self.shape[dim] > 1)
    }
}
