//! A call with its tensors, and the verdict on its results.

use std::fmt;

use burn_aten_ops::{
    cpu::{self, Source},
    operator::Call,
    shape::{Spec, Specs},
};

use crate::{
    host::Host,
    reference::{self, Want},
};

#[derive(Clone)]
pub struct Case {
    pub call: Call,
    pub inputs: Vec<Host>,
}

impl Case {
    pub fn new(call: impl Into<Call>, inputs: impl IntoIterator<Item = Host>) -> Self {
        Self { call: call.into(), inputs: inputs.into_iter().collect() }
    }

    /// The specs of the outputs.
    pub fn specs(&self) -> Specs {
        self.call.outputs(&self.inputs.iter().map(Host::spec).collect::<Vec<_>>()).unwrap()
    }

    /// Each output of the reference, in row-major order.
    pub fn wants(&self) -> Vec<Vec<Want>> {
        reference::run(&self.call, &self.inputs)
    }

    /// Runs the CPU kernel, on inputs that it may only read.
    pub fn on_cpu(&self) -> Vec<Host> {
        let sources: Vec<_> = self.inputs.iter().map(|x| Source::Shared(x.input())).collect();
        cpu::run(&self.call, &sources, None).unwrap().into_iter().map(Host::from_fresh).collect()
    }

    /// Tells the first element that is not as wanted. See [`Want::accepts`].
    pub fn compare(
        &self,
        outputs: &[Host],
        wants: &[Vec<Want>],
        leeway: f64,
    ) -> Result<(), String> {
        let specs = &self.specs()[..];
        let found: Vec<Spec> = outputs.iter().map(Host::spec).collect();
        if found != specs {
            return Err(format!("want outputs {specs:?}, got {found:?}"));
        }
        assert_eq!(wants.len(), outputs.len(), "the reference has the wrong number of outputs");
        for (slot, (output, wants)) in outputs.iter().zip(wants).enumerate() {
            let (dtype, values) = (output.dtype, output.values());
            assert_eq!(values.len(), wants.len(), "the reference has the wrong size");
            if let Some(at) =
                (0..values.len()).find(|&at| !wants[at].accepts(dtype, values[at], leeway))
            {
                let (want, got) = (wants[at], values[at]);
                return Err(format!(
                    "output {slot} ({dtype}), element {at}: want {want:?}, got {got:?}"
                ));
            }
        }
        Ok(())
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.call)?;
        self.inputs.iter().try_for_each(|x| {
            let values = x.values();
            write!(f, "\n    {} {:?}, from {:?}", x.dtype, x.layout, &values[..values.len().min(4)])
        })
    }
}
