//! Boxed arguments and results.

use burn::tensor::{Device, Tensor};
use burn_aten_ops::Error;

use super::{AnyTensor, Type, names::shortened};
use crate::Kind;

/// An argument or a result of an [`Operator`](super::Operator).
///
/// A dtype is given by its name. `item` of a complex tensor is a list of two floats.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// Python's `None`.
    None,
    /// A truth value. It does not pass for a [`Type::Int`] or a [`Type::Float`].
    Bool(bool),
    /// An integer. It also passes for a float, and 0 and 1 pass for bools.
    Int(i64),
    /// A float.
    Float(f64),
    /// A string.
    Str(String),
    /// A tensor.
    Tensor(AnyTensor),
    /// A list.
    List(Vec<Value>),
    /// The device on which an operator such as `zeros` makes its tensor.
    Device(Box<Device>),
}

macro_rules! from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
from!(
    bool => Bool, i64 => Int, f64 => Float, &str => Str, String => Str,
    AnyTensor => Tensor, Vec<Value> => List, Device => Device
);

impl Value {
    /// [`AnyTensor::into_tensor`], or the refusal of a value that is no tensor.
    pub fn into_tensor<const D: usize, K: Kind>(self) -> Result<Tensor<D, K>, Error> {
        match self {
            Self::Tensor(x) => x.into_tensor(),
            other => Err(Error::new("into_tensor", Type::Tensor.refuse("self", &other))),
        }
    }

    /// The value in a few words, however large or deep it is.
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::None => "None".into(),
            Self::Bool(value) => format!("the bool {value}"),
            Self::Int(value) => format!("the int {value}"),
            Self::Float(value) => format!("the float {value:?}"),
            Self::Str(value) => format!("the string {:?}", shortened(value)),
            Self::Tensor(x) => format!("a {} tensor of shape {:?}", x.dtype(), x.shape()),
            Self::Device(device) => format!("the device {device:?}"),
            Self::List(values) if values.is_empty() => "an empty list".into(),
            Self::List(values) => {
                let mut kinds = Vec::new();
                for kind in values.iter().map(Self::kind) {
                    if !kinds.contains(&kind) {
                        kinds.push(kind);
                    }
                }
                format!("a list of {}", kinds.join(" and "))
            }
        }
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::None => "None",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Tensor(_) => "Tensor",
            Self::List(_) => "list",
            Self::Device(_) => "Device",
        }
    }
}

/// Drops values without recursion, which a deep enough list would turn into a stack overflow.
pub(super) fn discard(mut values: Vec<Value>) {
    while let Some(value) = values.pop() {
        if let Value::List(inner) = value {
            values.extend(inner);
        }
    }
}
