//! What an operator takes: names, types and defaults.

use std::fmt;

use burn_aten_ops::{Checked, ErrorKind};

use super::Value;

/// The values that a parameter takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// [`Value::Tensor`].
    Tensor,
    /// [`Value::Bool`]. The integers 0 and 1 are converted on the way in.
    Bool,
    /// [`Value::Int`].
    Int,
    /// [`Value::Float`]. An integer is converted on the way in.
    Float,
    /// [`Value::Str`].
    Str,
    /// A [`Value::Str`] that is meant to name a [`DType`](super::DType).
    DType,
    /// A [`Value::Device`]. It also takes [`Value::None`] and a string such as `"cpu"`, both of which
    /// built-in operators read as no choice of device.
    Device,
    /// A [`Value::List`] of this type.
    List(Box<Type>),
    /// This type, or [`Value::None`].
    Optional(Box<Type>),
    /// The first of two types that fits.
    Either(Box<Type>, Box<Type>),
}

impl Type {
    /// A list of this type.
    pub fn list(self) -> Self {
        Self::List(Box::new(self))
    }

    /// This type, or `None`.
    pub fn optional(self) -> Self {
        Self::Optional(Box::new(self))
    }

    /// This type, or `other`.
    pub fn or(self, other: Self) -> Self {
        Self::Either(Box::new(self), Box::new(other))
    }

    /// Whether `value` fits, once integers have become floats or bools where this type asks for those.
    fn admit(&self, value: &mut Value) -> bool {
        match (self, &*value) {
            (Self::Float, &Value::Int(int)) => *value = Value::Float(int as f64),
            (Self::Bool, &Value::Int(int @ (0 | 1))) => *value = Value::Bool(int == 1),
            _ => {}
        }
        match (self, value) {
            (Self::Tensor, Value::Tensor(_))
            | (Self::Bool, Value::Bool(_))
            | (Self::Int, Value::Int(_))
            | (Self::Float, Value::Float(_))
            | (Self::Str | Self::DType, Value::Str(_))
            | (Self::Device, Value::Device(_) | Value::Str(_) | Value::None)
            | (Self::Optional(_), Value::None) => true,
            (Self::List(each), Value::List(values)) => values.iter_mut().all(|v| each.admit(v)),
            (Self::Optional(inner), value) => inner.admit(value),
            (Self::Either(first, second), value) => first.admit(value) || second.admit(value),
            _ => false,
        }
    }

    pub(super) fn refuse(&self, argument: &str, value: &Value) -> ErrorKind {
        ErrorKind::invalid(argument.to_owned(), format!("of type {self}"), value.describe())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor => f.write_str("Tensor"),
            Self::Bool => f.write_str("bool"),
            Self::Int => f.write_str("int"),
            Self::Float => f.write_str("float"),
            Self::Str => f.write_str("str"),
            Self::DType => f.write_str("dtype"),
            Self::Device => f.write_str("Device"),
            Self::List(each) => write!(f, "{each}[]"),
            Self::Optional(inner) => write!(f, "{inner}?"),
            Self::Either(first, second) => write!(f, "({first} | {second})"),
        }
    }
}

/// One positional parameter.
#[derive(Clone, Debug)]
pub struct Parameter {
    name: String,
    ty: Type,
    default: Option<Value>,
}

impl Parameter {
    /// A parameter that must be given.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, default: None }
    }

    /// Lets a call that ends before this parameter leave it out.
    pub fn with_default(self, default: impl Into<Value>) -> Self {
        Self { default: Some(default.into()), ..self }
    }

    /// Its name, which refusals use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The value that it has when it is left out.
    pub fn default_value(&self) -> Option<&Value> {
        self.default.as_ref()
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)?;
        self.default.iter().try_for_each(|default| write!(f, "={}", literal(default)))
    }
}

/// A default as Python writes it.
fn literal(value: &Value) -> String {
    match value {
        Value::None => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Int(value) => value.to_string(),
        Value::Float(value) => format!("{value:?}"),
        Value::Str(value) => format!("{value:?}"),
        Value::Tensor(_) => "<tensor>".into(),
        Value::Device(_) => "<device>".into(),
        Value::List(values) => {
            format!("[{}]", values.iter().map(literal).collect::<Vec<_>>().join(", "))
        }
    }
}

/// An operator's full name and its parameters. It prints in the manner of PyTorch's schemas.
#[derive(Clone, Debug)]
pub struct Schema {
    name: String,
    parameters: Vec<Parameter>,
}

impl Schema {
    /// The schema of the operator `name`.
    pub fn new(name: impl Into<String>, parameters: impl IntoIterator<Item = Parameter>) -> Self {
        Self { name: name.into(), parameters: parameters.into_iter().collect() }
    }

    /// The operator's full name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Makes `args` one value of the right type per parameter, or refuses them.
    pub(super) fn bind(&self, args: &mut Vec<Value>) -> Checked<()> {
        let Some(left_out) = self.parameters.get(args.len()..) else {
            let expected = format!("at most {}", self.parameters.len());
            return Err(ErrorKind::invalid("the number of arguments", expected, args.len()));
        };
        for Parameter { name, ty, default } in left_out {
            let missing = || ErrorKind::invalid(name.clone(), format!("of type {ty}"), "missing");
            args.push(default.clone().ok_or_else(missing)?);
        }
        for (Parameter { name, ty, .. }, value) in self.parameters.iter().zip(args) {
            if !ty.admit(value) {
                return Err(ty.refuse(name, value));
            }
        }
        Ok(())
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<String> = self.parameters.iter().map(Parameter::to_string).collect();
        write!(f, "{}({})", self.name, parameters.join(", "))
    }
}
