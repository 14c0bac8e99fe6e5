//! A launch's run-time arguments, and where they put each unit.
//!
//! A negative stride is its two's complement: addresses wrap around to the right value.

use burn_aten_ops::DType;
use cubecl::prelude::*;

use super::number::elem_type;
use crate::plan::{Launch, Loop, Program, SLOTS};

/// Nested loops, innermost first.
#[derive(CubeLaunch, CubeType)]
pub struct Nest {
    pub lens: Sequence<usize>,
    /// Each loop's stride for each slot.
    pub strides: Sequence<usize>,
    /// The product of `lens`.
    pub count: usize,
}

/// The fields of the same names in a [`Launch`].
#[derive(CubeLaunch, CubeType)]
pub struct Geometry {
    pub kept: Nest,
    pub reduced: Nest,
    pub offsets: Sequence<usize>,
    pub pitches: Sequence<usize>,
    pub team: u32,
    pub spacing: u32,
    pub plane: u32,
    pub parts: usize,
    pub stored: usize,
    pub rounds: usize,
    pub extent: usize,
    pub parameter: InputScalar,
}

/// The run-time arguments of `launch`.
pub fn arguments(launch: &Launch) -> GeometryLaunch {
    let wrapped =
        |stride: isize| if launch.wide { stride as usize } else { stride as u32 as usize };
    let nest = |loops: &[Loop]| {
        NestLaunch::new(
            loops.iter().map(|each| each.len).collect(),
            loops.iter().flat_map(|each| each.strides).map(wrapped).collect(),
            loops.iter().map(|each| each.len).product::<usize>(),
        )
    };
    let parameter = if launch.program.dtype == DType::F64 { DType::F64 } else { DType::F32 };
    GeometryLaunch::new(
        nest(&launch.kept),
        nest(&launch.reduced),
        launch.offsets.into_iter().collect(),
        launch.pitches.into_iter().map(wrapped).collect(),
        launch.team as u32,
        launch.spacing as u32,
        launch.plane as u32,
        launch.parts,
        launch.stored,
        launch.rounds,
        launch.extent,
        InputScalar::new(launch.parameter, elem_type(parameter)),
    )
}

/// How far the operand in `slot` has moved at `position` of `nest`.
#[cube]
pub fn displacement(nest: &Nest, position: usize, #[comptime] slot: usize) -> usize {
    let outermost = comptime!(nest.lens.len() - 1);
    let mut rest = position;
    let mut moved = 0usize;
    #[unroll]
    for level in 0..outermost {
        moved += (rest % nest.lens[level]) * nest.strides[level * SLOTS + slot];
        rest /= nest.lens[level];
    }
    moved + rest * nest.strides[outermost * SLOTS + slot]
}

/// A unit's share of the work.
#[derive(CubeType)]
pub struct Unit {
    /// The address of its lane in each slot.
    pub origins: Sequence<usize>,
    /// Its position in the kept nest.
    pub lane: usize,
    /// Whether that lane is its own. A unit past the last lane works on the last, so that it
    /// reaches every barrier and shuffle, but writes nothing.
    pub active: bool,
    /// Its place in its team.
    pub member: usize,
    /// Its cube's part of the lane.
    pub part: usize,
}

#[cube]
pub fn this_unit(geometry: &Geometry, #[comptime] program: Program) -> Unit {
    let units = comptime!(program.units as u32);
    // Both are powers of two, and a GPU divides slowly.
    let team_bits = geometry.team.trailing_zeros();
    let spacing_bits = geometry.spacing.trailing_zeros();
    let row = UNIT_POS >> spacing_bits;
    let in_cube = ((row >> team_bits) << spacing_bits) + (UNIT_POS & (geometry.spacing - 1u32));
    let wanted = CUBE_POS / geometry.parts * ((units >> team_bits) as usize) + (in_cube as usize);
    let lane = min(wanted, geometry.kept.count - 1usize);

    let mut origins = Sequence::<usize>::new();
    #[unroll]
    for slot in 0..SLOTS {
        origins.push(geometry.offsets[slot] + displacement(&geometry.kept, lane, slot));
    }
    Unit {
        origins,
        lane,
        active: wanted == lane,
        member: (row & (geometry.team - 1u32)) as usize,
        part: CUBE_POS % geometry.parts,
    }
}

/// The address in `slot` of a step of the unit's lane.
#[cube]
pub fn address_of(geometry: &Geometry, unit: &Unit, step: usize, #[comptime] slot: usize) -> usize {
    unit.origins[slot] + displacement(&geometry.reduced, step, slot)
}
