//! Integer arguments.

/// An integer argument: a dim, an index or a size. Negative dims and indices count from the end.
///
/// Implemented for `i32`, `i64`, `isize` and `usize`, so neither literals nor sizes need a cast.
pub trait Index: Copy + sealed::Sealed {
    /// The value as PyTorch's integer type. A `usize` beyond `i64::MAX` saturates.
    #[doc(hidden)]
    fn to_i64(self) -> i64;
}

/// The empty list of dims, which reductions read as "every dim".
pub const ALL_DIMS: &[i64] = &[];

mod sealed {
    pub trait Sealed {}
}

macro_rules! index {
    ($($type:ty),*) => {$(
        impl sealed::Sealed for $type {}
        impl Index for $type {
            fn to_i64(self) -> i64 {
                (self as i128).min(i64::MAX.into()) as i64
            }
        }
    )*};
}
index!(i32, i64, isize, usize);
