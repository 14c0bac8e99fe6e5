//! Between Burn's dtypes and those of the shape rules.

use burn_aten_ops::{Checked, DType, ErrorKind};
use burn_backend::{BoolStore, DType as BurnDType};

macro_rules! conversions {
    ($($shared:ident)*) => {
        /// `Flex32` counts as f32, every bool store as bool, and a quantized type is refused.
        pub(crate) fn from_burn(dtype: BurnDType) -> Checked<DType> {
            match dtype {
                $(BurnDType::$shared => Ok(DType::$shared),)*
                BurnDType::Flex32 => Ok(DType::F32),
                BurnDType::Bool(_) => Ok(DType::Bool),
                BurnDType::QFloat(_) => Err(quantized()),
            }
        }

        /// Bool gets the host's store, and a complex type that of its parts.
        pub(crate) fn to_burn(dtype: DType) -> BurnDType {
            match dtype.real() {
                $(DType::$shared => BurnDType::$shared,)*
                DType::Bool => BurnDType::Bool(BoolStore::Native),
                other => unreachable!("Burn has every real dtype, but none is listed for {other}"),
            }
        }
    };
}
conversions!(F64 F32 F16 BF16 I64 I32 I16 I8 U64 U32 U16 U8);

/// The dtype of a tensor that has been let in, and so is not quantized.
pub(crate) fn of(dtype: BurnDType) -> DType {
    from_burn(dtype).expect("quantized tensors are refused on the way in")
}

/// Burn's dtype for an output. It follows an input of the same dtype, so that `Flex32` and the
/// device's bool store carry over.
#[cfg(any(
    feature = "flex",
    feature = "ndarray",
    feature = "wgpu",
    feature = "cuda",
    feature = "remote"
))]
pub(crate) fn like(dtype: DType, inputs: impl IntoIterator<Item = BurnDType>) -> BurnDType {
    inputs.into_iter().find(|&input| of(input) == dtype).unwrap_or_else(|| to_burn(dtype))
}

/// The refusal of a quantized tensor.
pub(crate) fn quantized() -> ErrorKind {
    ErrorKind::invalid("a tensor", "dequantized first", "quantized")
}
