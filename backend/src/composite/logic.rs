//! Logic on truth values and on bits, and whether any or all elements are true.

use burn_aten_ops::{ALL_DIMS, operators::integer_sum::IntegerSum};

use super::prelude::*;
use crate::operators::item::read;

rows! { ATEN;
    "__and__.Tensor" | "__and__.Scalar" | "bitwise_and.Tensor" | "bitwise_and.Scalar" (
        this: Operand, other: Operand
    ) => bitwise(Logic::And, this, other);
    "__or__.Tensor" | "__or__.Scalar" | "bitwise_or.Tensor" | "bitwise_or.Scalar" (
        this: Operand, other: Operand
    ) => bitwise(Logic::Or, this, other);
    "__xor__.Tensor" | "__xor__.Scalar" | "bitwise_xor.Tensor" | "bitwise_xor.Scalar" (
        this: Operand, other: Operand
    ) => bitwise(Logic::Xor, this, other);
    "bitwise_not.default" (this: Raw) => match this.dtype() {
        DType::Bool => not(this),
        _ => bitwise(Logic::Xor, this.into(), (-1).into()),
    };
    "logical_and.default" (this: Raw, other: Raw) => logical(Logic::And, this, other);
    "logical_or.default" (this: Raw, other: Raw) => logical(Logic::Or, this, other);
    "logical_not.default" (this: Raw) => not(this);
    "any.default" (this: Raw) => reduce(this, ALL_DIMS, false, Logic::Or);
    "any.dim" (this: Raw, dim: i64, keepdim: bool = false)
        => reduce(this, &[dim], keepdim, Logic::Or);
    "all.default" (this: Raw) => reduce(this, ALL_DIMS, false, Logic::And);
    "all.dim" (this: Raw, dim: i64, keepdim: bool = false)
        => reduce(this, &[dim], keepdim, Logic::And);
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Logic {
    And,
    Or,
    Xor,
}

pub(super) fn bitwise(logic: Logic, a: Operand, b: Operand) -> Checked<Raw> {
    let found = common_dtype([&a, &b])?;
    if found.is_float() {
        return Err(ErrorKind::WrongDType {
            argument: "self",
            expected: "integers or bools",
            found,
        });
    }
    let operator = match (logic, found) {
        (Logic::And, DType::Bool) => Dispatch::bool_and,
        (Logic::Or, DType::Bool) => Dispatch::bool_or,
        (Logic::Xor, DType::Bool) => Dispatch::bool_xor,
        (Logic::And, _) => Dispatch::bitwise_and,
        (Logic::Or, _) => Dispatch::bitwise_or,
        (Logic::Xor, _) => Dispatch::bitwise_xor,
    };
    let (operands, result) = promoted([a, b], found)?;
    Raw::stock_map(operands, result, |[a, b]| operator(a, b))
}

pub(super) fn logical(logic: Logic, a: Raw, b: Raw) -> Checked<Raw> {
    bitwise(logic, a.converted(DType::Bool)?.into(), b.converted(DType::Bool)?.into())
}

fn not(x: Raw) -> Checked<Raw> {
    let x = x.converted(DType::Bool)?;
    let spec = x.spec();
    Raw::stock_map([x], spec, |[x]| Dispatch::bool_not(x))
}

fn reduce(x: Raw, dims: &[i64], keepdim: bool, logic: Logic) -> Checked<Raw> {
    // For a `uint8` tensor, PyTorch's `any` and `all` give `uint8`.
    let dtype = if x.dtype() == DType::U8 { DType::U8 } else { DType::Bool };
    let dims = DimSet::to_reduce(dims, x.shape().len())?;
    let needed = if logic == Logic::And { dims.extent(&x.shape()) } else { 1 };
    let sum = IntegerSum { dims, dtype: DType::I64 };
    let counts = Raw::call(sum, [x.converted(DType::Bool)?], None)?.reduced(dims, keepdim)?;
    compare(GreaterOrEqual, counts, needed as i64)?.converted(dtype)
}

/// Whether any element is true. It waits for the device.
pub(super) fn any(x: Raw) -> Checked<bool> {
    read(reduce(x, ALL_DIMS, false, Logic::Or)?)
}
