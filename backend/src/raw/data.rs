//! A tensor's elements, to and from the host.

use burn::{backend::Dispatch, tensor::Device};
use burn_aten_ops::{
    Checked, DType, ErrorKind,
    operators::copy::RowMajorCopy,
    shape::{Dims, check_shape},
};
use burn_backend::{
    TensorData, get_or_init_device_settings,
    ops::{BoolTensorOps, FloatTensorOps, IntTensorOps},
    read_sync,
};
use burn_std::Reader;

use super::Raw;
use crate::{dispatch, dtype};

impl Raw {
    /// Keeps the dtype of `data`, or refuses it if the device lacks it. Shape `[]` is 0-dim.
    pub(crate) fn from_data(data: TensorData, device: &Device) -> Checked<Self> {
        let dtype = dtype::from_burn(data.dtype())?;
        let shape = Dims::from_slice(data.shape());
        let data = reshaped(data, &[check_shape(&shape)?])?;
        let device = device.as_dispatch();
        #[cfg(feature = "remote")]
        crate::memory::check_transfer(&device.clone().inner(), data.bytes().len())?;
        let tensor = dispatch::guarded(|| {
            dispatch::require_dtype(&device.clone().inner(), dtype)?;
            let stored = match dtype {
                DType::Bool => get_or_init_device_settings::<Dispatch>(device).bool_dtype.into(),
                _ => dtype::to_burn(dtype),
            };
            let data = data.try_cast(stored).map_err(failed)?;
            Ok(match dtype {
                DType::Bool => Dispatch::bool_from_data(data, device),
                _ if dtype.is_float() => Dispatch::float_from_data(data, device),
                _ => Dispatch::int_from_data(data, device),
            })
        })?;
        Self::from_flat(tensor, shape)
    }

    /// The elements in row-major order, with shape `[]` if 0-dim and with bools as Rust's.
    pub(crate) fn into_data(self) -> Checked<TensorData> {
        let (shape, dtype) = (self.shape(), self.dtype());
        if self.len() == 0 {
            return Ok(no_data(shape, dtype));
        }
        let mut source = self.detach();
        // Our copy refuses a broadcast tensor that does not fit in memory, where Burn's aborts.
        if source.layout().is_some_and(|layout| !layout.is_contiguous()) {
            source = Self::call(RowMajorCopy, [source], None)?;
        }
        // Burn copies a buffer that another tensor shares.
        source.check_room(&[dtype])?;
        #[cfg(feature = "remote")]
        crate::memory::check_transfer(
            &dispatch::device(&source.tensor),
            source.len() * dtype.size(),
        )?;
        let tensor = source.flat()?.tensor;
        let data = dispatch::guarded(|| {
            match dtype {
                DType::Bool => read_sync(Dispatch::bool_into_data(tensor)),
                _ if dtype.is_float() => read_sync(Dispatch::float_into_data(tensor)),
                _ => read_sync(Dispatch::int_into_data(tensor)),
            }
            .map_err(failed)
        })?;
        // A GPU hands over its bytes on first use, and a failure then would be a panic.
        data.bytes().read(Reader::new()).map_err(|error| failed(format!("{error:?}")))?;
        reshaped(data.try_cast(dtype::to_burn(dtype)).map_err(failed)?, &shape)
    }
}

pub(super) fn no_data(shape: Dims, dtype: DType) -> TensorData {
    TensorData::from_bytes_vec(Vec::new(), shape, dtype::to_burn(dtype))
}

fn reshaped(data: TensorData, shape: &[usize]) -> Checked<TensorData> {
    let (bytes, _, dtype) = data.into_parts();
    TensorData::try_from_bytes(bytes, shape, dtype).map_err(failed)
}

fn failed(cause: impl std::fmt::Display) -> ErrorKind {
    ErrorKind::Device { reason: format!("cannot move data to or from the device: {cause}") }
}
