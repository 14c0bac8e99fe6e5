//! Between boxed values and the Rust types that the built-in operators take and return.

use std::slice;

use burn::tensor::Device;
use burn_aten_ops::{Approximate, Checked, DType, ErrorKind, shape::MemoryFormat};

use super::{AnyTensor, Number, Type, Value, names::shortened};
use crate::{composite::operand::Operand, operators::slices::narrow_start, raw::Raw};

/// The default of an optional parameter.
pub(crate) const NONE: Value = Value::None;

/// One integer or a list of them: the dims of a reduction, or the strides or sizes of a window.
pub(crate) type Dims = OneOrMany<i64>;

/// The name of the parameter that a row calls `variable`.
pub(crate) fn label(variable: &'static str) -> &'static str {
    if variable == "this" { "self" } else { variable.trim_start_matches('_') }
}

/// A Rust type that stands for a parameter's [`Type`].
pub(crate) trait Argument: Sized {
    fn ty() -> Type;

    /// Unboxes the argument `name`, which the schema has admitted.
    fn take(name: &'static str, value: Value) -> Checked<Self>;
}

macro_rules! arguments {
    ($($rust:ty: $ty:expr, |$name:ident| { $($pattern:pat => $result:expr),+ })*) => {$(
        impl Argument for $rust {
            fn ty() -> Type {
                $ty
            }

            fn take($name: &'static str, value: Value) -> Checked<Self> {
                match value {
                    $($pattern => $result,)+
                    other => Err(Self::ty().refuse($name, &other)),
                }
            }
        }
    )*};
}

arguments! {
    bool: Type::Bool, |name| { Value::Bool(value) => Ok(value) }
    i64: Type::Int, |name| { Value::Int(value) => Ok(value) }
    f64: Type::Float, |name| { Value::Float(value) => Ok(value) }
    DType: Type::DType, |name| { Value::Str(word) => shortened(&word).parse() }
    Approximate: Type::Str, |name| { Value::Str(word) => shortened(&word).parse() }
    MemoryFormat: Type::Str, |name| { Value::Str(word) => shortened(&word).parse() }
    AnyTensor: Type::Tensor, |name| { Value::Tensor(x) => Ok(x) }
    Raw: Type::Tensor, |name| { Value::Tensor(x) => x.into_real(name) }
    String: Type::Str, |name| { Value::Str(text) => Ok(shortened(&text)) }
    // An integer comes first, since it would pass for the others.
    Number: Type::Int.or(Type::Float).or(Type::Bool), |name| {
        Value::Int(value) => Ok(Number::Int(value)),
        Value::Float(value) => Ok(Number::Float(value)),
        Value::Bool(value) => Ok(Number::Bool(value))
    }
    Operand: Type::Tensor.or(Number::ty()), |name| {
        Value::Tensor(x) => x.into_real(name).map(Operand::Tensor),
        number @ (Value::Int(_) | Value::Float(_) | Value::Bool(_))
            => Number::take(name, number).map(Operand::Number)
    }
    Place: Type::Device, |name| {
        Value::Device(device) => Ok(Place(Some(*device))),
        Value::None | Value::Str(_) => Ok(Place(None))
    }
    Strided: Type::Str.optional(), |name| {
        Value::None => Ok(Strided),
        Value::Str(word) => match shortened(&word).as_str() {
            "strided" => Ok(Strided),
            other => Err(ErrorKind::invalid(name, "\"strided\"", format!("{other:?}"))),
        }
    }
    Start: Type::Int.or(Type::Tensor), |name| {
        Value::Int(start) => Ok(Start(start)),
        Value::Tensor(start) => narrow_start(start.into_real(name)?).map(Start)
    }
}

/// The device of a new tensor, if the call gives one.
pub(crate) struct Place(pub Option<Device>);

impl Place {
    pub(crate) fn device(self) -> Device {
        self.0.unwrap_or_default()
    }
}

/// The only one of PyTorch's layouts that is not sparse.
pub(crate) struct Strided;

/// Where a `narrow` starts: an integer, or a tensor of one.
pub(crate) struct Start(pub i64);

impl<T: Argument> Argument for Option<T> {
    fn ty() -> Type {
        T::ty().optional()
    }

    fn take(name: &'static str, value: Value) -> Checked<Self> {
        match value {
            Value::None => Ok(None),
            value => T::take(name, value).map(Some),
        }
    }
}

impl<T: Argument> Argument for Vec<T> {
    fn ty() -> Type {
        T::ty().list()
    }

    fn take(name: &'static str, value: Value) -> Checked<Self> {
        match value {
            Value::List(values) => values.into_iter().map(|value| T::take(name, value)).collect(),
            other => Err(Self::ty().refuse(name, &other)),
        }
    }
}

/// A list, or one value by itself, as PyTorch allows for the dims of a reduction.
pub(crate) enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> OneOrMany<T> {
    pub(crate) fn as_slice(&self) -> &[T] {
        match self {
            Self::One(value) => slice::from_ref(value),
            Self::Many(values) => values,
        }
    }
}

impl<T: Argument> Argument for OneOrMany<T> {
    fn ty() -> Type {
        T::ty().or(T::ty().list())
    }

    fn take(name: &'static str, value: Value) -> Checked<Self> {
        match value {
            Value::List(_) => <Vec<T> as Argument>::take(name, value).map(Self::Many),
            _ => T::take(name, value).map(Self::One),
        }
    }
}

/// What a built-in operator returns.
pub(crate) trait Outputs {
    fn spread(self) -> Vec<Value>;
}

impl Outputs for () {
    fn spread(self) -> Vec<Value> {
        Vec::new()
    }
}

impl Outputs for Vec<Value> {
    fn spread(self) -> Vec<Value> {
        self
    }
}

impl Outputs for Number {
    fn spread(self) -> Vec<Value> {
        vec![self.into()]
    }
}

impl Outputs for Value {
    fn spread(self) -> Vec<Value> {
        vec![self]
    }
}

impl Outputs for AnyTensor {
    fn spread(self) -> Vec<Value> {
        vec![self.into()]
    }
}

impl Outputs for Raw {
    fn spread(self) -> Vec<Value> {
        AnyTensor::from_raw(self, None).spread()
    }
}

impl Outputs for (Raw, Raw) {
    fn spread(self) -> Vec<Value> {
        [self.0, self.1].map(|x| Value::Tensor(AnyTensor::from_raw(x, None))).into()
    }
}

impl Outputs for Vec<AnyTensor> {
    fn spread(self) -> Vec<Value> {
        self.into_iter().map(Value::Tensor).collect()
    }
}
