//! Comparisons, element by element.

use burn_backend::{BoolDType, Scalar};

use super::{operand::working_dtype, prelude::*};

rows! { ATEN;
    "eq.Tensor" | "eq.Scalar" (this: Operand, other: Operand) => compare(Equal, this, other);
    "ne.Tensor" | "ne.Scalar" (this: Operand, other: Operand) => compare(NotEqual, this, other);
    "lt.Tensor" | "lt.Scalar" (this: Operand, other: Operand) => compare(Less, this, other);
    "le.Tensor" | "le.Scalar" (this: Operand, other: Operand) => compare(LessOrEqual, this, other);
    "gt.Tensor" | "gt.Scalar" (this: Operand, other: Operand) => compare(Greater, this, other);
    "ge.Tensor" | "ge.Scalar" (this: Operand, other: Operand)
        => compare(GreaterOrEqual, this, other);
    "isnan.default" (this: Raw) => is_nan(this);
    "isinf.default" (this: Raw) => is_inf(this);
}

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

type WithTensor = fn(DispatchTensor, DispatchTensor, BoolDType) -> DispatchTensor;
type WithNumber = fn(DispatchTensor, Scalar, BoolDType) -> DispatchTensor;

impl Comparison {
    /// Burn's operators: for integers, for floats, and for floats against a number.
    fn operators(self) -> (WithTensor, WithTensor, WithNumber) {
        use Dispatch as D;
        match self {
            Equal => (D::int_equal, D::float_equal, D::float_equal_elem),
            NotEqual => (D::int_not_equal, D::float_not_equal, D::float_not_equal_elem),
            Less => (D::int_lower, D::float_lower, D::float_lower_elem),
            LessOrEqual => (D::int_lower_equal, D::float_lower_equal, D::float_lower_equal_elem),
            Greater => (D::int_greater, D::float_greater, D::float_greater_elem),
            GreaterOrEqual => {
                (D::int_greater_equal, D::float_greater_equal, D::float_greater_equal_elem)
            }
        }
    }
}

pub(super) fn compare(
    comparison: Comparison,
    a: impl Into<Operand>,
    b: impl Into<Operand>,
) -> Checked<Raw> {
    run(comparison, a.into(), b.into())
}

fn run(comparison: Comparison, a: Operand, b: Operand) -> Checked<Raw> {
    let dtype = common_dtype([&a, &b])?;
    let number = if let Operand::Number(number) = b { Some(number.to_f64()) } else { None };
    let ([a, b], spec) = promoted([a, b], dtype)?;
    let (result, store) = (Spec { dtype: DType::Bool, ..spec }, a.bool_store());
    let (integers, floats, with_number) = comparison.operators();
    if let Some(number) = number.filter(|_| dtype == DType::F32) {
        let number = (number as f32).into();
        return Raw::stock_map([a.detach()], result, |[a]| with_number(a, number, store));
    }
    let operator = if dtype.is_float() { floats } else { integers };
    let [a, b] = [a, b].map(|x| x.detach().converted(working_dtype(dtype)));
    Raw::stock_map([a?, b?], result, |[a, b]| operator(a, b, store))
}

pub(super) fn is_nan(x: Raw) -> Checked<Raw> {
    classify(x, Dispatch::float_is_nan)
}

pub(super) fn is_inf(x: Raw) -> Checked<Raw> {
    classify(x, Dispatch::float_is_inf)
}

fn classify(x: Raw, test: fn(DispatchTensor, BoolDType) -> DispatchTensor) -> Checked<Raw> {
    let (result, store) = (Spec { dtype: DType::Bool, ..x.spec() }, x.bool_store());
    match x.dtype().is_float() {
        true => Raw::stock_map([x.detach()], result, |[x]| test(x, store)),
        false => Raw::full(&result, Number::Bool(false), &x.device()),
    }
}
