//! The ranges that `slice_range` takes.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use burn::tensor::Slice;

use crate::Index;

/// `a..b`, `a..`, `..b` or `..`, with bounds of any [`Index`] type, or Burn's `s![a..b;step]`.
pub trait SliceRange: sealed::Sealed {
    /// The start, the end and the step. Burn's own conversion would turn `usize::MAX` into -1.
    #[doc(hidden)]
    fn bounds(self) -> (Option<i64>, Option<i64>, i64);
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! ranges {
    ($([$($generics:tt)*] $type:ty: |$range:pat_param| $bounds:expr;)*) => {$(
        impl<$($generics)*> sealed::Sealed for $type {}
        impl<$($generics)*> SliceRange for $type {
            fn bounds(self) -> (Option<i64>, Option<i64>, i64) {
                let $range = self;
                $bounds
            }
        }
    )*};
}

ranges! {
    [I: Index] Range<I>: |range| (Some(range.start.to_i64()), Some(range.end.to_i64()), 1);
    [I: Index] RangeFrom<I>: |range| (Some(range.start.to_i64()), None, 1);
    [I: Index] RangeTo<I>: |range| (None, Some(range.end.to_i64()), 1);
    [] RangeFull: |_| (None, None, 1);
    [] Slice: |slice| (Some(slice.start.to_i64()), slice.end.map(Index::to_i64), slice.step.to_i64());
}
