//! Every function of the crate, returning its refusal instead of panicking.
//!
//! ```
//! use burn::prelude::*;
//! use burn_aten::{ErrorKind, checked};
//!
//! let x = Tensor::<2>::ones([2, 3], &Device::flex());
//! let refusal = checked::softmax(x, 2).unwrap_err();
//! assert!(matches!(refusal.kind(), ErrorKind::DimOutOfRange { dim: 2, rank: 2, .. }));
//! ```

macro_rules! reexport {
    ($($file:ident: $($function:ident)*;)*) => {
        $(pub use crate::operators::$file::checked::{$($function),*};)*
    };
}
crate::operators::with_functions!(reexport);
