//! A tensor in another dtype.

use burn::{backend::Dispatch, tensor::TensorData};
use burn_aten_ops::{Checked, DType, ErrorKind, shape::Spec};
use burn_backend::ops::{BoolTensorOps, FloatTensorOps, IntTensorOps};

use super::{Raw, data::no_data, making::real};
use crate::{dispatch, dtype};

impl Raw {
    /// Converts to a float dtype. Gradients flow through, unless there are no elements.
    pub(crate) fn cast(self, dtype: DType) -> Checked<Self> {
        let (shape, from) = (self.shape(), self.dtype());
        if !dtype.is_float() {
            let (argument, expected) = ("dtype", "a float dtype");
            return Err(ErrorKind::WrongDType { argument, expected, found: dtype });
        }
        if from == dtype {
            return Ok(self);
        }
        dispatch::require_dtype(&dispatch::device(&self.tensor), dtype)?;
        // Burn's GPU kernels must not be given an empty tensor.
        if self.len() == 0 {
            return Self::from_data(no_data(shape, dtype), &self.device());
        }
        // Burn's cast may copy its input first.
        let flat = self.flat()?;
        flat.check_room(&[from, dtype])?;
        let (tensor, to) = (flat.tensor, dtype::to_burn(dtype).into());
        let tensor = match from {
            DType::Bool => Dispatch::bool_into_float(tensor, to),
            _ if from.is_float() => Dispatch::float_cast(tensor, to),
            _ => Dispatch::int_into_float(tensor, to),
        };
        Self::from_flat(tensor, shape)
    }

    /// Integers and bools as `f32`, as PyTorch's elementary functions take them.
    pub(crate) fn into_float(self) -> Checked<Self> {
        if self.dtype().is_float() { Ok(self) } else { self.cast(DType::F32) }
    }

    /// Converts to any real dtype, as PyTorch's `to` does: a float is cut towards zero to become an
    /// integer, and all but zero becomes true.
    pub(crate) fn converted(self, to: DType) -> Checked<Self> {
        let from = self.dtype();
        if from == to {
            return Ok(self);
        }
        if real("dtype", to)?.is_float() {
            return self.cast(to);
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
