//! A kernel's tensors, each in a slot, and the start of the kernel.

use std::{cell::Cell, sync::LazyLock};

use fearless_simd::{f32x8, f32x16, prelude::*};

use super::{
    Cost, Group, In, LaneOut, Out, Region, Walk,
    slot::{Role, Slot},
};
use crate::{
    DType,
    cpu::{
        Input, Output,
        simd::{combine::Keys, level::dispatch, math::Floats},
    },
    shape::{Axes, DimSet, Layout, MAX_OPERANDS, check_shape},
};

/// The layout of a constant.
static SCALAR: LazyLock<Layout> = LazyLock::new(|| Layout::contiguous(&[]));

/// A kernel that computes in `f32` or `f64`. Bools and integers reach it as floats.
pub trait FloatKernel: Sync {
    /// Writes the group's part of every output.
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>);
}

/// A kernel on the bits of its elements.
pub trait KeyKernel: Sync {
    /// Writes the group's part of every output.
    fn run<S: Simd, V: Keys<S>>(&self, group: &mut Group<'_, S, V>);
}

/// The tensors of a kernel: up to [`MAX_OPERANDS`] of them.
///
/// The first one that is added gives the shape and the order of the walk. The others broadcast to it.
pub struct Nest<'a> {
    /// The dims that lanes lie along. Without them the walk is element by element.
    dims: Option<DimSet>,
    slots: [Slot; MAX_OPERANDS],
    layouts: [&'a Layout; MAX_OPERANDS],
    /// How many slots are in use.
    len: usize,
    /// For each output slot, the count of unwritten elements that the run will lower.
    unwritten: [Option<&'a Cell<usize>>; MAX_OPERANDS],
    float_dtype: DType,
}

impl<'a> Nest<'a> {
    /// A nest whose lanes lie along `dims`.
    pub fn along(dims: DimSet) -> Self {
        Self { dims: Some(dims), ..Self::elementwise() }
    }

    /// A nest with no lanes, for a kernel that only maps.
    pub fn elementwise() -> Self {
        Self {
            dims: None,
            slots: [Slot::UNUSED; MAX_OPERANDS],
            layouts: [&SCALAR; MAX_OPERANDS],
            len: 0,
            unwritten: [None; MAX_OPERANDS],
            float_dtype: DType::F32,
        }
    }

    /// Adds a tensor to read.
    pub fn input(&mut self, x: &'a Input<'_>) -> In {
        In(self.add(Role::Input, x.dtype(), x.base(), x.layout()))
    }

    /// Adds an optional tensor to read. If it is absent, every element reads as `constant`.
    pub fn input_or(&mut self, x: Option<&'a Input<'_>>, constant: &'a f32) -> In {
        let Some(x) = x else {
            let base = std::ptr::from_ref(constant).cast_mut().cast();
            return In(self.add(Role::Input, DType::F32, base, &SCALAR));
        };
        self.input(x)
    }

    /// Adds an input whose elements are their own positions in `layout`, counted from the first.
    /// With [`Layout::counting`], they are the indices within a lane.
    pub fn positions(&mut self, layout: &'a Layout) -> In {
        if layout.reach().is_some_and(|reach| *reach.end() > 1 << f32::MANTISSA_DIGITS) {
            self.compute_in_f64();
        }
        In(self.add(Role::Positions, DType::I64, std::ptr::null_mut(), layout))
    }

    /// Adds a tensor to write, which has the nest's shape.
    pub fn output(&mut self, y: &'a mut Output<'_>) -> Out {
        Out(self.add_output(Role::Output, y))
    }

    /// Adds a tensor to write, which has one element for each lane.
    pub fn lane_output(&mut self, y: &'a mut Output<'_>) -> LaneOut {
        assert!(self.dims.is_some(), "an element-wise nest has no lanes");
        LaneOut(self.add_output(Role::LaneOutput, y))
    }

    /// Makes a float kernel compute in `f64`, as it does anyway if one of its tensors is `f64`.
    pub fn compute_in_f64(&mut self) {
        self.float_dtype = DType::F64;
    }

    /// What a float kernel would compute in, with the tensors so far.
    pub fn float_dtype(&self) -> DType {
        self.float_dtype
    }

    /// Runs `kernel` on each group.
    pub fn run_floats(self, cost: Cost, kernel: impl FloatKernel) {
        fn run<S: Simd, V: Floats<S>>(simd: S, walk: &Walk, kernel: &impl FloatKernel) {
            walk.each_group(&|region| {
                Group::<S, V>::visit(simd, walk, region, |group| kernel.run(group))
            });
        }
        fn choose<S: Simd>(simd: S, walk: &Walk, kernel: &impl FloatKernel) {
            match walk.dtype {
                DType::F64 => run::<S, S::f64s>(simd, walk, kernel),
                // A polynomial is one long chain of operations. Two registers at a time hide its latency.
                _ if const { S::f32s::LEN > 4 } => run::<S, f32x16<S>>(simd, walk, kernel),
                _ => run::<S, f32x8<S>>(simd, walk, kernel),
            }
        }
        self.run(
            self.float_dtype,
            cost,
            &|walk| dispatch!(walk.level, simd => choose(simd, walk, &kernel)),
        );
    }

    /// Runs `kernel` on each group, with vectors of the first tensor's bits.
    pub fn run_keys(self, cost: Cost, kernel: impl KeyKernel) {
        fn run<S: Simd, V: Keys<S>>(simd: S, walk: &Walk, kernel: &impl KeyKernel) {
            walk.each_group(&|region| {
                Group::<S, V>::visit(simd, walk, region, |group| kernel.run(group))
            });
        }
        fn choose<S: Simd>(simd: S, walk: &Walk, kernel: &impl KeyKernel) {
            match walk.dtype.size() {
                1 => run::<S, S::i8s>(simd, walk, kernel),
                2 => run::<S, S::i16s>(simd, walk, kernel),
                4 => run::<S, S::i32s>(simd, walk, kernel),
                _ => run::<S, S::i64s>(simd, walk, kernel),
            }
        }
        self.run(
            self.slots[0].dtype,
            cost,
            &|walk| dispatch!(walk.level, simd => choose(simd, walk, &kernel)),
        );
    }

    /// Visits each tile of an element-wise nest whose first tensor is its one output. No input may
    /// share memory with that.
    ///
    /// # Safety
    /// After `visit`, the region's elements of the output are written.
    pub(in crate::cpu) unsafe fn run_blocks(
        self,
        cost: Cost,
        visit: &(dyn Fn(&Walk, &Region) + Sync),
    ) {
        let [output, inputs @ ..] = &self.slots;
        let is_apart = inputs.iter().all(|x| x.base != output.base);
        assert!(is_apart || self.layouts[0].is_empty(), "a move cannot be in place");
        // SAFETY: the caller's promise.
        unsafe { self.run_blocks_in_place(cost, visit) }
    }

    /// [`run_blocks`](Self::run_blocks), where an input may be the output itself.
    ///
    /// # Safety
    /// As for that.
    pub(in crate::cpu) unsafe fn run_blocks_in_place(
        self,
        cost: Cost,
        visit: &(dyn Fn(&Walk, &Region) + Sync),
    ) {
        let output = &self.slots[0];
        self.run(output.dtype, cost, &|walk| {
            assert!(output.dtype.real() == output.dtype, "a complex tensor moves part by part");
            walk.each_group(&|region| visit(walk, region));
        });
    }

    fn add(&mut self, role: Role, dtype: DType, base: *mut u8, layout: &'a Layout) -> usize {
        let slot = self.len;
        assert!(slot < MAX_OPERANDS, "a nest has room for {MAX_OPERANDS} tensors");
        self.slots[slot] = Slot { role, dtype, base, offset: layout.offset as isize };
        self.layouts[slot] = layout;
        self.len += 1;
        if dtype == DType::F64 {
            self.compute_in_f64();
        }
        slot
    }

    fn add_output(&mut self, role: Role, y: &'a mut Output<'_>) -> usize {
        let (y, unwritten) = y.claim();
        // An output with a count of unwritten elements is already known not to overlap itself.
        assert!(
            unwritten.is_some() || y.layout().is_disjoint(),
            "an output must not overlap itself"
        );
        let slot = self.add(role, y.dtype(), y.base(), y.layout());
        self.unwritten[slot] = unwritten;
        slot
    }

    /// `body` must write every output, or panic.
    fn run(&self, dtype: DType, cost: Cost, body: &dyn Fn(&Walk)) {
        let first = self.layouts[0];
        if check_shape(&first.shape).expect("a nest's shape is within the limits") == 0 {
            return;
        }
        let axes =
            Axes::new(&first.shape, self.dims.unwrap_or_default(), &self.layouts[..self.len]);
        self.check_outputs(&axes);
        body(&Walk::new(&self.slots, &axes, self.dims.is_some(), dtype, cost));
        for (unwritten, layout) in self.unwritten.iter().zip(&self.layouts) {
            unwritten.inspect(|unwritten| unwritten.set(unwritten.get() - layout.len()));
        }
    }

    /// Asserts that each element of an output belongs to one tile, or to one group if it is a lane's.
    /// Only that tile or group may read it as an input.
    fn check_outputs(&self, axes: &Axes) {
        let slots = &self.slots[..self.len];
        for (y, output) in slots.iter().enumerate().filter(|(_, slot)| slot.is_written()) {
            let len = self.layouts[y].len();
            let fits = match output.role {
                Role::Output => len == axes.lanes() * axes.steps(),
                _ => len == axes.lanes() && axes.reduced.iter().all(|axis| axis.strides[y] == 0),
            };
            assert!(fits, "an output must have an element for each position or lane of {axes:?}");
            for (x, input) in slots.iter().enumerate() {
                if input.role == Role::Input && input.base == output.base {
                    let mut all = axes.kept.iter().chain(&axes.reduced);
                    let same = input.offset == output.offset
                        && all.all(|axis| axis.strides[x] == axis.strides[y]);
                    assert!(
                        same,
                        "an output can only be written over the same elements of an input"
                    );
                }
            }
        }
    }
}
