//! The description of one input or output.

use std::fmt;

use super::{
    argument::Argument,
    error::shown,
    expression::Expression,
    parser::parse_size,
    schema::{Graph, dtype_of},
};
use crate::{
    MAX_RANK,
    registry::{DType, Number},
};

/// An input or an output of a program. It prints as `input_ids: int64 [s72, 128]`.
#[derive(Clone, Debug)]
pub struct Port {
    name: String,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Tensor {
        dtype: DType,
        shape: Vec<Size>,
    },
    /// An integer that may vary as a size does.
    Int(Size),
    /// A constant, or what we cannot represent.
    Other,
}

#[derive(Clone, Debug)]
pub(super) enum Size {
    Known(Expression),
    /// The text of an expression that we cannot read.
    Unknown(String),
}

impl Port {
    /// The port for `argument`, an input or an output of `graph`.
    pub(super) fn new(name: &str, argument: &Argument, graph: &Graph) -> Self {
        let tensor = |name| {
            let meta = graph.tensor_values.get(name).filter(|meta| meta.sizes.len() <= MAX_RANK)?;
            let shape = meta.sizes.iter().map(Size::of).collect();
            Some(Kind::Tensor { dtype: dtype_of(meta.dtype)?, shape })
        };
        let int = |name| graph.sym_int_values.get(name).map(|size| Kind::Int(Size::of(size)));
        let kind = argument.name().and_then(|name| tensor(name).or_else(|| int(name)));
        Self { name: shown(name), kind: kind.unwrap_or(Kind::Other) }
    }

    /// An input's name in the graph, by which it is passed. For an output, where it lies in what the
    /// model returns, such as `logits`; that is empty if the model returns one tensor.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its dtype, if it is a tensor.
    pub fn dtype(&self) -> Option<DType> {
        if let Kind::Tensor { dtype, .. } = self.kind { Some(dtype) } else { None }
    }

    /// If it is a tensor, the size of each dim, or `None` for a dynamic one.
    pub fn shape(&self) -> Option<Vec<Option<usize>>> {
        let fixed = |size: &Size| match size {
            Size::Known(Expression::Number(Number::Int(size))) => usize::try_from(*size).ok(),
            _ => None,
        };
        self.dtype().map(|_| self.sizes().iter().map(fixed).collect())
    }

    /// Those of a tensor, or an integer's own value.
    pub(super) fn sizes(&self) -> &[Size] {
        match &self.kind {
            Kind::Tensor { shape, .. } => shape,
            Kind::Int(size) => std::slice::from_ref(size),
            Kind::Other => &[],
        }
    }
}

impl Size {
    fn of(size: &Argument) -> Self {
        match size {
            Argument::Int(size) => Self::Known(Expression::Number(Number::Int(*size))),
            Argument::Expression(text) => {
                parse_size(text).map_or_else(|| Self::Unknown(shown(text)), Self::Known)
            }
            _ => Self::Unknown("?".into()),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(size) => f.write_str(&shown(&size.to_string())),
            Self::Unknown(text) => f.write_str(text),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor { dtype, shape } => {
                let sizes: Vec<String> = shape.iter().map(Size::to_string).collect();
                write!(f, "{dtype} [{}]", sizes.join(", "))
            }
            Self::Int(size) => write!(f, "the integer {size}"),
            Self::Other => f.write_str("no tensor"),
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.name.is_empty() { "" } else { ": " };
        write!(f, "{}{colon}{}", self.name, self.kind)
    }
}
