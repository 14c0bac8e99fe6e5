//! A program as one of Burn's modules.

use std::fmt;

use burn::{
    module::{
        Content, Devices, Module, ModuleDisplay, ModuleDisplayDefault, ModuleMapper, ModuleVisitor,
    },
    tensor::Device,
};

use super::{Port, Program, parameter::Change, program::Slot, weights::Role};

/// What Burn's visitors are told that a weight lies in.
const CONTAINER: &str = "Struct:Program";

impl Program {
    fn changed(self, change: Change<'_>) -> Self {
        let weights =
            self.weights.into_iter().map(|slot| slot.with(|parameter| parameter.changed(change)));
        let device = match change {
            Change::Fork(device) | Change::ToDevice(device) => device.clone().without_autodiff(),
            _ => self.device,
        };
        Self { weights: weights.collect(), device, ..self }
    }
}

// Visitors and mappers skip the constants, so a record holds what PyTorch's state dict does.
impl Module for Program {
    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        for slot in self.weights.iter().filter(|slot| slot.role != Role::Constant) {
            visitor.enter_module(&slot.name, CONTAINER);
            let parameter = slot.lock().clone();
            parameter.visit(visitor);
            visitor.exit_module(&slot.name, CONTAINER);
        }
    }

    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        let map = |slot: Slot| {
            if slot.role == Role::Constant {
                return slot;
            }
            mapper.enter_module(&slot.name, CONTAINER);
            let slot = slot.with(|parameter| parameter.map(mapper));
            mapper.exit_module(&slot.name, CONTAINER);
            slot
        };
        Self { weights: self.weights.into_iter().map(map).collect(), ..self }
    }

    /// As PyTorch counts them: without the buffers.
    fn num_params(&self) -> usize {
        let parameters =
            self.weights.iter().filter(|slot| matches!(slot.role, Role::Parameter { .. }));
        parameters.map(|slot| slot.lock().shape.iter().product::<usize>()).sum()
    }

    fn collect_devices(&self, devices: Devices) -> Devices {
        self.weights.iter().fold(devices, |devices, slot| slot.lock().collect_devices(devices))
    }

    fn fork(self, device: &Device) -> Self {
        self.changed(Change::Fork(device))
    }

    fn to_device(self, device: &Device) -> Self {
        self.changed(Change::ToDevice(device))
    }

    fn train(self) -> Self {
        self.changed(Change::Train)
    }

    fn valid(&self) -> Self {
        self.clone().changed(Change::Valid)
    }

    fn materialize(self) -> Self {
        self.changed(Change::Materialize)
    }
}

impl ModuleDisplayDefault for Program {
    fn content(&self, content: Content) -> Option<Content> {
        let list =
            |ports: &[Port]| ports.iter().map(Port::to_string).collect::<Vec<_>>().join("; ");
        let content = content.set_top_level_type("Program");
        content.add("inputs", &list(self.inputs())).add("outputs", &list(self.outputs())).optional()
    }

    fn num_params(&self) -> usize {
        Module::num_params(self)
    }
}

impl ModuleDisplay for Program {}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format(Default::default()))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
