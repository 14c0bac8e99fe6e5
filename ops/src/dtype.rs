//! Element types, at run time and at compile time.

use std::{fmt, str::FromStr};

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use crate::ErrorKind;

macro_rules! dtypes {
    ($($variant:ident $name:literal $size:literal,)*) => {
        /// An element type. It prints and parses as PyTorch's name, without `torch.`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl DType {
            /// PyTorch's name.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Bytes per element.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => $size,)* }
            }
        }

        impl FromStr for DType {
            type Err = ErrorKind;

            fn from_str(name: &str) -> Result<Self, ErrorKind> {
                match name {
                    $($name => Ok(Self::$variant),)*
                    _ => {
                        let names = [$($name),*].join(", ");
                        Err(ErrorKind::invalid("dtype", format!("one of {names}"), format!("{name:?}")))
                    }
                }
            }
        }
    };
}

dtypes! {
    F64 "float64" 8,
    F32 "float32" 4,
    F16 "float16" 2,
    BF16 "bfloat16" 2,
    I64 "int64" 8,
    I32 "int32" 4,
    I16 "int16" 2,
    I8 "int8" 1,
    U64 "uint64" 8,
    U32 "uint32" 4,
    U16 "uint16" 2,
    U8 "uint8" 1,
    Bool "bool" 1,
    Complex64 "complex64" 8,
    Complex128 "complex128" 16,
}

impl DType {
    /// Whether this is a real floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F64 | Self::F32 | Self::F16 | Self::BF16)
    }

    /// Whether this is an integer type, signed or not. Bool is not one.
    pub const fn is_integer(self) -> bool {
        self.is_signed_integer() || matches!(self, Self::U64 | Self::U32 | Self::U16 | Self::U8)
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I64 | Self::I32 | Self::I16 | Self::I8)
    }

    /// Whether this integer type holds every index below `len`.
    #[doc(hidden)]
    pub const fn can_index(self, len: usize) -> bool {
        len as u128 <= 1 << (8 * self.size() - self.is_signed_integer() as usize)
    }

    /// The type of each part of a complex type; any other type itself.
    pub const fn real(self) -> Self {
        match self {
            Self::Complex64 => Self::F32,
            Self::Complex128 => Self::F64,
            real => real,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// An element that the kernels take: a float, an integer or `bool`.
pub trait Element: Copy + Send + Sync + 'static + sealed::Sealed {
    /// This type at run time.
    const DTYPE: DType;
}

/// `f64`, `f32`, [`f16`](struct@f16) or [`bf16`].
pub trait Float: Element {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($type:ty => $variant:ident $(: $extra:ident)?),*) => {$(
        impl sealed::Sealed for $type {}
        impl Element for $type {
            const DTYPE: DType = DType::$variant;
        }
        $(impl $extra for $type {})?
    )*};
}
elements!(
    f64 => F64: Float, f32 => F32: Float, f16 => F16: Float, bf16 => BF16: Float,
    i64 => I64, i32 => I32, i16 => I16, i8 => I8,
    u64 => U64, u32 => U32, u16 => U16, u8 => U8, bool => Bool
);
