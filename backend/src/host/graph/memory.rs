//! Counts the bytes that a graph holds, and those that the plain device would hold for its client.

use std::{cell::Cell, rc::Rc};

use burn_ir::{BaseOperationIr as Base, OperationIr, TensorIr};

use crate::adapters::remote;

/// The graph may hold a quarter more than the client's tensors would take, and this many bytes.
const SPARE_BYTES: u128 = 32 << 20;

/// Why a buffer counts.
#[derive(Clone, Copy)]
pub enum Holder {
    /// A node has it as its value.
    Value,
    /// The client has an id for such a node, whether or not that is computed.
    Client,
}

/// The size of the buffers that each kind of [`Holder`] has.
#[derive(Default)]
pub struct Memory([Cell<u128>; 2]);

impl Memory {
    pub fn is_over_budget(&self) -> bool {
        let bytes = |holder: Holder| self.0[holder as usize].get();
        bytes(Holder::Value) > bytes(Holder::Client) * 5 / 4 + SPARE_BYTES
    }

    /// The buffer of `tensor`. A view of part of a larger buffer keeps all of that alive.
    pub fn buffer(self: &Rc<Self>, tensor: &TensorIr, viewed: Option<&Rc<Buffer>>) -> Rc<Buffer> {
        let len = tensor.shape.iter().fold(1usize, |len, &size| len.saturating_mul(size));
        let bytes = len as u128 * tensor.dtype.size() as u128;
        match viewed {
            Some(larger) if larger.bytes > bytes => Rc::clone(larger),
            _ => Rc::new(Buffer { bytes, holders: Default::default(), memory: Rc::clone(self) }),
        }
    }
}

/// It counts once for each kind of holder that it has.
pub struct Buffer {
    bytes: u128,
    holders: [Cell<usize>; 2],
    memory: Rc<Memory>,
}

impl Buffer {
    pub fn hold(&self, holder: Holder) {
        let holders = &self.holders[holder as usize];
        if holders.replace(holders.get() + 1) == 0 {
            self.memory.0[holder as usize].update(|bytes| bytes + self.bytes);
        }
    }

    pub fn is_held_by(&self, holder: Holder) -> bool {
        self.holders[holder as usize].get() > 0
    }

    pub fn release(&self, holder: Holder) {
        let holders = &self.holders[holder as usize];
        if holders.replace(holders.get() - 1) == 1 {
            self.memory.0[holder as usize].update(|bytes| bytes - self.bytes);
        }
    }
}

/// Whether its result may share its input's buffer.
pub fn is_view(operation: &OperationIr) -> bool {
    use {Base::*, OperationIr::*};
    match operation {
        BaseFloat(base) | BaseInt(base) | BaseBool(base) => matches!(
            base,
            Slice(_) | Reshape(_) | SwapDims(_) | Permute(_) | Flip(_) | Expand(_) | Unfold(_)
        ),
        Custom(op) => remote::is_view(op),
        _ => false,
    }
}
