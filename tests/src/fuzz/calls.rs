//! Random lines for the fuzzer: mostly valid calls, drawn from the registry's schemas.

use burn_aten::registry::{Operator, Registry, Type};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

/// Floats come twice as often as the rest.
const DTYPES: [&str; 17] = [
    "float32",
    "float64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "float16",
    "bfloat16",
    "int64",
    "int32",
    "int16",
    "int8",
    "uint8",
    "uint64",
    "bool",
    "complex64",
    "complex128",
];

/// As a size, each is refused, or is beyond any address space. A size that merely fills the
/// machine would be a valid call, and a slow one.
const EXTREMES: [i64; 7] =
    [i64::MIN, i64::MIN + 1, -(1 << 62), 1 << 56, 1 << 62, i64::MAX - 1, i64::MAX];

/// An endless, seeded sequence of lines. Some have extreme values, and some have damaged bytes.
pub struct Calls {
    rng: StdRng,
    operators: Vec<Operator>,
    /// The shape and dtype that the current call's tensors mostly have, so that they fit each other.
    shape: Vec<i64>,
    dtype: &'static str,
}

impl Iterator for Calls {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        (self.shape, self.dtype) = (self.any_shape(), self.pick(&DTYPES));
        let mut call = self.call(0);
        if self.one_in(3) {
            let reduced = self.shape.iter().skip(1).copied().collect();
            let shapes = [self.shape.clone(), self.shape.clone(), reduced, Vec::new()];
            let shape = self.pick(&shapes);
            call["cotangent"] = self.literal(&shape);
        }
        if self.one_in(50) {
            call["repeat"] = json!(self.pick(&[-1, 0, 1, 2, i64::MAX]));
        }
        let mut line = call.to_string().into_bytes();
        if self.one_in(5) {
            (0..self.rng.random_range(1..4)).for_each(|_: u8| self.damage(&mut line));
        }
        Some(line)
    }
}

impl Calls {
    /// The same seed gives the same lines.
    pub fn new(seed: u64) -> Self {
        let operators = Registry::new().operators().cloned().collect();
        Self { rng: StdRng::seed_from_u64(seed), operators, shape: Vec::new(), dtype: DTYPES[0] }
    }

    fn call(&mut self, depth: usize) -> Value {
        let operator = self.operators[self.rng.random_range(0..self.operators.len())].clone();
        let mut args = Vec::new();
        for parameter in operator.schema().parameters() {
            if parameter.default_value().is_some() && self.one_in(6) {
                break;
            }
            let ty = if self.one_in(60) { self.any_type() } else { parameter.ty().clone() };
            args.push(self.argument(parameter.name(), &ty, depth));
        }
        json!({"op": operator.name(), "args": args})
    }

    fn argument(&mut self, name: &str, ty: &Type, depth: usize) -> Value {
        match ty {
            Type::Tensor if name == "target" => self.class_indices(),
            Type::Tensor => match self.partner_shape(name) {
                Some(shape) => self.literal(&shape),
                None => self.tensor(depth),
            },
            Type::Bool => json!(self.one_in(3)),
            Type::Int => json!(self.integer(name)),
            Type::Float => self.float(&[0.0, 0.5, 1.0, 2.0, 3.0, -1.0, 1e-5, 1e300, 5e-324]),
            Type::Str if name == "memory_format" => {
                json!(self.pick(&["contiguous_format", "preserve_format", "channels_last", ""]))
            }
            Type::Str => json!(self.pick(&["none", "tanh", "none", "tanh", ""])),
            Type::DType => json!(self.pick(&DTYPES)),
            Type::List(each) if **each == Type::Int && !self.one_in(4) => {
                json!(self.integers(name))
            }
            Type::List(each) => (0..self.pick(&[0, 1, 1, 2, 3, 17]))
                .map(|_| self.argument(name, each, depth + 1))
                .collect(),
            Type::Optional(inner) if !self.one_in(3) => self.argument(name, inner, depth),
            Type::Either(first, second) => {
                let chosen = if self.one_in(2) { first } else { second };
                self.argument(name, chosen, depth)
            }
            _ => Value::Null,
        }
    }

    fn integer(&mut self, name: &str) -> i64 {
        let rank = self.shape.len().max(1) as i64;
        if self.one_in(10) {
            self.pick(&EXTREMES)
        } else if name.contains("dim") || name == "axes" {
            self.rng.random_range(-rank..rank)
        } else {
            self.pick(&[-3, -1, 0, 0, 1, 1, 1, 2, 2, 3, 5])
        }
    }

    /// A list that is likely to suit the parameter.
    fn integers(&mut self, name: &str) -> Vec<i64> {
        match name {
            "normalized_shape" => self.trailing(),
            "dims" => (0..self.shape.len() as i64).rev().collect(),
            "split_sizes" => vec![1, 0, self.shape.first().map_or(0, |size| size - 1)],
            "size" | "shape" if self.one_in(2) => {
                [self.integer(name)].into_iter().chain(self.shape.iter().copied()).collect()
            }
            "size" | "shape" => vec![self.pick(&[1, 1, 2]), -1],
            _ => vec![self.integer(name)],
        }
    }

    /// A shape that is likely to suit the parameter, if the first tensor's does not.
    fn partner_shape(&mut self, name: &str) -> Option<Vec<i64>> {
        let (mut shape, rank) = (self.shape.clone(), self.shape.len());
        match name {
            "weight" | "bias" if rank > 1 && self.one_in(3) => shape = vec![shape[1]],
            "weight" if self.one_in(4) => shape = [vec![3], self.trailing()].concat(),
            "weight" | "bias" => shape = self.trailing(),
            "other" | "mat2" if rank > 1 => shape.swap(rank - 2, rank - 1),
            "attn_mask" if rank > 1 => shape[rank - 1] = shape[rank - 2],
            "cos" | "sin" if rank > 0 => shape[rank - 1] /= 2,
            _ => return None,
        }
        Some(shape)
    }

    /// One for each lane along the dim of the classes. Some are out of range.
    fn class_indices(&mut self) -> Value {
        let mut shape = self.shape.clone();
        if !shape.is_empty() {
            shape.remove(1.min(shape.len() - 1));
        }
        let integers = self.pick(&["int64", "int32", "uint8"]);
        let floats = std::mem::replace(&mut self.dtype, integers);
        let indices = self.literal(&shape);
        self.dtype = floats;
        indices
    }

    fn trailing(&self) -> Vec<i64> {
        self.shape.last().copied().into_iter().collect()
    }

    fn tensor(&mut self, depth: usize) -> Value {
        let shape = if self.one_in(12) { self.any_shape() } else { self.shape.clone() };
        let reversed: Vec<i64> = shape.iter().rev().copied().collect();
        let dims: Vec<usize> = (0..shape.len()).rev().collect();
        let (op, args) = match self.rng.random_range(0..12) {
            0 | 1 if depth < 3 => return self.call(depth + 1),
            2 => ("permute", json!([self.literal(&reversed), dims])),
            3 => ("flip", json!([self.literal(&shape), dims])),
            4 => ("expand", json!([self.literal(&[]), shape])),
            5 => ("select.int", json!([self.literal(&[&shape[..], &[2]].concat()), -1, 1])),
            _ => return self.literal(&shape),
        };
        json!({"op": op, "args": args})
    }

    fn literal(&mut self, shape: &[i64]) -> Value {
        let dtype = if self.one_in(20) { self.pick(&DTYPES) } else { self.dtype };
        let len: i64 = shape.iter().product();
        let (key, count) = if len > 12 || self.one_in(4) { ("cycle", 5) } else { ("data", len) };
        let mut literal = json!({"dtype": dtype, "shape": shape});
        literal[key] = (0..count).map(|_| self.element(dtype)).collect();
        if self.one_in(50) {
            literal["shape"] = json!([self.pick(&[0, 1]), self.pick(&EXTREMES)]);
        }
        if self.one_in(30) {
            literal["lod"] = json!([[0, self.integer("lod")]]);
        }
        literal
    }

    fn element(&mut self, dtype: &str) -> Value {
        match dtype {
            "bool" => json!(self.one_in(2)),
            "complex64" | "complex128" => json!([self.element("float32"), self.element("float32")]),
            _ if dtype.contains("float") => self.float(&[0.0, -0.0, 1.0, -2.5, 0.1, 6e4, 1e-40]),
            _ if self.one_in(50) => json!(self.pick(&EXTREMES)),
            _ => json!(self.pick(&[0, 1, 2, 127])),
        }
    }

    fn float(&mut self, finite: &[f64]) -> Value {
        if self.one_in(8) {
            json!(self.pick(&["inf", "-inf", "nan"]))
        } else {
            json!(self.pick(finite))
        }
    }

    fn any_shape(&mut self) -> Vec<i64> {
        let rank = self.pick(&[0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 9, 16]);
        let sizes: &[i64] = match rank {
            ..=2 => &[0, 1, 2, 2, 3, 4, 6, 17, 34],
            3..=5 => &[0, 1, 1, 2, 2, 2, 2, 3, 3, 4],
            _ => &[1, 1, 1, 2],
        };
        (0..rank).map(|_| self.pick(sizes)).collect()
    }

    fn any_type(&mut self) -> Type {
        let ty = self.pick(&[Type::Tensor, Type::Bool, Type::Int, Type::Float, Type::Str]);
        self.pick(&[ty.clone(), ty.clone().list(), ty.optional()])
    }

    fn damage(&mut self, line: &mut Vec<u8>) {
        if line.is_empty() {
            return;
        }
        let at = self.rng.random_range(0..line.len());
        let byte: u8 =
            if self.one_in(4) { self.rng.random() } else { self.pick(br#"[]{},:"\-.e019 Nu"#) };
        match self.rng.random_range(0..7) {
            0 => line.truncate(at),
            1 | 2 => line.insert(at, byte),
            3 | 4 => line[at] = byte,
            _ => _ = line.remove(at),
        }
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.random_ratio(1, odds)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())].clone()
    }
}
