//! Elementary functions, and rounding.

use super::{operand::not_bool, prelude::*};

rows! { ATEN;
    "exp.default" (this: Raw) => exp(this);
    "log.default" (this: Raw) => transcendental(this, Dispatch::float_log);
    "log1p.default" (this: Raw) => transcendental(this, Dispatch::float_log1p);
    "sqrt.default" (this: Raw) => sqrt(this);
    "rsqrt.default" (this: Raw) => rsqrt(this);
    "sin.default" (this: Raw) => transcendental(this, Dispatch::float_sin);
    "cos.default" (this: Raw) => transcendental(this, Dispatch::float_cos);
    "erf.default" (this: Raw) => transcendental(this, Dispatch::float_erf);
    "floor.default" (this: Raw) => floor(this);
    "ceil.default" (this: Raw) => rounded(this, Dispatch::float_ceil);
    "abs.default" (this: Raw) => abs(this);
    "sign.default" (this: Raw) => sign(this);
}

/// Integers and bools count as `f32`.
pub(super) fn of_floats(x: Raw, function: fn(DispatchTensor) -> DispatchTensor) -> Checked<Raw> {
    widened(x.into_float()?, |x| {
        let spec = x.spec();
        Raw::stock_map([x], spec, |[x]| function(x))
    })
}

pub(super) fn transcendental(
    x: Raw,
    function: fn(DispatchTensor) -> DispatchTensor,
) -> Checked<Raw> {
    x.check_has_functions().and_then(|()| of_floats(x, function))
}

pub(super) fn exp(x: Raw) -> Checked<Raw> {
    transcendental(x, Dispatch::float_exp)
}

pub(super) fn sqrt(mut x: Raw) -> Checked<Raw> {
    // Burn's gradient is 0 at minus infinity, and on a GPU at NaN. PyTorch's is NaN.
    if x.is_tracked() {
        x = mul(choose(compare(GreaterOrEqual, &x, 0)?, 1.0, f64::NAN)?.converted(x.dtype())?, x)?;
    }
    of_floats(x, Dispatch::float_sqrt)
}

pub(super) fn rsqrt(x: Raw) -> Checked<Raw> {
    widened(x.into_float()?, |x| div(1, sqrt(x)?))
}

pub(super) fn floor(x: Raw) -> Checked<Raw> {
    rounded(x, Dispatch::float_floor)
}

fn rounded(x: Raw, round: fn(DispatchTensor) -> DispatchTensor) -> Checked<Raw> {
    not_bool("self", x.dtype())?;
    if x.dtype().is_float() { of_floats(x, round) } else { Ok(x) }
}

pub(super) fn abs(x: Raw) -> Checked<Raw> {
    not_bool("self", x.dtype())?;
    match x.dtype().is_float() {
        true => of_floats(x, Dispatch::float_abs),
        false => choose(compare(Less, &x, 0)?, mul(&x, -1)?, x),
    }
}

/// That of a NaN is 0.
fn sign(x: Raw) -> Checked<Raw> {
    let is_positive = compare(Greater, &x, 0)?.converted(x.dtype())?;
    if x.dtype() == DType::Bool { Ok(x) } else { choose(compare(Less, x, 0)?, -1, is_positive) }
}
