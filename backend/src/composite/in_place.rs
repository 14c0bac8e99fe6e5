//! The in-place forms, such as `add_`. Tensors are values here, so each returns its result, with
//! the shape and dtype of `self`. A kernel still reuses a buffer that nothing else shares.

use super::{operand::kind_rank, prelude::*};
use crate::registry::{Operator, Parameter, Schema, Type};

/// The operators that have such a form, for each of their overloads but those that [`form_of`] omits.
const OPERATORS: &str = "\
    __and__ __or__ abs add bitwise_and bitwise_or clamp clamp_max clamp_min copy cos detach div \
    dropout elu exp fill floor_divide gelu hardsigmoid hardswish hardtanh leaky_relu log \
    masked_fill mul neg pow relu relu6 remainder rsqrt sigmoid silu sin sqrt sub tanh tril triu";

/// The in-place form of `operator`, if it has one.
pub(super) fn form_of(operator: &Operator) -> Option<Operator> {
    let (name, overload) = operator.name().strip_prefix(ATEN)?.split_once('.')?;
    let overload = match (name, overload) {
        (_, "out") | ("pow", "Scalar") => return None,
        ("pow", "Tensor_Scalar") => "Scalar",
        ("pow" | "floor_divide", _) => "Tensor",
        _ => overload,
    };
    OPERATORS.split(' ').find(|&known| known == name)?;
    let name = name.strip_prefix("__").map_or(format!("{name}_"), |rest| format!("__i{rest}"));

    let mut parameters = operator.schema().parameters().to_vec();
    parameters[0] = Parameter::new("self", Type::Tensor);
    let (schema, operator) =
        (Schema::new(format!("{ATEN}{name}.{overload}"), parameters), operator.clone());
    Some(Operator::new(schema, move |args| {
        let Value::Tensor(target) = &args[0] else { unreachable!("the schema asks for a tensor") };
        let (shape, dtype) = (target.shape(), target.dtype());
        let outputs = operator.call(args).map_err(|refusal| refusal.kind().clone())?;
        let Some(Value::Tensor(y)) = outputs.into_iter().next() else {
            unreachable!("each of these operators gives a tensor")
        };
        if y.shape() != shape {
            let (argument, found) = ("the result", y.shape());
            return Err(ErrorKind::ShapeMismatch { argument, expected: shape, found });
        }
        if kind_rank(y.dtype()) > kind_rank(dtype) {
            let (argument, expected) = ("the result", dtype.name());
            return Err(ErrorKind::WrongDType { argument, expected, found: y.dtype() });
        }
        Ok(vec![y.each_part(|part| part.converted(dtype.real()))?.into()])
    }))
}

/// The values of `new`, whose gradient goes unchanged to `old`.
#[cfg(feature = "export")]
pub(crate) fn with_history_of(new: Raw, old: Raw) -> Checked<Raw> {
    if !old.is_tracked() {
        return Ok(new);
    }
    let zeros = sub(&old, old.clone().detach())?;
    add(new, choose(super::comparisons::is_nan(zeros.clone())?, 0, zeros)?)
}
