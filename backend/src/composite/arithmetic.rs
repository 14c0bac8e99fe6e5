//! Sums, differences, products and true quotients.

use burn_aten_ops::operators::{
    arithmetic::{Arithmetic, Binary},
    scale::Scale,
};

use super::{
    operand::{common_shape, kind_rank, not_bool, working_dtype},
    prelude::*,
};

rows! { ATEN;
    "add.Tensor" | "add.Scalar" (this: Operand, other: Operand, alpha: Number = 1)
        => scaled(Binary::Add, this, other, alpha);
    "sub.Tensor" | "sub.Scalar" (this: Operand, other: Operand, alpha: Number = 1)
        => scaled(Binary::Sub, this, other, alpha);
    "rsub.Tensor" | "rsub.Scalar" (this: Operand, other: Operand, alpha: Number = 1)
        => scaled(Binary::Sub, other, this, alpha);
    "mul.Tensor" | "mul.Scalar" (this: Operand, other: Operand) => mul(this, other);
    "div.Tensor" | "div.Scalar" (this: Operand, other: Operand) => div(this, other);
    "neg.default" (this: Raw) => not_bool("self", this.dtype()).and_then(|()| mul(this, -1));
    "reciprocal.default" (this: Raw) => div(1, this);
}

pub(super) fn add(a: impl Into<Operand>, b: impl Into<Operand>) -> Checked<Raw> {
    combine(Binary::Add, a.into(), b.into())
}

pub(super) fn sub(a: impl Into<Operand>, b: impl Into<Operand>) -> Checked<Raw> {
    combine(Binary::Sub, a.into(), b.into())
}

pub(super) fn mul(a: impl Into<Operand>, b: impl Into<Operand>) -> Checked<Raw> {
    combine(Binary::Mul, a.into(), b.into())
}

pub(super) fn div(a: impl Into<Operand>, b: impl Into<Operand>) -> Checked<Raw> {
    combine(Binary::Div, a.into(), b.into())
}

/// `a + alpha b` or `a - alpha b`.
fn scaled(binary: Binary, a: Operand, b: Operand, alpha: Number) -> Checked<Raw> {
    if binary == Binary::Sub {
        not_bool("self", a.dtype())?;
        not_bool("other", b.dtype())?;
    }
    let dtype = common_dtype([&a, &b])?;
    let is_bool = alpha.dtype() == DType::Bool;
    if kind_rank(alpha.dtype()) > kind_rank(dtype).max(1) || (is_bool && dtype != DType::Bool) {
        return Err(ErrorKind::invalid("alpha", format!("of the kind of {dtype}"), alpha));
    }
    if alpha.to_f64() == 1.0 {
        return combine(binary, a, b);
    }
    let ([a, b], _) = promoted([a, b], working_dtype(dtype))?;
    let alpha = if dtype == DType::Bool { Number::Bool(alpha.is_true()) } else { alpha };
    combine(binary, a.into(), mul(b, alpha)?.into())?.converted(dtype)
}

fn combine(binary: Binary, a: Operand, b: Operand) -> Checked<Raw> {
    let dtype = common_dtype([&a, &b])?;
    let dtype = if binary == Binary::Div && !dtype.is_float() { DType::F32 } else { dtype };
    let commutes = matches!(binary, Binary::Add | Binary::Mul);
    let (a, b) = if commutes && a.tensor().is_none() { (b, a) } else { (a, b) };
    // Our kernel has no gradient, and takes only floats.
    let is_ours = dtype.is_float() && !a.is_tracked() && !b.is_tracked();
    match (a, b) {
        (Operand::Tensor(a), Operand::Number(b)) if dtype.is_float() && binary == Binary::Mul => {
            Raw::call(Scale { factor: b.to_f64() }, [a.converted(dtype)?], None)
        }
        (Operand::Tensor(a), Operand::Number(b)) if is_ours => {
            Raw::call(Arithmetic { binary, scalar: Some(b.to_f64()) }, [a.converted(dtype)?], None)
        }
        // A number or a 0-dim tensor may be beyond the range of a half, and must not become one.
        (a, b) if is_ours && (a.dtype() == b.dtype() || working_dtype(dtype) == dtype) => {
            let rank = common_shape([&a, &b])?.len();
            let ([a, b], _) = promoted([a, b], dtype)?;
            let operands = [with_rank(a, rank)?, with_rank(b, rank)?];
            Raw::call(Arithmetic { binary, scalar: None }, operands, None)
        }
        (a, b) => {
            let (operands, result) = promoted([a, b], working_dtype(dtype))?;
            let operator = stock_operator(binary, dtype.is_float());
            Raw::stock_map(operands, result, |[a, b]| operator(a, b))?.converted(dtype)
        }
    }
}

/// `x` with dims of size 1 in front.
pub(crate) fn with_rank(x: Raw, rank: usize) -> Checked<Raw> {
    let own = x.shape();
    x.reshaped(&[&vec![1; rank.saturating_sub(own.len())][..], &own].concat())
}

fn stock_operator(
    binary: Binary,
    on_floats: bool,
) -> fn(DispatchTensor, DispatchTensor) -> DispatchTensor {
    match (binary, on_floats) {
        (Binary::Add, true) => Dispatch::float_add,
        (Binary::Sub, true) => Dispatch::float_sub,
        (Binary::Mul, true) => Dispatch::float_mul,
        (Binary::Div, _) => Dispatch::float_div,
        (Binary::Add, false) => Dispatch::int_add,
        (Binary::Sub, false) => Dispatch::int_sub,
        (Binary::Mul, false) => Dispatch::int_mul,
    }
}
