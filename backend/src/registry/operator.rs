//! A resolved operator.

use std::{fmt, sync::Arc};

use burn_aten_ops::{Checked, Error};

use super::{Schema, Value, value::discard};

type Kernel = dyn Fn(Vec<Value>) -> Checked<Vec<Value>> + Send + Sync;

/// A schema and its kernel. It is cheap to clone, and threads may share it.
#[derive(Clone)]
pub struct Operator {
    schema: Arc<Schema>,
    kernel: Arc<Kernel>,
}

impl Operator {
    pub(crate) fn new(
        schema: Schema,
        kernel: impl Fn(Vec<Value>) -> Checked<Vec<Value>> + Send + Sync + 'static,
    ) -> Self {
        Self { schema: Arc::new(schema), kernel: Arc::new(kernel) }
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
    pub fn call(&self, mut args: Vec<Value>) -> Result<Vec<Value>, Error> {
        let outputs = match self.schema.bind(&mut args) {
            Ok(()) => (self.kernel)(args),
            Err(kind) => {
                discard(args);
                Err(kind)
            }
        };
        outputs.map_err(|kind| Error::new(self.name().to_owned(), kind))
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Operator({})", self.schema)
    }
}
