//! PyTorch's rules for the operands of an element-wise operator: their common dtype and shape.

use burn_aten_ops::shape::{self, broadcast};

use super::prelude::*;

/// A tensor, or a number in the place of one.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "it lives only as long as a call")]
pub(crate) enum Operand {
    Tensor(Raw),
    Number(Number),
}

impl Operand {
    pub(super) fn tensor(&self) -> Option<&Raw> {
        match self {
            Self::Tensor(x) => Some(x),
            Self::Number(_) => None,
        }
    }

    pub(super) fn dtype(&self) -> DType {
        match self {
            Self::Tensor(x) => x.dtype(),
            Self::Number(number) => number.dtype(),
        }
    }

    pub(super) fn is_tracked(&self) -> bool {
        self.tensor().is_some_and(Raw::is_tracked)
    }

    /// As a tensor of `dtype`. A number becomes a 0-dim one on the device of `beside`.
    pub(super) fn into_tensor(self, dtype: DType, beside: &Raw) -> Checked<Raw> {
        match self {
            Self::Tensor(x) => x.converted(dtype),
            Self::Number(number) => Raw::full(&Spec::new(&[], dtype), number, &beside.device()),
        }
    }
}

impl From<Raw> for Operand {
    fn from(x: Raw) -> Self {
        Self::Tensor(x)
    }
}

impl From<&Raw> for Operand {
    fn from(x: &Raw) -> Self {
        Self::Tensor(x.clone())
    }
}

impl From<Number> for Operand {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        Self::Number(Number::Float(number))
    }
}

impl From<i64> for Operand {
    fn from(number: i64) -> Self {
        Self::Number(Number::Int(number))
    }
}

/// `torch.promote_types`.
pub(super) fn promote(a: DType, b: DType) -> Checked<DType> {
    let (narrow, wide) = if a.size() <= b.size() { (a, b) } else { (b, a) };
    let is_wide_unsigned = |dtype| matches!(dtype, DType::U16 | DType::U32 | DType::U64);
    Ok(match (a, b) {
        _ if a == b => a,
        (DType::Bool, other) | (other, DType::Bool) => other,
        _ if a.is_float() && !b.is_float() => a,
        _ if b.is_float() && !a.is_float() => b,
        _ if is_wide_unsigned(a) || is_wide_unsigned(b) => {
            return Err(ErrorKind::WrongDType { argument: "other", expected: a.name(), found: b });
        }
        // Neither of two such types holds all values of the other.
        _ if narrow.size() == wide.size() && a.is_float() => DType::F32,
        _ if narrow.size() == wide.size() => DType::I16,
        _ => wide,
    })
}

/// Bools rank below integers, and those below floats.
pub(super) fn kind_rank(dtype: DType) -> u8 {
    u8::from(dtype != DType::Bool) + u8::from(dtype.is_float())
}

/// `torch.result_type`. The operands fall into three categories: tensors with dims, 0-dim tensors and
/// numbers. The first decides the dtype, and a later one overrides it only with a higher [`kind_rank`].
pub(super) fn common_dtype<'a>(operands: impl IntoIterator<Item = &'a Operand>) -> Checked<DType> {
    let mut by_category = [DType::Bool; 3];
    for operand in operands {
        let category = operand.tensor().map_or(2, |x| usize::from(x.shape().is_empty()));
        by_category[category] = promote(by_category[category], operand.dtype())?;
    }
    let settle = |first, later| if kind_rank(later) > kind_rank(first) { later } else { first };
    Ok(by_category.into_iter().fold(DType::Bool, settle))
}

/// The shape that the operands broadcast to.
pub(super) fn common_shape<'a>(
    operands: impl IntoIterator<Item = &'a Operand>,
) -> Checked<shape::Dims> {
    operands.into_iter().filter_map(Operand::tensor).try_fold(shape::Dims::new(), |shape, x| {
        broadcast(&shape, &x.shape()).ok_or_else(|| {
            let expected = format!("of a shape that broadcasts with {shape:?}");
            check::wrong_shape("each operand", expected, &x.spec())
        })
    })
}

/// The operands as tensors of `dtype`, and the spec of an element-wise result of that dtype.
pub(super) fn promoted<const N: usize>(
    operands: [Operand; N],
    dtype: DType,
) -> Checked<([Raw; N], Spec)> {
    let spec = Spec { shape: common_shape(&operands)?, dtype };
    let no_tensor = || ErrorKind::invalid("one operand", "a tensor", "a number");
    let device = operands.iter().find_map(Operand::tensor).ok_or_else(no_tensor)?.device();
    let tensors = operands.into_iter().map(|operand| match operand {
        Operand::Tensor(x) => x.converted(dtype),
        Operand::Number(number) => Raw::full(&Spec::new(&[], dtype), number, &device),
    });
    let tensors: Vec<Raw> = tensors.collect::<Checked<_>>()?;
    Ok((tensors.try_into().expect("there are `N`"), spec))
}

/// The dtype in which Burn computes on values of `dtype`: it has no arithmetic on bools, and
/// would round halves at every step.
pub(super) fn working_dtype(dtype: DType) -> DType {
    match dtype {
        DType::F16 | DType::BF16 => DType::F32,
        DType::Bool => DType::I32,
        other => other,
    }
}

/// Runs `body` in the [`working_dtype`] of `x`, and gives its result in the dtype of `x`.
pub(super) fn widened(x: Raw, body: impl FnOnce(Raw) -> Checked<Raw>) -> Checked<Raw> {
    let dtype = x.dtype();
    body(x.converted(working_dtype(dtype))?)?.converted(dtype)
}

/// The refusal of bools.
pub(super) fn not_bool(argument: &'static str, found: DType) -> Checked<()> {
    match found {
        DType::Bool => Err(ErrorKind::WrongDType { argument, expected: "a number", found }),
        _ => Ok(()),
    }
}
