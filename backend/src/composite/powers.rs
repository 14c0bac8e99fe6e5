//! Powers.

use super::{
    comparisons::{is_inf, is_nan},
    elementary::{abs, floor, rsqrt, sqrt},
    logic::{Logic, any, bitwise, logical},
    operand::working_dtype,
    prelude::*,
};

rows! { ATEN;
    "pow.Tensor_Scalar" | "pow.Tensor_Tensor" | "pow.Scalar" (this: Operand, exponent: Operand)
        => power(this, exponent);
    "square.default" (this: Raw) => power(this.into(), 2.into());
}

fn power(base: Operand, exponent: Operand) -> Checked<Raw> {
    let dtype = common_dtype([&base, &exponent])?;
    let number = if let Operand::Number(number) = exponent { Some(number.to_f64()) } else { None };
    if let Some(negative) = number.filter(|&number| number < 0.0 && !dtype.is_float()) {
        return Err(ErrorKind::invalid("exponent", "0 or more for integers", negative));
    }
    let ([x, exponent], spec) = promoted([base, exponent], working_dtype(dtype))?;
    let y = match number {
        Some(1.0) => Ok(x),
        Some(2.0) => mul(&x, &x),
        Some(3.0) => mul(mul(&x, &x)?, x),
        _ if !dtype.is_float() => of_integers(x, exponent, spec),
        Some(-1.0) => div(1, x),
        Some(0.5) => sqrt(x),
        Some(-0.5) => rsqrt(x),
        _ => of_floats(x, exponent, spec),
    };
    y?.converted(dtype)
}

fn of_floats(mut x: Raw, mut exponent: Raw, spec: Spec) -> Checked<Raw> {
    // PyTorch's gradients are 0 where their formulas would multiply 0 by an infinity.
    if exponent.is_tracked() {
        let at_zero = compare(Equal, &x, 0)?;
        let not_negative = compare(GreaterOrEqual, &exponent, 0)?;
        let is_flat = logical(Logic::And, at_zero, not_negative)?;
        exponent = choose(is_flat, exponent.clone().detach(), exponent)?;
    }
    if x.is_tracked() {
        x = choose(compare(Equal, &exponent, 0)?, x.clone().detach(), x)?;
    }
    x.check_transcendentals()?;
    let operands = x.is_on_wgpu().then(|| (x.clone().detach(), exponent.clone().detach()));
    let y = Raw::stock_map([x, exponent], spec, |[x, exponent]| Dispatch::float_powf(x, exponent))?;
    operands.into_iter().try_fold(y, |y, (x, exponent)| with_limits(y, x, exponent))
}

/// `y` with IEEE's values where `x` is zero or an operand is not finite. Shaders leave those open.
fn with_limits(y: Raw, x: Raw, exponent: Raw) -> Checked<Raw> {
    let either = |a, b| logical(Logic::Or, a, b);
    let (size, is_zero) = (abs(x.clone())?, compare(Equal, &x, 0)?);
    let grows = compare(Equal, compare(Greater, &size, 1)?, compare(Greater, &exponent, 0)?)?;
    let limit = choose(compare(Equal, size, 1)?, 1.0, choose(grows, f64::INFINITY, 0.0)?)?;
    let half = mul(&exponent, 0.5)?;
    let is_odd = compare(Equal, sub(&half, floor(half.clone())?)?, 0.5)?;
    let limit =
        choose(logical(Logic::And, is_odd, compare(Less, &x, 0)?)?, mul(&limit, -1)?, limit)?;

    let is_infinite = either(is_inf(x.clone())?, is_inf(exponent.clone())?)?;
    let y = choose(either(is_zero, is_infinite)?, limit, y)?;
    let has_nan = either(is_nan(x.clone())?, is_nan(exponent.clone())?)?;
    let is_one = either(compare(Equal, x, 1)?, compare(Equal, exponent, 0)?)?;
    let y = choose(has_nan, f64::NAN, y)?;
    // Where `y` is right already, it keeps its gradient.
    let is_wrong = either(is_nan(y.clone())?, compare(NotEqual, &y, 1)?)?;
    choose(logical(Logic::And, is_one, is_wrong)?, 1.0, y)
}

/// By repeated squaring, since Burn's way through floats is not exact.
fn of_integers(x: Raw, exponent: Raw, spec: Spec) -> Checked<Raw> {
    let is_odd = |n: &Raw| bitwise(Logic::And, n.into(), 1.into())?.converted(DType::Bool);
    // To a negative power only 1 and -1 stay other than 0, and for those its parity decides.
    let is_negative = compare(Less, &exponent, 0)?;
    let is_large = logical(Logic::Or, compare(Greater, &x, 1)?, compare(Less, &x, -1)?)?;
    let is_large = logical(Logic::Or, is_large, compare(Equal, &x, 0)?)?;
    let vanishes = logical(Logic::And, is_negative.clone(), is_large)?;
    let mut bits = choose(is_negative, is_odd(&exponent)?, exponent)?;
    let (mut y, mut square) = (Raw::full(&spec, Number::Int(1), &x.device())?, x);
    while any(compare(NotEqual, &bits, 0)?)? {
        y = choose(is_odd(&bits)?, mul(&y, &square)?, y)?;
        square = mul(&square, &square)?;
        let spec = bits.spec();
        bits = Raw::stock_map([bits], spec, |[bits]| Dispatch::int_div_scalar(bits, 2.into()))?;
    }
    choose(vanishes, 0, y)
}
