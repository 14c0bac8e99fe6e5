//! Counts the bytes that a graph holds, and those that the plain device would hold for its client.

use std::{cell::Cell, rc::Rc};

use burn_ir::{BaseOperationIr as Base, OperationIr, TensorIr};

use super::node::Node;
use crate::adapters::remote;

/// The graph may hold a quarter more than the client's tensors would take, plus this many bytes.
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
pub struct Memory {
    bytes: [Cell<u128>; 2],
    /// The most that the client has had.
    peak: Cell<u128>,
}

impl Memory {
    pub fn is_over_budget(&self) -> bool {
        self.exceeds(self.bytes[Holder::Client as usize].get())
    }

    /// The same for the middle of a computation, which needs tensors that the client has dropped.
    pub fn is_over_peak(&self) -> bool {
        self.exceeds(self.peak.get())
    }

    fn exceeds(&self, plain: u128) -> bool {
        self.bytes[Holder::Value as usize].get() > plain * 5 / 4 + SPARE_BYTES
    }

    /// The buffer of `tensor`. A slice keeps all of a larger buffer alive. Another view of that slice
    /// may do so too, or may be a copy, so it counts as both.
    pub fn buffer(self: &Rc<Self>, tensor: &TensorIr, viewed: Option<&Node>) -> Rc<Buffer> {
        let len = |shape: &[usize]| shape.iter().fold(1usize, |len, &n| len.saturating_mul(n));
        if let Some(larger) = viewed.filter(|x| len(&x.shape) > len(&tensor.shape)) {
            return Rc::clone(&larger.buffer);
        }
        let bytes = len(&tensor.shape) as u128 * tensor.dtype.size() as u128;
        let base = viewed.map(|x| x.buffer.base.as_ref().unwrap_or(&x.buffer));
        let base = base.filter(|base| base.bytes > bytes).cloned();
        Rc::new(Buffer { bytes, base, holders: Default::default(), memory: Rc::clone(self) })
    }
}

/// The memory of one tensor. Its bytes count once for each kind of holder that it has.
pub struct Buffer {
    bytes: u128,
    /// A larger buffer that it may keep alive.
    base: Option<Rc<Buffer>>,
    holders: [Cell<usize>; 2],
    memory: Rc<Memory>,
}

impl Buffer {
    pub fn hold(&self, holder: Holder) {
        let (holders, Memory { bytes, peak }) = (&self.holders[holder as usize], &*self.memory);
        if holders.replace(holders.get() + 1) == 0 {
            bytes[holder as usize].update(|bytes| bytes + self.bytes);
            peak.update(|peak| peak.max(bytes[Holder::Client as usize].get()));
            self.base.iter().for_each(|base| base.hold(holder));
        }
    }

    pub fn is_held_by(&self, holder: Holder) -> bool {
        self.holders[holder as usize].get() > 0
    }

    pub fn release(&self, holder: Holder) {
        let holders = &self.holders[holder as usize];
        if holders.replace(holders.get() - 1) == 1 {
            self.memory.bytes[holder as usize].update(|bytes| bytes - self.bytes);
            self.base.iter().for_each(|base| base.release(holder));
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
