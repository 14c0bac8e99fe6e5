//! A kernel's operands with their tiling, and the start of its threads.

use fearless_simd::{Level, f32x8, f32x16, prelude::*};
use smallvec::SmallVec;

use super::{
    Group, Region,
    tiling::{Tiling, Work},
};
use crate::{
    DType,
    cpu::{
        simd::{
            block::Block,
            combine::Keys,
            level::{self, dispatch},
            math::Floats,
        },
        tensor::Operand,
        threads,
    },
    plan::{Axes, DimSet, MAX_OPERANDS},
};

/// With fewer groups than this, the threads share the tiles of one group at a time.
const FEW_GROUPS: usize = 16;

/// How much a kernel does for each element.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cost {
    /// One pass that copies, compares or sums.
    Stream,
    /// A few such passes.
    Light,
    /// An exponential.
    Heavy,
}

impl Cost {
    /// The elements that take about ten microseconds. Fewer do not pay for waking a thread.
    fn worth_sharing(self) -> usize {
        match self {
            Self::Stream => 1 << 17,
            Self::Light => 1 << 16,
            Self::Heavy => 1 << 15,
        }
    }
}

/// A kernel that computes in `f32` or `f64`.
pub trait FloatKernel: Sync {
    /// Does all the work for one group.
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>);
}

/// A kernel on the bits of its elements.
pub trait KeyKernel: Sync {
    /// Does all the work for one group.
    fn run<S: Simd, V: Keys<S>>(&self, group: &mut Group<'_, S, V>);
}

/// The operands of a kernel, by *slot*, and the way through them.
///
/// The first operand gives the shape and the order of the walk; the others broadcast to it. An
/// output has either that shape and is written by tiles, or one element a lane and is written by
/// groups. Its elements are disjoint, so no two threads write the same one.
pub struct Nest<'a> {
    /// Spare slots repeat the first operand, and stay at its first element.
    pub operands: [&'a Operand<'a>; MAX_OPERANDS],
    pub axes: Axes,
    pub(super) tiling: Tiling,
    /// What tiles hold, whatever the operands do.
    pub(super) dtype: DType,
    pub level: Level,
    /// Whether threads share the groups.
    shares_groups: bool,
    /// Whether they share each group's tiles instead.
    pub(super) shares_tiles: bool,
}

impl<'a> Nest<'a> {
    /// The walk of non-empty operands as `dtype`, by lanes over `dims` or else element by element.
    pub fn new(
        operands: impl IntoIterator<Item = &'a Operand<'a>>,
        dims: Option<DimSet>,
        dtype: DType,
        cost: Cost,
    ) -> Self {
        let operands: SmallVec<[&Operand<'_>; MAX_OPERANDS]> = operands.into_iter().collect();
        let first = &operands[0].layout;
        assert!(!first.is_empty(), "empty tensors reach no kernel");
        let axes =
            Axes::new(&first.shape, dims.unwrap_or_default(), operands.iter().map(|x| &x.layout));
        let work = Work {
            size: dtype.size(),
            reduces: dims.is_some(),
            converts: operands[0].dtype != dtype,
            streams: cost == Cost::Stream,
        };
        let tiling = Tiling::new(&axes, work);
        let (elements, groups) = (first.len(), tiling.groups.cells);
        let shares_tiles = groups < FEW_GROUPS
            && tiling.tiles.cells > groups
            && elements / groups >= cost.worth_sharing();
        let shares_groups = !shares_tiles && elements >= cost.worth_sharing();
        let operands = std::array::from_fn(|slot| *operands.get(slot).unwrap_or(&operands[0]));
        Self { operands, axes, tiling, dtype, level: level::current(), shares_groups, shares_tiles }
    }

    /// The same, in `f64` if any operand is, and else in `f32`.
    pub fn of_floats(
        operands: impl IntoIterator<Item = &'a Operand<'a>, IntoIter: Clone>,
        dims: Option<DimSet>,
        cost: Cost,
    ) -> Self {
        let operands = operands.into_iter();
        let double = operands.clone().any(|operand| operand.dtype == DType::F64);
        Self::new(operands, dims, if double { DType::F64 } else { DType::F32 }, cost)
    }

    pub fn run_floats(&self, kernel: impl FloatKernel) {
        fn run<S: Simd, V: Floats<S>>(simd: S, nest: &Nest<'_>, kernel: &impl FloatKernel) {
            nest.each_group(&|region| kernel.run(&mut Group::<S, V>::new(simd, nest, region)));
        }
        fn choose<S: Simd>(simd: S, nest: &Nest<'_>, kernel: &impl FloatKernel) {
            match nest.dtype {
                DType::F64 => run::<S, S::f64s>(simd, nest, kernel),
                // A polynomial is one long chain of operations. Two registers at a time hide its latency.
                _ if const { S::f32s::LEN > 4 } => run::<S, f32x16<S>>(simd, nest, kernel),
                _ => run::<S, f32x8<S>>(simd, nest, kernel),
            }
        }
        dispatch!(self.level, simd => choose(simd, self, &kernel));
    }

    pub fn run_keys(&self, kernel: impl KeyKernel) {
        fn run<S: Simd, V: Keys<S>>(simd: S, nest: &Nest<'_>, kernel: &impl KeyKernel) {
            nest.each_group(&|region| kernel.run(&mut Group::<S, V>::new(simd, nest, region)));
        }
        fn choose<S: Simd>(simd: S, nest: &Nest<'_>, kernel: &impl KeyKernel) {
            match nest.dtype.size() {
                1 => run::<S, S::i8s>(simd, nest, kernel),
                2 => run::<S, S::i16s>(simd, nest, kernel),
                4 => run::<S, S::i32s>(simd, nest, kernel),
                _ => run::<S, S::i64s>(simd, nest, kernel),
            }
        }
        dispatch!(self.level, simd => choose(simd, self, &kernel));
    }

    /// Visits each group. In an element-wise walk that is each tile.
    pub fn each_group(&self, visit: &(dyn Fn(Region) + Sync)) {
        let groups = &self.tiling.groups;
        threads::for_each(groups.cells, self.shares_groups, &|index| {
            visit(groups.cell(index, Region::ORIGIN))
        });
    }

    /// Where `region` lies in an operand.
    pub fn block(&self, slot: usize, region: &Region) -> Block {
        let start = self.operands[slot].address(region.at[slot]).cast_mut();
        Block { start, row: region.rows.strides[slot], col: region.cols.strides[slot] }
    }

    /// The same, in an output.
    pub fn block_mut(&self, slot: usize, region: &Region) -> Block {
        Block {
            start: self.operands[slot].address_mut(region.at[slot]),
            ..self.block(slot, region)
        }
    }
}
