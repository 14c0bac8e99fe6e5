//! A resolved operator.

use std::{fmt, sync::Arc};

use burn::tensor::Device;
use burn_aten_ops::{Checked, Error, shape::Spec};

use super::{AnyTensor, Number, Schema, Type, Value, convert::Argument, value::discard};
use crate::{composite::operand::Operand, raw::Raw};

type Kernel = dyn Fn(Vec<Value>) -> Checked<Vec<Value>> + Send + Sync;

/// A schema and its kernel. It is cheap to clone, and threads may share it.
#[derive(Clone)]
pub struct Operator {
    schema: Arc<Schema>,
    kernel: Arc<Kernel>,
    is_builtin: bool,
}

impl Operator {
    pub(crate) fn new(
        schema: Schema,
        kernel: impl Fn(Vec<Value>) -> Checked<Vec<Value>> + Send + Sync + 'static,
    ) -> Self {
        Self { schema: Arc::new(schema), kernel: Arc::new(kernel), is_builtin: true }
    }

    pub(super) fn of_user(self) -> Self {
        Self { is_builtin: false, ..self }
    }

    /// Whether it is this crate's, so that we know what it computes.
    #[cfg_attr(not(feature = "export"), expect(dead_code, reason = "rewrites of a graph ask"))]
    pub(crate) fn is_builtin(&self) -> bool {
        self.is_builtin
    }

    /// The full name.
    pub fn name(&self) -> &str {
        self.schema.name()
    }

    /// What it takes.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Runs it. A list or a tuple of results is spread over the outputs.
    ///
    /// An operator that makes a tensor from nothing, such as `zeros`, puts it on Burn's default
    /// device unless it is given a [`Value::Device`].
    pub fn call(&self, args: Vec<Value>) -> Result<Vec<Value>, Error> {
        self.run(args, None)
    }

    /// As [`call`](Self::call), but a tensor that is made from nothing lies on `device`, which replaces
    /// each argument of [`Type::Device`].
    pub fn call_on(&self, device: &Device, args: Vec<Value>) -> Result<Vec<Value>, Error> {
        self.run(args, Some(device))
    }

    fn run(&self, mut args: Vec<Value>, device: Option<&Device>) -> Result<Vec<Value>, Error> {
        let outputs = match self.schema.bind(&mut args) {
            Ok(()) => {
                let placed = device.map_or(Ok(()), |device| self.place(&mut args, device));
                placed.and_then(|()| (self.kernel)(args))
            }
            Err(kind) => {
                discard(args);
                Err(kind)
            }
        };
        outputs.map_err(|kind| Error::new(self.name().to_owned(), kind))
    }

    /// Makes the arguments tell the kernel that it is to work on `device`.
    fn place(&self, args: &mut [Value], device: &Device) -> Checked<()> {
        let parameters = self.schema.parameters();
        for (parameter, value) in parameters.iter().zip(&mut *args) {
            if *parameter.ty() == Type::Device {
                *value = device.clone().into();
            }
        }
        // As in `add(1, 2)`, where both numbers stand for tensors.
        if self.is_builtin
            && !args.iter().any(|value| matches!(value, Value::Tensor(_)))
            && parameters.first().is_some_and(|first| *first.ty() == Operand::ty())
        {
            let number = Number::take("self", args[0].clone())?;
            let x = Raw::full(&Spec::new(&[], number.dtype()), number, device)?;
            args[0] = AnyTensor::from_raw(x, None).into();
        }
        Ok(())
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Operator({})", self.schema)
    }
}
