//! New tensors, and tensors in another dtype.

use burn::{
    backend::Dispatch,
    tensor::{Device, TensorData},
};
use burn_aten_ops::{
    Checked, DType, ErrorKind,
    shape::{Spec, check_shape},
};
use burn_backend::ops::{BoolTensorOps, FloatTensorOps, IntTensorOps};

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
        memory::check_host(len as u128 * 12)?;
        let narrow: Result<Vec<i32>, _> = (0..len).map(|at| i32::try_from(value(at))).collect();
        let data = match narrow {
            Ok(values) => TensorData::new(values, [len]),
            Err(_) => TensorData::new((0..len).map(value).collect(), [len]),
        };
        Self::from_data(data, device)
    }

    /// PyTorch's `to`: a float is cut towards zero, and all but zero is true.
    pub(crate) fn converted(self, to: DType) -> Checked<Self> {
        let from = self.dtype();
        if from == to || real("dtype", to)?.is_float() {
            return if from == to { Ok(self) } else { self.cast(to) };
        }
        // NdArray panics over a value that the new type lacks, and Flex stops at its limits.
        let widens = from.size() < to.size() && to.is_signed_integer() && !from.is_float();
        if self.is_on_cpu() && to.is_integer() && from != DType::Bool && !widens {
            return self.wrapped_into(to);
        }
        // Elsewhere an integer wraps round, and a float does not.
        if from.is_float() && to.is_integer() && to.size() < 4 {
            return self.converted(DType::I32)?.converted(to);
        }
        let (result, store) = (Spec { dtype: to, ..self.spec() }, self.bool_store());
        let int = || dtype::to_burn(to).into();
        Self::stock_map([self.detach()], result, |[x]| match (from.is_float(), to) {
            (true, DType::Bool) => Dispatch::float_not_equal_elem(x, 0.0.into(), store),
            (true, _) => Dispatch::float_into_int(x, int()),
            (false, DType::Bool) => Dispatch::int_not_equal_elem(x, 0.into(), store),
            (false, _) if from == DType::Bool => Dispatch::bool_into_int(x, int()),
            (false, _) => Dispatch::int_cast(x, int()),
        })
    }

    /// As integers of `dtype`, by way of the host, where those that are too large wrap round.
    fn wrapped_into(self, dtype: DType) -> Checked<Self> {
        self.check_room(&[DType::I64, dtype])?;
        let (from, device, data) = (self.dtype(), self.device(), self.into_data()?);
        let values: Vec<i64> = match from {
            DType::U64 => data.iter::<u64>().map(|value| value as i64).collect(),
            _ if from.is_float() => data.iter::<f64>().map(|value| value as i64).collect(),
            _ => data.iter::<i64>().collect(),
        };
        Self::from_data_as(TensorData::new(values, data.shape().clone()), dtype, &device)
    }
}

fn real(argument: &'static str, found: DType) -> Checked<DType> {
    let refusal = ErrorKind::WrongDType { argument, expected: "a real dtype", found };
    (found.real() == found).then_some(found).ok_or(refusal)
}
