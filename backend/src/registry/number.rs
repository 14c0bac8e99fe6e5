//! Python's numbers, which stand for tensors in many calls and hold the sizes of a graph.

use std::{cmp::Ordering, fmt};

use burn_aten_ops::{Checked, DType, ErrorKind};

use super::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Bool(bool),
    Int(i64),
    Float(f64),
}

impl Number {
    /// The dtype of a tensor that is made of it.
    pub(crate) fn dtype(self) -> DType {
        match self {
            Self::Bool(_) => DType::Bool,
            Self::Int(_) => DType::I64,
            Self::Float(_) => DType::F32,
        }
    }

    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Self::Float(value) => value,
            whole => whole.to_i64() as f64,
        }
    }

    /// A float is cut towards zero.
    pub(crate) fn to_i64(self) -> i64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value,
            Self::Float(value) => value as i64,
        }
    }

    pub(crate) fn is_true(self) -> bool {
        self.to_f64() != 0.0
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    /// Refuses a number beyond the range of `dtype`, as PyTorch does for a value to fill with.
    pub(crate) fn within(self, argument: &'static str, dtype: DType) -> Checked<Self> {
        let (value, span) = (self.to_f64(), 2f64.powi(8 * dtype.size() as i32));
        let fits = match dtype {
            DType::F16 => !value.is_finite() || value.abs() <= 65504.0,
            DType::BF16 | DType::F32 => !value.is_finite() || value.abs() <= f64::from(f32::MAX),
            DType::I64 if !self.is_float() => true,
            _ if dtype.is_signed_integer() => (-span / 2.0..span / 2.0).contains(&value),
            // A negative integer wraps round.
            _ if dtype.is_integer() => value.abs() < span && (value >= 0.0 || !self.is_float()),
            _ => true,
        };
        let refusal = || ErrorKind::invalid(argument, format!("within the range of {dtype}"), self);
        fits.then_some(self).ok_or_else(refusal)
    }
}

/// The function of numbers that Python's `operator`, `math` or `torch` has under this name.
///
/// It refuses a division by zero, and an integer beyond 64 bits.
pub(crate) fn apply(name: &str, arguments: &[Number]) -> Checked<Number> {
    let result = match *arguments {
        [a] => unary(name, a),
        [a, b] => binary(name, a, b),
        [condition, a, b] if name == "ite" => Some(if condition.is_true() { a } else { b }),
        _ => None,
    };
    result.ok_or_else(|| {
        let found: Vec<String> = arguments.iter().map(Number::to_string).collect();
        let expected = format!("numbers for which {name} has a value");
        ErrorKind::invalid("the arguments", expected, found.join(" and "))
    })
}

fn unary(name: &str, a: Number) -> Option<Number> {
    let rounded = |round: fn(f64) -> f64| match a {
        Number::Float(a) => (a.abs() < i64::MAX as f64).then(|| Number::Int(round(a) as i64)),
        whole => Some(Number::Int(whole.to_i64())),
    };
    match name {
        "neg" => binary("mul", a, Number::Int(-1)),
        "abs" => binary("max", a, unary("neg", a)?),
        "not" => Some(Number::Bool(!a.is_true())),
        "float" => Some(Number::Float(a.to_f64())),
        "sqrt" => (a.to_f64() >= 0.0).then(|| Number::Float(a.to_f64().sqrt())),
        "trunc" => rounded(f64::trunc),
        "floor" => rounded(f64::floor),
        "ceil" => rounded(f64::ceil),
        "round" => rounded(f64::round_ties_even),
        _ => None,
    }
}

fn binary(name: &str, a: Number, b: Number) -> Option<Number> {
    let (i, j, x, y) = (a.to_i64(), b.to_i64(), a.to_f64(), b.to_f64());
    let whole = !a.is_float() && !b.is_float();
    let order = if whole { Some(i.cmp(&j)) } else { x.partial_cmp(&y) };
    let holds = |test: fn(Ordering) -> bool| Some(Number::Bool(order.is_some_and(test)));
    let either = |int: Option<i64>, float: f64| match whole {
        true => int.map(Number::Int),
        false => Some(Number::Float(float)),
    };
    // A remainder has the sign of the divisor.
    let int_wraps = i.checked_rem(j).is_some_and(|rest| rest != 0 && (rest < 0) != (j < 0));
    let float_wraps = x % y != 0.0 && (x % y < 0.0) != (y < 0.0);
    let float_rest = if float_wraps { x % y + y } else { x % y };
    match (name, a, b) {
        ("add", ..) => either(i.checked_add(j), x + y),
        ("sub", ..) => either(i.checked_sub(j), x - y),
        ("mul", ..) => either(i.checked_mul(j), x * y),
        ("truediv" | "floordiv" | "mod", ..) if y == 0.0 => None,
        ("truediv", ..) => Some(Number::Float(x / y)),
        ("floordiv", ..) => {
            let int = i.checked_div(j).map(|quotient| quotient - i64::from(int_wraps));
            either(int, ((x - float_rest) / y).round())
        }
        ("mod", ..) => {
            either(i.checked_rem(j).map(|rest| rest + j * i64::from(int_wraps)), float_rest)
        }
        ("pow", ..) if y < 0.0 => (x != 0.0).then(|| Number::Float(x.powf(y))),
        ("pow", ..) => either(u32::try_from(j).ok().and_then(|j| i.checked_pow(j)), x.powf(y)),
        ("max", ..) => either(Some(i.max(j)), x.max(y)),
        ("min", ..) => either(Some(i.min(j)), x.min(y)),
        ("and", Number::Bool(a), Number::Bool(b)) => Some(Number::Bool(a & b)),
        ("or", Number::Bool(a), Number::Bool(b)) => Some(Number::Bool(a | b)),
        ("and", ..) => whole.then_some(Number::Int(i & j)),
        ("or", ..) => whole.then_some(Number::Int(i | j)),
        ("eq", ..) => holds(Ordering::is_eq),
        ("ne", ..) => Some(Number::Bool(order != Some(Ordering::Equal))),
        ("lt", ..) => holds(Ordering::is_lt),
        ("le", ..) => holds(Ordering::is_le),
        ("gt", ..) => holds(Ordering::is_gt),
        ("ge", ..) => holds(Ordering::is_ge),
        _ => None,
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        match number {
            Number::Bool(value) => Self::Bool(value),
            Number::Int(value) => Self::Int(value),
            Number::Float(value) => Self::Float(value),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}
