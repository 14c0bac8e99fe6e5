//! A task's loops, and how a kernel reaches its tensors along them.

use burn_aten_ops::shape::{Axes, Axis, DimSet, Layout, MAX_OPERANDS};

use super::{Access, Binding, Bound, Slot, Storage, Task, task::Content};

/// A task's loops, and where they start.
#[derive(Clone, Debug)]
pub(super) struct Walk {
    pub kept: Vec<Axis>,
    pub reduced: Vec<Axis>,
    pub offsets: [usize; MAX_OPERANDS],
    /// Whether chunks lie along the innermost kept loop, rather than the innermost reduced one.
    pub across: bool,
    /// See [`Program::ragged`](super::Program::ragged).
    pub ragged: Option<usize>,
}

/// The buffers of a launch, and each slot's place among them.
pub(super) struct Bindings {
    pub reads: Vec<Binding>,
    pub writes: Vec<Binding>,
    pub slots: [Slot; MAX_OPERANDS],
}

/// The number of positions in a nest.
pub(super) fn count(nest: &[Axis]) -> usize {
    nest.iter().map(|each| each.len).product()
}

impl Task {
    /// The loops that reduce `dims`.
    pub(super) fn walk(&self, dims: DimSet) -> Walk {
        let scalar = Layout::contiguous(&[]);
        let mut layouts: Vec<_> =
            self.slots().map(|slot| slot.layout().unwrap_or(&scalar)).collect();
        let offsets =
            std::array::from_fn(|slot| layouts.get(slot).map_or(0, |layout| layout.offset));
        // The axes are sorted by their first operand, so the guide takes that place for a while.
        layouts.swap(0, self.guide_slot());
        let mut axes = Axes::new(self.shape(), dims, &layouts);
        let across = axes.kept[0].spacing() < axes.reduced[0].spacing();
        for axis in axes.kept.iter_mut().chain(&mut axes.reduced) {
            axis.strides.swap(0, self.guide_slot());
        }
        let (kept, reduced) = (axes.kept.into_vec(), axes.reduced.into_vec());
        Walk { kept, reduced, offsets, across, ragged: None }
    }

    /// The loops of a map: all its elements as one lane.
    pub(super) fn flat_walk(&self) -> Walk {
        Walk { across: false, ..self.walk((0..self.shape().len()).collect()) }
    }

    /// Binds the slots for chunks of `width`. A buffer is bound once, since WebGPU forbids writable
    /// aliases, so it has vectors only if all its operands are aligned.
    pub(super) fn bind(&self, walk: &Walk, width: usize) -> Bindings {
        let (mut reads, mut writes) = (Vec::<Binding>::new(), Vec::new());
        let mut slots = [Slot::Unbound; MAX_OPERANDS];
        let operands =
            self.slots().enumerate().filter_map(|(slot, each)| Some((slot, each.operand()?)));
        for (slot, operand) in operands.clone() {
            let buffer = operand.buffer;
            let mut sharers = operands.clone().filter(|(_, other)| other.buffer == buffer);
            let vectors = sharers.all(|(other, _)| walk.has_vectors(other, width));
            let access = match walk.inner().strides[slot] {
                1 if vectors => Access::Vector,
                _ if vectors => Access::Reversed,
                0 if width > 1 => Access::Repeated,
                _ => Access::Strided,
            };
            let storage = Storage { dtype: operand.dtype, width: if vectors { width } else { 1 } };
            let list = if slot < self.inputs.len() { &mut reads } else { &mut writes };
            let binding =
                list.iter().position(|bound| bound.buffer == buffer).unwrap_or_else(|| {
                    list.push(Binding { buffer, storage });
                    list.len() - 1
                });
            slots[slot] = Slot::Buffer(Bound { binding, access });
        }
        for (slot, input) in slots.iter_mut().zip(&self.inputs) {
            if let Content::Constant(value) = input {
                *slot = Slot::Constant(value.to_bits());
            }
        }
        Bindings { reads, writes, slots }
    }
}

impl Walk {
    /// The loop that chunks lie along.
    pub fn inner(&self) -> &Axis {
        if self.across { &self.kept[0] } else { &self.reduced[0] }
    }

    /// Whether every chunk of `width` is one aligned vector of the operand in `slot`.
    pub fn has_vectors(&self, slot: usize, width: usize) -> bool {
        if let Some(aligned) = self.ragged {
            let in_step = |a: isize, b: isize| (a - b).unsigned_abs().is_multiple_of(width);
            return self.reduced[0].strides[slot] == 1
                && in_step(self.offsets[slot] as isize, self.offsets[aligned] as isize)
                && self.kept.iter().all(|each| in_step(each.strides[slot], each.strides[aligned]));
        }
        let (inner, outer) =
            if self.across { (&self.kept, &self.reduced) } else { (&self.reduced, &self.kept) };
        let boundary = match inner[0].strides[slot] {
            1 => self.offsets[slot],
            -1 => self.offsets[slot] + 1,
            _ => return false,
        };
        let strides = inner[1..].iter().chain(outer).map(|each| each.strides[slot].unsigned_abs());
        width > 1 && strides.chain([inner[0].len, boundary]).all(|run| run.is_multiple_of(width))
    }

    /// The same loops, with the inner one turning once per chunk.
    pub fn chunked(&self, width: usize) -> Self {
        let mut walk = self.clone();
        let inner = if walk.across { &mut walk.kept[0] } else { &mut walk.reduced[0] };
        inner.len /= width;
        inner.strides = inner.strides.map(|stride| stride * width as isize);
        walk
    }

    /// Cuts the innermost reduced loop after `len` turns, and gives the rest.
    pub fn split_off(&mut self, len: usize) -> Self {
        let mut rest = self.clone();
        self.reduced[0].len = len;
        rest.reduced[0].len -= len;
        for (offset, stride) in rest.offsets.iter_mut().zip(self.reduced[0].strides) {
            *offset = offset.wrapping_add_signed(stride * len as isize);
        }
        rest
    }
}
