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

/// Applies one of Burn's element-wise functions of floats. Integers and bools count as `f32`.
pub(super) fn of_floats(x: Raw, function: fn(DispatchTensor) -> DispatchTensor) -> Checked<Raw> {
    widened(x.into_float()?, |x| {
        let spec = x.spec();
        Raw::stock_map([x], spec, |[x]| function(x))
    })
}

/// The same for a function that not every device has for `f64`.
pub(super) fn transcendental(
    x: Raw,
    function: fn(DispatchTensor) -> DispatchTensor,
) -> Checked<Raw> {
    x.check_transcendentals().and_then(|()| of_floats(x, function))
}

pub(super) fn exp(x: Raw) -> Checked<Raw> {
    transcendental(x, Dispatch::float_exp)
}

pub(super) fn sqrt(x: Raw) -> Checked<Raw> {
    if !x.is_tracked() {
        return of_floats(x, Dispatch::float_sqrt);
    }
    // At minus infinity Burn's gradient is 0, and PyTorch's is NaN. So negative elements become NaN first.
    let root = |x: Raw| {
        let factor = choose(compare(GreaterOrEqual, &x, 0)?, 1.0, f64::NAN)?;
        transcendental(mul(factor.converted(x.dtype())?, x)?, Dispatch::float_sqrt)
    };
    if !x.is_on_wgpu() {
        return root(x);
    }
    // On wgpu Burn's gradient at zero is 0, and PyTorch's is infinite. So a zero is multiplied by two
    // large numbers instead: it stays zero, and its gradient overflows to infinity.
    widened(x, |x| {
        let (is_zero, large) = (compare(Equal, &x, 0)?, f64::from(f32::MAX));
        let steep = mul(mul(&x, large)?, large)?;
        choose(is_zero.clone(), steep, root(choose(is_zero, 1, x)?)?)
    })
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
