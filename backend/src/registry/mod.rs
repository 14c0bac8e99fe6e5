//! Operators by their PyTorch names, on boxed values: for runtimes and importers that hold a graph.
//!
//! Resolve a name once, then call it as often as needed. Arguments are positional, keyword-only
//! ones included, and trailing defaults may be left out. Indices are `int64` on every device.
//!
//! The `.out` overloads follow ExecuTorch, PyTorch's runtime for small devices, whose graphs give
//! each operator the buffer for its result. The names that start with `paddle.` are for graphs from
//! the framework PaddlePaddle, and those with `burn_aten.` are fused operators that PyTorch lacks.
//!
//! ```
//! use burn::prelude::*;
//! use burn_aten::registry::{AnyTensor, Registry, Value};
//!
//! let registry = Registry::new();
//! let max = registry.resolve("torch.ops.aten.max.dim")?;
//! let schema = "torch.ops.aten.max.dim(Tensor self, int dim, bool keepdim=False)";
//! assert_eq!(max.schema().to_string(), schema);
//!
//! let x = AnyTensor::from_data([1.0f32, 7.0, 4.0].into(), &Device::flex())?;
//! let outputs = max.call(vec![x.into(), Value::Int(0)])?;
//! let [_, Value::Tensor(index)] = &outputs[..] else { unreachable!() };
//! assert!(index.shape().is_empty());
//! assert_eq!(index.clone().into_data()?.try_into_vec::<i64>().unwrap(), [1]);
//!
//! let refusal = registry.resolve("sofmax.int").unwrap_err();
//! assert!(refusal.to_string().ends_with("did you mean torch.ops.aten.softmax.int?"));
//! # Ok::<(), burn_aten::Error>(())
//! ```

pub(crate) mod convert;
pub(crate) mod names;
pub(crate) mod number;
mod operator;
mod schema;
mod tensor;
mod value;

pub use burn_aten_ops::DType;
pub(crate) use number::Number;
pub use operator::Operator;
pub use schema::{Parameter, Schema, Type};
pub use tensor::AnyTensor;
pub use value::Value;

use std::collections::{BTreeMap, BTreeSet};

use burn_aten_ops::{Error, ErrorKind};

/// A set of operators, each under its own name.
#[derive(Clone, Debug)]
pub struct Registry {
    operators: BTreeMap<String, Operator>,
    /// The built-in operators whose place a user's may still take.
    replaceable: BTreeSet<String>,
}

impl Registry {
    /// A registry of every operator of this crate.
    pub fn new() -> Self {
        macro_rules! all_rows {
            ($($file:ident: $($function:ident)*;)*) => { [$(crate::operators::$file::rows()),*] };
        }
        let kernels = crate::operators::with_functions!(all_rows).concat();
        let rows = crate::composite::rows(&kernels).into_iter().chain(kernels);
        let operators: BTreeMap<_, _> = rows.map(|row| (row.name().to_owned(), row)).collect();
        let replaceable =
            operators.keys().filter(|name| names::is_replaceable(name)).cloned().collect();
        Self { operators, replaceable }
    }

    /// Finds an operator. `torch.ops.aten.` or `torch.ops.` in front, and `.default` behind, may be
    /// left out. The refusal of an unknown name suggests one that is spelt much like it.
    pub fn resolve(&self, name: &str) -> Result<Operator, Error> {
        self.find(name).cloned().ok_or_else(|| {
            let name = names::shortened(name);
            let nearest = names::nearest(&name, self.operators.keys()).cloned();
            Error::new(name, ErrorKind::UnknownOperator { nearest })
        })
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Operator> {
        // A short name may have several readings. A replaceable built-in comes last among them, so that
        // adding one never hides a user's operator.
        let known = names::readings(name).filter_map(|name| self.operators.get(&name));
        known.min_by_key(|operator| self.replaceable.contains(operator.name()))
    }

    /// Every operator, in the order of their names.
    pub fn operators(&self) -> impl Iterator<Item = &Operator> {
        self.operators.values()
    }

    /// Adds an operator under the name of its schema.
    ///
    /// Refuses a name that you have registered already, and those of the 55 built-in operators of this
    /// crate's first release. Under the name of any other built-in operator, yours replaces it. So a
    /// release that adds operators never breaks a program that has its own.
    ///
    /// `kernel` gets one value per parameter, each of the declared type, with defaults filled in.
    /// Its refusals reach the caller under the operator's name.
    ///
    /// ```
    /// use burn_aten::registry::{Parameter, Registry, Schema, Type, Value};
    ///
    /// let x = Parameter::new("x", Type::Float);
    /// let factor = Parameter::new("factor", Type::Float).with_default(2.0);
    /// let mut registry = Registry::new();
    /// registry.register(Schema::new("mine.scale", [x, factor]), |args| match args[..] {
    ///     [Value::Float(x), Value::Float(factor)] => Ok(vec![Value::Float(x * factor)]),
    ///     _ => unreachable!("the arguments fit the schema"),
    /// })?;
    ///
    /// let outputs = registry.resolve("mine.scale")?.call(vec![Value::Int(3)])?;
    /// assert!(matches!(outputs[..], [Value::Float(6.0)]));
    /// # Ok::<(), burn_aten::Error>(())
    /// ```
    pub fn register(
        &mut self,
        schema: Schema,
        kernel: impl Fn(Vec<Value>) -> Result<Vec<Value>, Error> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let name = schema.name().to_owned();
        if self.operators.contains_key(&name) && !self.replaceable.remove(name.as_str()) {
            return Err(Error::new(name, ErrorKind::invalid("the name", "new", "taken")));
        }
        let kernel = move |args| kernel(args).map_err(|refusal| refusal.kind().clone());
        self.operators.insert(name, Operator::new(schema, kernel).of_user());
        Ok(())
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}
