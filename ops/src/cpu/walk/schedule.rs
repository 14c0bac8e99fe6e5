//! The way through a nest: its tiling, and how threads share it.

use fearless_simd::Level;

use super::{
    In, Out, Region,
    slot::{Role, Slot},
    tiling::{Demands, Tiling},
};
use crate::{
    DType,
    cpu::{
        simd::{block::Block, level, stream},
        threads,
    },
    shape::{Axes, MAX_OPERANDS},
};

/// With fewer groups than this, the threads share the tiles of one group at a time.
const FEW_GROUPS: usize = 16;

/// The bytes of a tensor that the threads may well have in their own caches.
const IN_CACHE: usize = 1 << 20;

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

/// A nest that has been checked and cut. It lives only while the nest runs.
pub struct Walk<'a> {
    pub(super) slots: &'a [Slot; MAX_OPERANDS],
    /// A bit for each slot that is written.
    pub(super) outputs: u32,
    pub(super) axes: &'a Axes,
    pub(super) tiling: Tiling,
    /// What tiles hold, whatever the tensors do.
    pub(super) dtype: DType,
    pub level: Level,
    /// Whether its tensors are too large to be in cache, so that loops should ask for memory early.
    pub(super) fetches: bool,
    /// Whether threads share the groups.
    shares_groups: bool,
    /// Whether they share each group's tiles instead.
    pub(super) shares_tiles: bool,
}

// SAFETY: the elements are plain data, and the nest has checked that an element of an output is
// reached from one tile or group alone.
unsafe impl Sync for Walk<'_> {}

impl<'a> Walk<'a> {
    pub(super) fn new(
        slots: &'a [Slot; MAX_OPERANDS],
        axes: &'a Axes,
        has_lanes: bool,
        dtype: DType,
        cost: Cost,
    ) -> Self {
        let demands = Demands {
            size: dtype.size(),
            reduces: has_lanes,
            converts: slots[0].dtype != dtype,
            one_pass: cost == Cost::Stream,
        };
        let tiling = Tiling::new(axes, demands);
        let (elements, groups) = (axes.lanes() * axes.steps(), tiling.groups.cells);
        let shares_tiles = groups < FEW_GROUPS
            && tiling.tiles.cells > groups
            && elements / groups >= cost.worth_sharing();
        let shares_groups = !shares_tiles && elements >= cost.worth_sharing();
        let outputs = slots.iter().rfold(0, |bits, slot| bits << 1 | u32::from(slot.is_written()));
        Self {
            slots,
            outputs,
            axes,
            fetches: elements * slots[0].dtype.size() > IN_CACHE,
            tiling,
            dtype,
            level: level::current(),
            shares_groups,
            shares_tiles,
        }
    }

    /// Visits each group. In an element-wise walk that is each tile.
    pub(super) fn each_group(&self, visit: &(dyn Fn(&Region) + Sync)) {
        let groups = &self.tiling.groups;
        threads::for_each(groups.cells, self.shares_groups, &|index| {
            let mut region = Region::ORIGIN;
            groups.narrow(self.axes, index, &mut region);
            visit(&region);
        });
    }

    /// Whether an output is too large to stay in cache, and is not read on the way.
    pub fn streams(&self, Out(slot): Out) -> bool {
        let y = &self.slots[slot];
        self.fetches
            && self.axes.lanes() * self.axes.steps() * y.dtype.size() >= stream::SMALLEST
            && self.slots.iter().all(|x| x.role != Role::Input || x.base != y.base)
    }

    /// Where `region` lies in an input.
    pub fn block(&self, x: In, region: &Region) -> Block {
        self.block_in(Role::Input, x.0, region)
    }

    /// Where `region` lies in an output.
    pub fn block_mut(&self, y: Out, region: &Region) -> Block {
        self.block_in(Role::Output, y.0, region)
    }

    /// Where `region` lies in a slot, which must have `role`.
    pub(super) fn block_in(&self, role: Role, slot: usize, region: &Region) -> Block {
        assert!(self.slots[slot].role == role, "slot {slot} must be of this nest, and be {role:?}");
        let start = self.slots[slot].address(region.at[slot]);
        Block { start, row: region.rows.strides[slot], col: region.cols.strides[slot] }
    }
}
