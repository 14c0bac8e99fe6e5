//! New tensors: ranges, and tensors of one value.

use burn::tensor::TensorData;
use burn_aten_ops::shape::MemoryFormat;

use super::{operand::not_bool, prelude::*};
use crate::{
    memory,
    registry::convert::{Place, Strided},
};

const ZERO: Number = Number::Int(0);
const ONE: Number = Number::Int(1);

// What `empty` leaves undefined is zero here.
rows! { ATEN;
    "arange.default" (
        end: Number, dtype: Option<DType> = NONE, _layout: Strided = NONE, device: Place = NONE,
        _pin_memory: Option<bool> = NONE
    ) => range([ZERO, end, ONE], dtype, device);
    "arange.start" (
        start: Number, end: Number, dtype: Option<DType> = NONE, _layout: Strided = NONE,
        device: Place = NONE, _pin_memory: Option<bool> = NONE
    ) => range([start, end, ONE], dtype, device);
    "arange.start_step" (
        start: Number, end: Number, step: Number = 1, dtype: Option<DType> = NONE,
        _layout: Strided = NONE, device: Place = NONE, _pin_memory: Option<bool> = NONE
    ) => range([start, end, step], dtype, device);

    "zeros.default" (
        size: Vec<i64>, dtype: Option<DType> = NONE, _layout: Strided = NONE, device: Place = NONE,
        _pin_memory: Option<bool> = NONE
    ) => full(&size, ZERO, dtype.unwrap_or(DType::F32), device);
    "ones.default" (
        size: Vec<i64>, dtype: Option<DType> = NONE, _layout: Strided = NONE, device: Place = NONE,
        _pin_memory: Option<bool> = NONE
    ) => full(&size, ONE, dtype.unwrap_or(DType::F32), device);
    "full.default" (
        size: Vec<i64>, fill_value: Number, dtype: Option<DType> = NONE, _layout: Strided = NONE,
        device: Place = NONE, _pin_memory: Option<bool> = NONE
    ) => full(&size, fill_value, dtype.unwrap_or(fill_value.dtype()), device);
    "empty.memory_format" (
        size: Vec<i64>, dtype: Option<DType> = NONE, _layout: Strided = NONE, device: Place = NONE,
        _pin_memory: Option<bool> = NONE, _memory_format: Option<MemoryFormat> = NONE
    ) => full(&size, ZERO, dtype.unwrap_or(DType::F32), device);
    "scalar_tensor.default" (
        s: Number, dtype: Option<DType> = NONE, _layout: Strided = NONE, device: Place = NONE,
        _pin_memory: Option<bool> = NONE
    ) => full(&[], s, dtype.unwrap_or(DType::F32), device);

    "zeros_like.default" | "empty_like.default" (
        this: Raw, dtype: Option<DType> = NONE, _layout: Strided = NONE, _device: Place = NONE,
        _pin_memory: Option<bool> = NONE, _memory_format: Option<MemoryFormat> = NONE
    ) => like(&this, None, ZERO, dtype);
    "ones_like.default" (
        this: Raw, dtype: Option<DType> = NONE, _layout: Strided = NONE, _device: Place = NONE,
        _pin_memory: Option<bool> = NONE, _memory_format: Option<MemoryFormat> = NONE
    ) => like(&this, None, ONE, dtype);
    "full_like.default" (
        this: Raw, fill_value: Number, dtype: Option<DType> = NONE, _layout: Strided = NONE,
        _device: Place = NONE, _pin_memory: Option<bool> = NONE,
        _memory_format: Option<MemoryFormat> = NONE
    ) => like(&this, None, fill_value, dtype);
    "zero_.default" (this: Raw) => like(&this, None, ZERO, None);

    "new_zeros.default" | "new_empty.default" (
        this: Raw, size: Vec<i64>, dtype: Option<DType> = NONE, _layout: Strided = NONE,
        _device: Place = NONE, _pin_memory: Option<bool> = NONE
    ) => like(&this, Some(size), ZERO, dtype);
    "new_ones.default" (
        this: Raw, size: Vec<i64>, dtype: Option<DType> = NONE, _layout: Strided = NONE,
        _device: Place = NONE, _pin_memory: Option<bool> = NONE
    ) => like(&this, Some(size), ONE, dtype);
    "new_full.default" (
        this: Raw, size: Vec<i64>, fill_value: Number, dtype: Option<DType> = NONE,
        _layout: Strided = NONE, _device: Place = NONE, _pin_memory: Option<bool> = NONE
    ) => like(&this, Some(size), fill_value, dtype);
}

/// Refuses a negative size.
pub(super) fn sizes(argument: &'static str, sizes: &[i64]) -> Checked<Vec<usize>> {
    let refusal = |_| ErrorKind::invalid(argument, "0 or more", format!("{sizes:?}"));
    sizes.iter().map(|&size| usize::try_from(size).map_err(refusal)).collect()
}

pub(super) fn full(size: &[i64], value: Number, dtype: DType, place: Place) -> Checked<Raw> {
    let spec = Spec::new(&sizes("size", size)?, dtype);
    Raw::full(&spec, value.within("fill_value", dtype)?, &place.device())
}

/// What is not given is as in `x`.
fn like(x: &Raw, size: Option<Vec<i64>>, value: Number, dtype: Option<DType>) -> Checked<Raw> {
    let size = size.unwrap_or_else(|| x.shape().iter().map(|&size| size as i64).collect());
    full(&size, value, dtype.unwrap_or(x.dtype()), Place(Some(x.device())))
}

fn range(numbers: [Number; 3], dtype: Option<DType>, place: Place) -> Checked<Raw> {
    let has_float = numbers.iter().any(|number| number.is_float());
    let dtype = dtype.unwrap_or(if has_float { DType::F32 } else { DType::I64 });
    not_bool("dtype", dtype)?;
    let ([start, end, step], whole) = (numbers.map(Number::to_f64), numbers.map(Number::to_i64));
    let steps = (end - start) / step;
    if !(steps >= 0.0 && steps.is_finite() && step.is_finite()) {
        let expected = format!("finite, and lead from {} to {}", numbers[0], numbers[1]);
        return Err(ErrorKind::invalid("step", expected, numbers[2]));
    }
    let len = match whole {
        [start, end, step] if !has_float => end.abs_diff(start).div_ceil(step.unsigned_abs()),
        _ => steps.ceil() as u64,
    };
    // The values, and their copy in `dtype`.
    memory::check_host(u128::from(len) * 16)?;
    let data = if dtype.is_float() {
        TensorData::new((0..len).map(|at| start + at as f64 * step).collect(), [len as usize])
    } else {
        let value = |at| whole[0].wrapping_add(whole[2].wrapping_mul(at as i64));
        TensorData::new((0..len).map(value).collect(), [len as usize])
    };
    Raw::from_data_as(data, dtype, &place.device())
}
