//! New tensors.

use burn::tensor::{Device, TensorData};
use burn_aten_ops::{
    Checked, DType, ErrorKind,
    shape::{Spec, check_shape},
};

use super::Raw;
use crate::{dtype, memory, registry::Number};

impl Raw {
    /// A tensor of one value, which is stored once.
    pub(crate) fn full(spec: &Spec, value: Number, device: &Device) -> Checked<Self> {
        let len = check_shape(&spec.shape)?;
        memory::check_device(&device.as_dispatch().clone().inner(), len, &[spec.dtype])?;
        let data = match spec.dtype {
            _ if len == 0 => TensorData::new(Vec::<i64>::new(), spec.shape.to_vec()),
            DType::Bool => TensorData::new(vec![i64::from(value.is_true())], [0usize; 0]),
            dtype if dtype.is_float() => TensorData::new(vec![value.to_f64()], [0usize; 0]),
            _ => TensorData::new(vec![value.to_i64()], [0usize; 0]),
        };
        Self::from_data_as(data, spec.dtype, device)?.expanded(&spec.shape)
    }

    /// A 0-dim zero on the device of this tensor, with no gradient.
    pub(crate) fn zero(&self, dtype: DType) -> Checked<Self> {
        let zero =
            TensorData::from_bytes_vec(vec![0; dtype.size()], [0usize; 0], dtype::to_burn(dtype));
        Self::from_data(zero, &self.device().without_autodiff())
    }

    /// Data of `i64` or `f64` as a tensor of `dtype`. An integer that is too large wraps round.
    pub(crate) fn from_data_as(data: TensorData, dtype: DType, device: &Device) -> Checked<Self> {
        let to = dtype::to_burn(real("dtype", dtype)?);
        if !dtype.is_integer() || dtype == DType::I64 {
            return Self::from_data(data.convert_dtype(to), device);
        }
        let low_bytes = |value: i64| value.to_le_bytes().into_iter().take(dtype.size());
        let bytes = data.iter::<i64>().flat_map(low_bytes).collect();
        Self::from_data(TensorData::from_bytes_vec(bytes, data.shape().clone(), to), device)
    }

    /// A vector of indices, in the narrower of the two types that Burn takes for them.
    pub(crate) fn positions(
        len: usize,
        value: impl Fn(usize) -> i64,
        device: &Device,
    ) -> Checked<Self> {
        // The values as `i32`, and as `i64`.
        memory::check_host(len as u128 * 12)?;
        let narrow: Result<Vec<i32>, _> = (0..len).map(|at| i32::try_from(value(at))).collect();
        let data = match narrow {
            Ok(values) => TensorData::new(values, [len]),
            Err(_) => TensorData::new((0..len).map(value).collect(), [len]),
        };
        Self::from_data(data, device)
    }
}

/// Refuses a complex dtype.
pub(super) fn real(argument: &'static str, found: DType) -> Checked<DType> {
    let refusal = ErrorKind::WrongDType { argument, expected: "a real dtype", found };
    (found.real() == found).then_some(found).ok_or(refusal)
}
