//! A graph whose names are resolved. Each value is made once and never changes.

use super::argument;
use crate::registry::{DType, Operator, Value, names::ATEN};

/// A value. The weights come first, then the inputs, then the results of nodes.
pub(super) type Id = usize;

pub(super) struct Graph<'a> {
    /// For each value that is a tensor, what PyTorch's tracing found it to be.
    pub metas: Vec<Option<Meta<'a>>>,
    pub nodes: Vec<Node>,
    pub outputs: Vec<Argument>,
    /// The weights that a run overwrites, each with its new value.
    pub updates: Vec<(Id, Argument)>,
}

#[derive(Clone, Copy)]
pub(super) struct Meta<'a> {
    pub dtype: DType,
    /// Numbers and expressions.
    pub shape: &'a [argument::Argument],
}

impl Meta<'_> {
    /// The size of `dim`, unless it is dynamic.
    pub fn size(&self, dim: usize) -> Option<i64> {
        if let argument::Argument::Int(size) = *self.shape.get(dim)? { Some(size) } else { None }
    }

    pub fn last_size(&self) -> Option<i64> {
        self.size(self.shape.len().checked_sub(1)?)
    }

    /// Whether both have the same dtype and shape in every run.
    pub fn is_like(&self, other: &Meta<'_>) -> bool {
        self.dtype == other.dtype
            && self.shape.len() == other.shape.len()
            && self.shape.iter().zip(other.shape).all(|(a, b)| a.is_same_size(b))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    /// For messages: the name of its first result.
    pub name: String,
    pub operator: Operator,
    /// One for each parameter.
    pub arguments: Vec<Argument>,
    /// There is `None` for a result that has no name.
    pub results: Vec<Option<Id>>,
    /// Whether it is in a `no_grad` block.
    pub no_grad: bool,
}

impl Node {
    /// The name and overload of its operator, if that is one of ours from ATen.
    pub fn aten(&self) -> Option<(&str, &str)> {
        self.operator
            .name()
            .strip_prefix(ATEN)
            .filter(|_| self.operator.is_builtin())?
            .split_once('.')
    }

    /// Its argument for the parameter `name`.
    pub fn argument(&self, name: &str) -> Option<&Argument> {
        let parameters = self.operator.schema().parameters();
        self.arguments.get(parameters.iter().position(|parameter| parameter.name() == name)?)
    }
}

#[derive(Clone, Debug)]
pub(super) enum Argument {
    Constant(Value),
    Value(Id),
    /// A value at its last use, which the operator may then overwrite. Only a plan has these.
    LastUse(Id),
    List(Vec<Self>),
}

impl Argument {
    pub fn id(&self) -> Option<Id> {
        if let Self::Value(id) = *self { Some(id) } else { None }
    }

    pub fn int(&self) -> Option<i64> {
        if let Self::Constant(Value::Int(value)) = *self { Some(value) } else { None }
    }

    pub fn number(&self) -> Option<f64> {
        if let Self::Constant(Value::Float(value)) = *self {
            Some(value)
        } else {
            self.int().map(|int| int as f64)
        }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::Constant(Value::None))
    }

    pub fn is(&self, truth: bool) -> bool {
        matches!(self, Self::Constant(Value::Bool(value)) if *value == truth)
    }

    /// Itself, or the items of a list.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// Replaces each value in it, from the last to the first.
    pub fn replace_values(&mut self, replace: &mut impl FnMut(Id) -> Self) {
        match self {
            Self::Value(id) => *self = replace(*id),
            Self::List(items) => {
                items.iter_mut().rev().for_each(|item| item.replace_values(replace))
            }
            Self::Constant(_) | Self::LastUse(_) => {}
        }
    }
}

impl<T: Into<Value>> From<T> for Argument {
    fn from(constant: T) -> Self {
        Self::Constant(constant.into())
    }
}
