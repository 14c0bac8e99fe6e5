//! The types that choose what a function returns.

use burn::tensor::{Bool, Element, Float, Int};

use crate::{Index, Kind};

/// PyTorch's `keepdim=True`: each reduced dim stays with size 1, so the rank does not change.
#[derive(Clone, Copy, Debug)]
pub struct KeepDim;

/// PyTorch's `keepdim=False`: the reduced dims go, and with no dim left the shape is `[1]`.
///
/// The result's rank is inferred from its use. A call that gives another rank is refused.
#[derive(Clone, Copy, Debug)]
pub struct DropDim;

/// [`KeepDim`] or [`DropDim`], for a reduction from rank `D` to rank `R`.
pub trait Keep<const D: usize, const R: usize>: Copy + sealed::Sealed {
    /// PyTorch's `keepdim`.
    fn keepdim(self) -> bool;
}

impl<const D: usize> Keep<D, D> for KeepDim {
    fn keepdim(self) -> bool {
        true
    }
}

impl<const D: usize, const R: usize> Keep<D, R> for DropDim {
    fn keepdim(self) -> bool {
        false
    }
}

/// The dims that [`unsqueeze_each`](crate::unsqueeze_each) adds to rank `D`, which makes rank `R`.
///
/// Implemented for arrays of 1 to 4 dims, and for `D` from 1 to 8.
pub trait NewDims<const D: usize, const R: usize>: sealed::Sealed {
    #[doc(hidden)]
    fn dims(self) -> impl Iterator<Item = i64>;
}

/// Stable Rust cannot write `D + N` as a generic rank, so each sum has its own `impl`.
macro_rules! new_dims {
    ($($rank:literal)*) => {$(new_dims!($rank + [1 2 3 4]);)*};
    ($rank:literal + [$($count:literal)*]) => {$(
        impl<I: Index> NewDims<$rank, { $rank + $count }> for [I; $count] {
            fn dims(self) -> impl Iterator<Item = i64> {
                self.into_iter().map(Index::to_i64)
            }
        }
    )*};
}
new_dims!(1 2 3 4 5 6 7 8);

/// A kind of tensor, with the type in which [`item`](crate::item) returns its element.
pub trait ItemKind: Kind {
    /// `f64`, `i64` or `bool`.
    type Item: Element;
}

impl ItemKind for Float {
    type Item = f64;
}

impl ItemKind for Int {
    type Item = i64;
}

impl ItemKind for Bool {
    type Item = bool;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::KeepDim {}
    impl Sealed for super::DropDim {}
    impl<I, const N: usize> Sealed for [I; N] {}
}
