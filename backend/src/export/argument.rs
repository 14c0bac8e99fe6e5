//! An argument in the JSON of a graph: an object whose one key tells its kind.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, MapAccess, Visitor},
};

use super::schema::{Graph, STRIDED, dtype_of, other_dtype};

/// A longer size counts as unknown. Sizes are compared and parsed often, which must be quick.
const MAX_EXPRESSION: usize = 2000;

pub(super) enum Argument {
    /// A value that an input or a node gives.
    Name(String),
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// A string, or the registry's word for a dtype, a layout or a memory format.
    Str(String),
    List(Vec<Self>),
    /// A dynamic size, as sympy's `srepr` writes it.
    Expression(String),
    Graph(Box<Graph>),
    /// It says what we cannot represent.
    Unsupported(String),
}

impl Argument {
    /// Itself, or the items of a list.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            one => std::slice::from_ref(one),
        }
    }

    pub fn name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }

    /// Whether both are the same number or the same expression.
    pub fn is_same_size(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Expression(a), Self::Expression(b)) => a == b,
            _ => false,
        }
    }
}

impl<'de> Deserialize<'de> for Argument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ByKey)
    }
}

struct ByKey;

impl<'de> Visitor<'de> for ByKey {
    type Value = Argument;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an argument")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Argument, A::Error> {
        #[derive(Deserialize)]
        struct Expression {
            expr_str: String,
        }
        #[derive(Deserialize)]
        struct Nested {
            graph: Box<Graph>,
        }
        fn list<T>(items: Vec<T>, each: fn(T) -> Argument) -> Argument {
            Argument::List(items.into_iter().map(each).collect())
        }
        let word = |word: &str| Argument::Str(word.into());

        let key: String = map.next_key()?.ok_or_else(|| de::Error::invalid_length(0, &self))?;
        Ok(match key.as_str() {
            "name" | "as_name" => Argument::Name(map.next_value()?),
            "as_tensor" | "as_optional_tensor" | "as_sym_int" | "as_sym_float" | "as_sym_bool" => {
                map.next_value()?
            }
            "as_tensors"
            | "as_optional_tensors"
            | "as_sym_ints"
            | "as_sym_floats"
            | "as_sym_bools" => Argument::List(map.next_value()?),
            "as_bool" => Argument::Bool(map.next_value()?),
            "as_int" => Argument::Int(map.next_value()?),
            "as_float" => float(map.next_value()?),
            "as_string" => Argument::Str(map.next_value()?),
            "as_bools" => list(map.next_value()?, Argument::Bool),
            "as_ints" => list(map.next_value()?, Argument::Int),
            "as_floats" => list(map.next_value()?, float),
            "as_strings" => list(map.next_value()?, Argument::Str),
            "as_expr" => match map.next_value::<Expression>()?.expr_str {
                text if text.len() <= MAX_EXPRESSION => Argument::Expression(text),
                _ => Argument::Unsupported("a very long expression".into()),
            },
            "as_graph" => Argument::Graph(map.next_value::<Nested>()?.graph),
            "as_scalar_type" => {
                let code = map.next_value()?;
                dtype_of(code).map_or(Argument::Unsupported(other_dtype(code)), |t| word(t.name()))
            }
            "as_layout" => match map.next_value()? {
                STRIDED => word("strided"),
                _ => Argument::Unsupported("a sparse layout".into()),
            },
            "as_memory_format" => word(match map.next_value()? {
                1i64 => "contiguous_format",
                2 => "channels_last",
                3 => "channels_last_3d",
                _ => "preserve_format",
            }),
            other => {
                map.next_value::<IgnoredAny>()?;
                match other {
                    // The program's own device takes the place of the one that it was traced on.
                    "as_none" | "as_device" => Argument::None,
                    _ => Argument::Unsupported(format!("an argument of the kind {other}")),
                }
            }
        })
    }
}

/// JSON has no number that is not finite, so those come as words.
#[derive(Deserialize)]
#[serde(untagged)]
enum Float {
    Finite(f64),
    Word(String),
}

fn float(float: Float) -> Argument {
    match float {
        Float::Finite(value) => Argument::Float(value),
        Float::Word(word) => {
            word.parse().map_or(Argument::Unsupported(format!("the float {word}")), Argument::Float)
        }
    }
}
