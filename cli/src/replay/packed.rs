//! A tensor's elements as `base64`: their bytes, row-major and little-endian.

use base64::prelude::{BASE64_STANDARD, Engine};
use burn::tensor::{BoolStore, DType as Stored, TensorData};
use burn_aten::registry::DType;

use super::{Fault, Result, json::Json, with_room};

/// The elements, or for a complex dtype their real and their imaginary parts.
pub(super) fn unpack(json: Json<'_>, dtype: DType, shape: &[usize]) -> Result<Vec<TensorData>> {
    let text =
        json.long_string().ok_or_else(|| malformed!("base64 must be text, but is {json}"))?;
    let mut bytes = with_room(base64::decoded_len_estimate(text.len()))?;
    let decoded = BASE64_STANDARD.decode_vec(&*text, &mut bytes);
    decoded.map_err(|cause| malformed!("base64 is damaged: {cause}"))?;

    let (size, given) = (shape.iter().product::<usize>() * dtype.size(), bytes.len());
    if given != size {
        return Err(malformed!(
            "{dtype} of shape {shape:?} has {size} bytes, but base64 has {given}"
        ));
    }
    if dtype == DType::Bool && bytes.iter().any(|&byte| byte > 1) {
        return Err(malformed!("base64 has a bool that is neither 0 nor 1"));
    }
    let (real, stored) = (dtype.real(), stored(dtype.real())?);
    let parts = if real == dtype { vec![bytes] } else { separate(&bytes, real.size())?.into() };
    Ok(parts
        .into_iter()
        .map(|part| TensorData::from_bytes_vec(part, shape.to_vec(), stored))
        .collect())
}

/// The first and the second of each pair of numbers of `size` bytes.
fn separate(bytes: &[u8], size: usize) -> Result<[Vec<u8>; 2]> {
    let mut parts = [with_room(bytes.len() / 2)?, with_room(bytes.len() / 2)?];
    for (at, number) in bytes.chunks(size).enumerate() {
        parts[at % 2].extend_from_slice(number);
    }
    Ok(parts)
}

fn stored(dtype: DType) -> Result<Stored> {
    Ok(match dtype {
        DType::F64 => Stored::F64,
        DType::F32 => Stored::F32,
        DType::F16 => Stored::F16,
        DType::BF16 => Stored::BF16,
        DType::I64 => Stored::I64,
        DType::I32 => Stored::I32,
        DType::I16 => Stored::I16,
        DType::I8 => Stored::I8,
        DType::U64 => Stored::U64,
        DType::U32 => Stored::U32,
        DType::U16 => Stored::U16,
        DType::U8 => Stored::U8,
        DType::Bool => Stored::Bool(BoolStore::Native),
        other => return Err(Fault::Unsupported(other)),
    })
}
