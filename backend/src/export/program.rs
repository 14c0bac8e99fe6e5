//! A loaded model.

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use burn::tensor::Device;
use burn_aten_ops::{Checked, ErrorKind, shape::check};

use super::{
    Archive, Error, Options, Port, Result, Timing,
    error::shown,
    parameter::Parameter,
    plan::{Plan, Profile},
    signature::Signature,
    weights::Role,
};
use crate::registry::{AnyTensor, Value};

/// An exported model on a device, ready to run.
///
/// It is a Burn `Module`, whose parameters and buffers have PyTorch's names. Tied weights are one
/// parameter, under the first of their names. To train it, load it on an autodiff device.
///
/// A run updates the buffers that the model writes, such as the running statistics of a batch norm
/// that was exported in training mode. A clone shares the weights' memory, but has its own updates.
#[derive(Clone)]
pub struct Program {
    pub(super) signature: Arc<Signature>,
    pub(super) plan: Arc<Plan>,
    pub(super) weights: Vec<Slot>,
    /// Without autodiff.
    pub(super) device: Device,
}

/// A weight of a program.
pub(super) struct Slot {
    pub name: Arc<str>,
    pub role: Role,
    pub parameter: Mutex<Parameter>,
}

impl Program {
    /// Loads the archive at `path` onto `device`. [`Archive::load`] takes options.
    pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        Archive::open(path)?.load(device, &Options::new())
    }

    /// The inputs that [`run`](Self::run) takes.
    pub fn inputs(&self) -> &[Port] {
        &self.signature.inputs
    }

    /// The outputs that [`run`](Self::run) gives, in their order.
    pub fn outputs(&self) -> &[Port] {
        &self.signature.outputs
    }

    /// See [`Archive::unchecked_conditions`].
    pub fn unchecked_conditions(&self) -> &[String] {
        &self.signature.unchecked
    }

    /// Runs the model on inputs that go by their names, and gives its outputs in their order.
    ///
    /// Refuses an input of another dtype, rank, size or device, and sizes that break a condition
    /// of the export.
    pub fn run<N: Into<String>, V: Into<Value>>(
        &self,
        inputs: impl IntoIterator<Item = (N, V)>,
    ) -> Result<Vec<Value>> {
        self.execute(named(inputs), None)
    }

    /// Runs it once, waiting for the device after every node. Gives the slowest operator first.
    pub fn profile<N: Into<String>, V: Into<Value>>(
        &self,
        inputs: impl IntoIterator<Item = (N, V)>,
    ) -> Result<Vec<Timing>> {
        let mut profile = Profile::new();
        self.execute(named(inputs), Some(&mut profile))?;
        let timing = |(operator, (calls, time))| Timing { operator, calls, time };
        let mut timings: Vec<Timing> = profile.into_iter().map(timing).collect();
        timings.sort_by_key(|timing| std::cmp::Reverse(timing.time));
        Ok(timings)
    }

    fn execute(
        &self,
        inputs: Vec<(String, Value)>,
        profile: Option<&mut Profile>,
    ) -> Result<Vec<Value>> {
        let inputs = self.signature.admit(inputs, &self.device)?;
        let weights =
            self.weights.iter().zip(&self.plan.is_read).map(|(slot, &is_read)| match is_read {
                true => slot.value().map_err(|cause| slot.refuse(cause)),
                false => Ok(Value::None),
            });
        let values = weights.chain(inputs.into_iter().map(Ok)).collect::<Result<_>>()?;
        let mut outputs = self.plan.run(values, &self.device, profile)?;
        for (&id, value) in self.plan.updated.iter().zip(outputs.split_off(self.outputs().len())) {
            self.weights[id].update(value).map_err(|cause| self.weights[id].refuse(cause))?;
        }
        Ok(outputs)
    }
}

fn named<N: Into<String>, V: Into<Value>>(
    inputs: impl IntoIterator<Item = (N, V)>,
) -> Vec<(String, Value)> {
    inputs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

impl Slot {
    pub fn lock(&self) -> MutexGuard<'_, Parameter> {
        self.parameter.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn with(self, change: impl FnOnce(Parameter) -> Parameter) -> Self {
        let parameter = self.parameter.into_inner().unwrap_or_else(PoisonError::into_inner);
        Self { parameter: Mutex::new(change(parameter)), ..self }
    }

    fn value(&self) -> Checked<Value> {
        let x = self.lock().value()?;
        // Burn's `unfreeze` does not tell a buffer from a parameter.
        let x = if matches!(self.role, Role::Parameter { .. }) { x } else { x.detach() };
        Ok(AnyTensor::from_raw(x, None).into())
    }

    fn update(&self, value: Value) -> Checked<()> {
        let Value::Tensor(x) = value else {
            return Err(ErrorKind::invalid("its new value", "a tensor", value.describe()));
        };
        let (x, mut parameter) = (x.into_real("its new value")?, self.lock());
        check::matching("its new value", &x.spec(), &parameter.shape, parameter.value()?.dtype())?;
        parameter.set(x.detach())
    }

    fn refuse(&self, cause: ErrorKind) -> Error {
        Error::Weight { name: shown(&self.name), cause }
    }
}

impl Clone for Slot {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            role: self.role,
            parameter: Mutex::new(self.lock().clone()),
        }
    }
}
