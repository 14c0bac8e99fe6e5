//! Random numbers, from the device's generator. They are not those that PyTorch would draw.

use burn_aten_ops::shape::MemoryFormat;
use burn_backend::{Distribution, TensorMetadata};

use super::{making, operand::working_dtype, prelude::*};
use crate::registry::convert::{Place, Strided};

const UNIFORM: Distribution = Distribution::Default;
const NORMAL: Distribution = Distribution::Normal(0.0, 1.0);

rows! { ATEN;
    "rand.default" (
        size: Vec<i64>, dtype: Option<DType> = NONE, _layout: Strided = NONE, device: Place = NONE,
        _pin_memory: Option<bool> = NONE
    ) => like(making::full(&size, Number::Int(0), DType::F32, device)?, dtype, UNIFORM);
    "randn.default" (
        size: Vec<i64>, dtype: Option<DType> = NONE, _layout: Strided = NONE, device: Place = NONE,
        _pin_memory: Option<bool> = NONE
    ) => like(making::full(&size, Number::Int(0), DType::F32, device)?, dtype, NORMAL);
    "rand_like.default" (
        this: Raw, dtype: Option<DType> = NONE, _layout: Strided = NONE, _device: Place = NONE,
        _pin_memory: Option<bool> = NONE, _memory_format: Option<MemoryFormat> = NONE
    ) => like(this, dtype, UNIFORM);
    "randn_like.default" (
        this: Raw, dtype: Option<DType> = NONE, _layout: Strided = NONE, _device: Place = NONE,
        _pin_memory: Option<bool> = NONE, _memory_format: Option<MemoryFormat> = NONE
    ) => like(this, dtype, NORMAL);
    "dropout.default" (input: Raw, p: f64, train: bool) => dropout(input, p, train);
}

/// Random numbers in the shape of `x`, and in its dtype unless another is given.
fn like(x: Raw, dtype: Option<DType>, distribution: Distribution) -> Checked<Raw> {
    let dtype = check::float("dtype", dtype.unwrap_or(x.dtype()))?;
    let (model, len) = (x.zero(working_dtype(dtype))?, x.len());
    let result = Spec { dtype: model.dtype(), ..x.spec() };
    let draw = |[model]: [DispatchTensor; 1]| {
        Dispatch::float_random([len].into(), distribution, &model.device(), model.dtype().into())
    };
    Raw::stock([model], result, draw)?.converted(dtype)
}

pub(super) fn dropout(x: Raw, chance: f64, train: bool) -> Checked<Raw> {
    if !(0.0..=1.0).contains(&chance) {
        return Err(ErrorKind::invalid("p", "from 0 to 1", chance));
    }
    if !train || chance == 0.0 {
        return Ok(x);
    }
    check::float("input", x.dtype())?;
    widened(x, |x| {
        let kept = like(x.clone(), None, Distribution::Bernoulli(1.0 - chance))?;
        mul(mul(kept, if chance < 1.0 { (1.0 - chance).recip() } else { 0.0 })?, x)
    })
}
