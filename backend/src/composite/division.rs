//! Rounded quotients, and remainders.

use super::{
    logic::{Logic, any, bitwise, logical},
    operand::{not_bool, working_dtype},
    prelude::*,
};

rows! { ATEN;
    "floor_divide.default" (this: Operand, other: Operand) => divide(this, other, Wanted::Floor);
    "remainder.Tensor" | "remainder.Scalar" (this: Operand, other: Operand)
        => divide(this, other, Wanted::Remainder);
    "div.Tensor_mode" | "div.Scalar_mode" (
        this: Operand, other: Operand, rounding_mode: Option<String>
    ) => match rounding_mode.as_deref() {
        None => div(this, other),
        Some("floor") => divide(this, other, Wanted::Floor),
        Some("trunc") => divide(this, other, Wanted::Truncated),
        Some(other) => Err(ErrorKind::invalid(
            "rounding_mode", r#"None, "floor" or "trunc""#, format!("{other:?}"),
        )),
    };
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Truncated,
    Floor,
    /// What the floor of the quotient leaves, which has the sign of the divisor.
    Remainder,
}

fn divide(a: Operand, b: Operand, wanted: Wanted) -> Checked<Raw> {
    let dtype = common_dtype([&a, &b])?;
    not_bool("self", dtype)?;
    let ([a, b], spec) = promoted([a, b], working_dtype(dtype))?;
    let divide = if dtype.is_float() { floats } else { integers };
    divide(a, b, spec, wanted)?.converted(dtype)
}

fn integers(a: Raw, b: Raw, spec: Spec, wanted: Wanted) -> Checked<Raw> {
    if !spec.shape.contains(&0) && any(compare(Equal, &b, 0)?)? {
        return Err(ErrorKind::invalid("an integer divisor", "other than zero", 0));
    }
    // The least integer over -1 overflows, and would stop the processor.
    let is_signed = Number::Bool(spec.dtype.is_signed_integer());
    let negates = bitwise(Logic::And, compare(Equal, &b, -1)?.into(), is_signed.into())?;
    let operands = [a.clone(), choose(negates.clone(), 1, &b)?];
    let quotient = Raw::stock_map(operands, spec, |[a, b]| Dispatch::int_div(a, b))?;
    let quotient = choose(negates, mul(&a, -1)?, quotient)?;
    if wanted == Wanted::Truncated {
        return Ok(quotient);
    }
    let rest = sub(a, mul(&quotient, &b)?)?;
    let signs_differ = compare(NotEqual, compare(Less, &rest, 0)?, compare(Less, &b, 0)?)?;
    let is_high = logical(Logic::And, compare(NotEqual, &rest, 0)?, signs_differ)?;
    match wanted {
        Wanted::Remainder => choose(is_high, add(&rest, b)?, rest),
        _ => sub(quotient, is_high),
    }
}

fn floats(a: Raw, b: Raw, spec: Spec, wanted: Wanted) -> Checked<Raw> {
    let rest =
        |a, b| Raw::stock_map([a, b], spec.clone(), |[a, b]| Dispatch::float_remainder(a, b));
    if wanted == Wanted::Remainder {
        return rest(a, b);
    }
    let rounded = |x, round: fn(_) -> _| Raw::stock_map([x], spec.clone(), |[x]| round(x));
    let (a, b) = (a.detach(), b.detach());
    let quotient = div(&a, &b)?;
    if wanted == Wanted::Truncated {
        return rounded(quotient, Dispatch::float_trunc);
    }
    // The quotient may have been rounded up to a whole number, so its floor would be one too many.
    let whole = div(sub(&a, rest(a.clone(), b.clone())?)?, &b)?;
    choose(compare(Equal, b, 0)?, quotient, rounded(whole, Dispatch::float_round)?)
}
