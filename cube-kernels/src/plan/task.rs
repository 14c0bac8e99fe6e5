//! One operator on tensors in numbered buffers, and how a kernel reaches them.

use burn_aten_ops::{
    DType,
    plan::{Axes, Axis, DimSet, Dims, Layout},
};

use super::{Access, Binding, Loop, Op, Operand, SLOTS, Storage, X, Y};

/// A tensor in a buffer. Without a buffer, only its addresses are of use.
#[derive(Clone, Debug)]
pub(super) struct Placed {
    pub buffer: Option<usize>,
    pub layout: Layout,
    pub dtype: DType,
}

/// An operator over `shape`, to which every operand broadcasts.
#[derive(Clone, Debug)]
pub(super) struct Task {
    pub op: Op,
    pub shape: Dims,
    pub dims: DimSet,
    pub slots: [Option<Placed>; SLOTS],
    pub parameter: f64,
}

/// A task's loops, and where they start.
#[derive(Clone, Debug)]
pub(super) struct Walk {
    pub kept: Vec<Loop>,
    pub reduced: Vec<Loop>,
    pub offsets: [usize; SLOTS],
    /// Whether chunks lie along the innermost kept loop, rather than the innermost reduced one.
    pub across: bool,
}

/// The buffers of a launch, and each slot's place among them.
#[derive(Default)]
pub(super) struct Bindings {
    pub reads: Vec<Binding>,
    pub writes: Vec<Binding>,
    pub operands: [Option<Operand>; SLOTS],
}

/// The number of positions in a nest.
pub(super) fn count(nest: &[Loop]) -> usize {
    nest.iter().map(|each| each.len).product()
}

impl Task {
    /// A task with no operands yet.
    pub fn new(op: Op, shape: &[usize], dims: DimSet) -> Self {
        Self { op, shape: shape.into(), dims, slots: Default::default(), parameter: 0.0 }
    }

    /// Puts `operand` in `slot`.
    pub fn with<'a>(mut self, slot: usize, operand: impl Into<Option<&'a Placed>>) -> Self {
        self.slots[slot] = operand.into().cloned();
        self
    }

    /// The slot whose memory order the loops follow: the input of a fold, and else the output.
    pub fn guide(&self) -> usize {
        if self.op.folds() { X } else { Y }
    }

    /// The operand in the guiding slot.
    pub fn guiding(&self) -> &Placed {
        self.slots[self.guide()].as_ref().expect("a fold has an input, and a map an output")
    }

    /// The loops that reduce `dims`.
    pub fn walk(&self, dims: DimSet) -> Walk {
        let absent = Layout::contiguous(&[]);
        let layouts =
            self.slots.each_ref().map(|slot| slot.as_ref().map_or(&absent, |x| &x.layout));
        let axes =
            Axes::new(&self.shape, dims, [&self.guiding().layout].into_iter().chain(layouts));
        let nest = |axes: &[Axis]| {
            let strides = |axis: &Axis| std::array::from_fn(|slot| axis.strides[slot + 1]);
            axes.iter().map(|axis| Loop { len: axis.len, strides: strides(axis) }).collect()
        };
        Walk {
            kept: nest(&axes.kept),
            reduced: nest(&axes.reduced),
            offsets: layouts.map(|layout| layout.offset),
            across: axes.kept[0].spacing() < axes.reduced[0].spacing(),
        }
    }

    /// The type to compute in. Copies keep theirs; all else is widened to 32 bits or more.
    pub fn dtype(&self) -> DType {
        let dtype = self.guiding().dtype;
        match dtype {
            _ if matches!(self.op, Op::Copy | Op::Fill) => dtype,
            _ if self.slots.iter().flatten().any(|x| x.dtype == DType::F64) => DType::F64,
            DType::F16 | DType::BF16 => DType::F32,
            DType::I8 | DType::I16 => DType::I32,
            DType::U8 | DType::U16 => DType::U32,
            _ => dtype,
        }
    }

    /// One past the highest position or address that the task has.
    pub fn span(&self) -> u128 {
        let ends = self.slots.iter().flatten().filter_map(|x| x.layout.reach());
        let elements = self.shape.iter().product::<usize>() as u128;
        ends.map(|reach| reach.end().unsigned_abs() + 1).fold(elements, u128::max)
    }

    /// Binds the first `slots` slots for chunks of `width`. A buffer is bound once, since WebGPU
    /// forbids writable aliases, so it has vectors only if all its operands are aligned.
    pub fn bind(&self, walk: &Walk, width: usize, slots: usize) -> Bindings {
        let buffer_of = |slot: usize| self.slots[slot].as_ref().and_then(|x| x.buffer);
        let mut bindings = Bindings::default();
        for (slot, placed) in self.slots.iter().enumerate().take(slots) {
            let &Some(Placed { buffer: Some(buffer), dtype, .. }) = placed else { continue };
            let mut sharers = (0..SLOTS).filter(|&other| buffer_of(other) == Some(buffer));
            let vectors = sharers.all(|other| walk.has_vectors(other, width));
            let access = match walk.inner().strides[slot] {
                1 if vectors => Access::Vector,
                _ if vectors => Access::Reversed,
                0 if width > 1 => Access::Repeated,
                _ => Access::Strided,
            };
            let storage = Storage { dtype, width: if vectors { width } else { 1 } };
            let list = if slot < Y { &mut bindings.reads } else { &mut bindings.writes };
            let binding =
                list.iter().position(|bound| bound.buffer == buffer).unwrap_or_else(|| {
                    list.push(Binding { buffer, storage });
                    list.len() - 1
                });
            bindings.operands[slot] = Some(Operand { binding, access });
        }
        bindings
    }
}

impl Walk {
    /// The loop that chunks lie along.
    pub fn inner(&self) -> &Loop {
        if self.across { &self.kept[0] } else { &self.reduced[0] }
    }

    /// Whether every chunk of `width` is one aligned vector of the operand in `slot`.
    pub fn has_vectors(&self, slot: usize, width: usize) -> bool {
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
