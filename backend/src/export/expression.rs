//! Arithmetic on sizes, as in an input's dynamic dims and in guards.

use std::{collections::HashMap, fmt};

use crate::registry::{Number, Value, number};

#[derive(Clone, Debug)]
pub(super) enum Expression {
    Number(Number),
    /// A dynamic size, such as `s4`.
    Symbol(String),
    /// The size of a dim of an input.
    Size {
        input: usize,
        dim: usize,
    },
    /// An input that is a number.
    Input(usize),
    /// A function that [`number::apply`] knows.
    Call(&'static str, Vec<Self>),
}

/// What a run has: its inputs, and the sizes that their symbols stand for.
#[derive(Default)]
pub(super) struct Scope<'a> {
    pub inputs: &'a [Value],
    pub symbols: HashMap<&'a str, i64>,
}

/// Each infix operator, its function and its precedence in Python.
pub(super) const INFIX: [(&str, &str, u8); 17] = [
    ("or", "or", 1),
    ("and", "and", 2),
    ("==", "eq", 4),
    ("!=", "ne", 4),
    ("<=", "le", 4),
    (">=", "ge", 4),
    ("<", "lt", 4),
    (">", "gt", 4),
    ("|", "or", 5),
    ("&", "and", 6),
    ("+", "add", 7),
    ("-", "sub", 7),
    ("**", "pow", 10),
    ("*", "mul", 8),
    ("//", "floordiv", 8),
    ("/", "truediv", 8),
    ("%", "mod", 8),
];

impl Expression {
    /// Its value, unless it lacks a symbol, divides by zero or overflows.
    pub fn evaluate(&self, scope: &Scope<'_>) -> Option<Number> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Symbol(name) => scope.symbols.get(name.as_str()).copied().map(Number::Int),
            Self::Size { input, dim } => match scope.inputs.get(*input)? {
                Value::Tensor(x) => Some(Number::Int(*x.shape().get(*dim)? as i64)),
                _ => None,
            },
            Self::Input(input) => match *scope.inputs.get(*input)? {
                Value::Int(value) => Some(Number::Int(value)),
                _ => None,
            },
            Self::Call(function, arguments) => {
                let values: Vec<_> = arguments.iter().map(|each| each.evaluate(scope)).collect();
                match (*function, values[0]) {
                    // The first operand may protect the second from a division by zero.
                    ("and", Some(Number::Bool(false))) | ("or", Some(Number::Bool(true))) => {
                        values[0]
                    }
                    _ => number::apply(function, &values.into_iter().collect::<Option<Vec<_>>>()?)
                        .ok(),
                }
            }
        }
    }

    /// The expressions in it that are no call, from left to right.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Call(_, arguments) => arguments.iter().flat_map(Self::leaves).collect(),
            leaf => vec![leaf],
        }
    }

    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        self.leaves().into_iter().filter_map(|leaf| match leaf {
            Self::Symbol(name) => Some(name.as_str()),
            _ => None,
        })
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (function, arguments) = match self {
            Self::Number(number) => return write!(f, "{number}"),
            Self::Symbol(name) => return f.write_str(name),
            Self::Size { input, dim } => return write!(f, "inputs[{input}].shape[{dim}]"),
            Self::Input(input) => return write!(f, "inputs[{input}]"),
            Self::Call(function, arguments) => (function, arguments.iter()),
        };
        let operand =
            |x: &Self| if matches!(x, Self::Call(..)) { format!("({x})") } else { x.to_string() };
        match INFIX.iter().find(|(_, name, _)| name == function) {
            Some((sign, ..)) => {
                f.write_str(&arguments.map(operand).collect::<Vec<_>>().join(&format!(" {sign} ")))
            }
            None => {
                write!(
                    f,
                    "{function}({})",
                    arguments.map(Self::to_string).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}
