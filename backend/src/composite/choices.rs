//! Each element from one operand or another: by a mask, or by which is the greater.

use burn_aten_ops::operators::masked_fill::MaskedFill;

use super::{
    arithmetic::with_rank,
    comparisons::{Comparison, is_nan},
    logic::{Logic, logical},
    operand::{common_shape, working_dtype},
    prelude::*,
};

rows! { ATEN;
    "where.self" | "where.ScalarSelf" | "where.ScalarOther" | "where.Scalar" (
        condition: Raw, this: Operand, other: Operand
    ) => choose(truths("condition", condition, DType::U8)?, this, other);
    "masked_fill.Scalar" | "masked_fill.Tensor" (this: Raw, mask: Raw, value: Operand)
        => choose(truths("mask", mask, DType::Bool)?, filling(value, &this)?, this);
    "fill.Scalar" | "fill.Tensor" (this: Raw, value: Operand)
        => filling(value, &this)?.into_tensor(this.dtype(), &this)?.expanded(&this.shape());
    "maximum.default" | "max.other" (this: Operand, other: Operand) => extreme(Less, this, other);
    "minimum.default" | "min.other" (this: Operand, other: Operand) => extreme(Greater, this, other);
    "clamp.default" | "clamp.Tensor" (
        this: Raw, min: Option<Operand> = NONE, max: Option<Operand> = NONE
    ) => clamp(this, min, max);
    "clamp_min.default" | "clamp_min.Tensor" (this: Raw, min: Operand)
        => clamp(this, Some(min), None);
    "clamp_max.default" | "clamp_max.Tensor" (this: Raw, max: Operand)
        => clamp(this, None, Some(max));
    "tril.default" (this: Raw, diagonal: i64 = 0) => triangle(this, diagonal, Greater);
    "triu.default" (this: Raw, diagonal: i64 = 0) => triangle(this, diagonal, Less);
}

/// Refuses a mask that is neither of bools nor of the dtype `also`.
fn truths(argument: &'static str, mask: Raw, also: DType) -> Checked<Raw> {
    match mask.dtype() {
        found if found == DType::Bool || found == also => mask.converted(DType::Bool),
        found => Err(ErrorKind::WrongDType { argument, expected: "bool", found }),
    }
}

/// `value` as an operand that leaves the dtype of `x` as it is.
fn filling(value: Operand, x: &Raw) -> Checked<Operand> {
    let dtype = x.dtype();
    Ok(match value {
        Operand::Tensor(value) => {
            check::matching("value", &value.spec(), &[], value.dtype())?;
            value.converted(dtype)?.into()
        }
        Operand::Number(number) => match number.within("value", dtype)? {
            number if dtype.is_float() => number.into(),
            number if dtype.is_integer() => number.to_i64().into(),
            number => Number::Bool(number.is_true()).into(),
        },
    })
}

/// `a` where the bools of `mask` are true, and `b` elsewhere.
pub(super) fn choose(mask: Raw, a: impl Into<Operand>, b: impl Into<Operand>) -> Checked<Raw> {
    run(mask, a.into(), b.into())
}

fn run(mask: Raw, a: Operand, b: Operand) -> Checked<Raw> {
    let dtype = common_dtype([&a, &b])?;
    let shape = common_shape([&Operand::from(&mask), &a, &b])?;
    if let (&Operand::Number(value), true) = (&a, dtype.is_float() && !b.is_tracked()) {
        let x = b.into_tensor(dtype, &mask)?.expanded(&shape)?;
        let fill = MaskedFill { value: value.to_f64(), factor: 1.0 };
        return Raw::call(fill, [x, with_rank(mask, shape.len())?], None);
    }
    let result = Spec { shape, dtype: if dtype.is_float() { dtype } else { working_dtype(dtype) } };
    let [a, b] = [a, b].map(|x| x.into_tensor(result.dtype, &mask));
    let operator =
        if dtype.is_float() { Dispatch::float_mask_where } else { Dispatch::int_mask_where };
    Raw::stock_map([b?, mask, a?], result, |[b, mask, a]| operator(b, mask, a))?.converted(dtype)
}

/// `maximum` or `minimum`: `b` where `a` compares to it as `loses` says, and `a` elsewhere. A NaN wins,
/// and equal operands share the gradient.
fn extreme(loses: Comparison, a: Operand, b: Operand) -> Checked<Raw> {
    let dtype = common_dtype([&a, &b])?;
    let ([a, b], _) = promoted([a, b], dtype)?;
    let mut y = choose(compare(loses, &a, &b)?, &b, &a)?;
    if y.is_tracked() {
        y = choose(compare(Equal, &a, &b)?, add(mul(&a, 0.5)?, mul(&b, 0.5)?)?, y)?;
    }
    if !dtype.is_float() {
        return Ok(y);
    }
    choose(logical(Logic::Or, is_nan(a.clone())?, is_nan(b.clone())?)?, add(a, b)?, y)
}

pub(super) fn clamp(x: Raw, least: Option<Operand>, most: Option<Operand>) -> Checked<Raw> {
    if least.is_none() && most.is_none() {
        return Err(ErrorKind::invalid("min or max", "given", "None"));
    }
    let dtype = common_dtype([&Operand::from(&x)].into_iter().chain(&least).chain(&most))?;
    let mut x = x.converted(dtype)?;
    for (bound, loses, reaches) in [(least, Less, LessOrEqual), (most, Greater, GreaterOrEqual)] {
        x = match bound {
            None => x,
            // With a number for a bound, an element at the bound has no gradient, and nor has a NaN.
            Some(Operand::Number(bound)) if !bound.to_f64().is_nan() => {
                let y = choose(compare(reaches, &x, bound.within("a bound", dtype)?)?, bound, x)?;
                if y.is_tracked() { choose(is_nan(y.clone())?, y.clone().detach(), y)? } else { y }
            }
            Some(bound) => extreme(loses, (&x).into(), bound.into_tensor(dtype, &x)?.into())?,
        };
    }
    Ok(x)
}

/// `tril` or `triu`: zeros where `column - row` compares to `diagonal` as `beyond` says.
fn triangle(x: Raw, diagonal: i64, beyond: Comparison) -> Checked<Raw> {
    let [.., rows, columns] = x.shape()[..] else {
        return Err(check::wrong_shape("self", "of rank 2 or more", &x.spec()));
    };
    if x.shape().contains(&0) {
        return Ok(x);
    }
    let diagonal = diagonal.clamp(-(rows as i64), columns as i64);
    let row = Raw::positions(rows, |row| row as i64 + diagonal, &x.device())?;
    let column = Raw::positions(columns, |column| column as i64, &x.device())?;
    choose(compare(beyond, column, row.reshaped(&[rows, 1])?)?, Number::Bool(false), x)
}
