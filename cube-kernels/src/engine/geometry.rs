//! A launch's run-time arguments, and where they put each unit.
//!
//! A negative stride is its two's complement: addresses wrap around to the right value.

use burn_aten_ops::shape::Axis;
use cubecl::prelude::*;

use crate::{
    number::{Num, elem_type},
    plan::{Launch, Program, Traversal},
};

/// Nested loops, innermost first.
#[derive(CubeLaunch, CubeType, Clone)]
#[expand(derive(Clone))]
pub struct Nest {
    pub lens: Sequence<usize>,
    /// Each loop's stride for each slot.
    pub strides: Sequence<usize>,
    /// The product of `lens`.
    pub count: usize,
}

/// The fields of the same names in a [`Launch`].
#[derive(CubeLaunch, CubeType, Clone)]
#[expand(derive(Clone))]
pub struct Geometry {
    pub kept: Nest,
    pub reduced: Nest,
    pub offsets: Sequence<usize>,
    pub pitches: Sequence<usize>,
    pub team: u32,
    pub spacing: u32,
    pub cubes: usize,
    pub parts: usize,
    pub stored: usize,
    pub rounds: usize,
    pub extent: usize,
    pub parameters: Sequence<InputScalar>,
}

/// The run-time arguments of `launch`.
pub fn arguments(launch: &Launch) -> GeometryLaunch {
    let wrapped =
        |stride: isize| if launch.wide { stride as usize } else { stride as u32 as usize };
    let slots = launch.program.slot_count();
    let nest = |loops: &[Axis]| {
        NestLaunch::new(
            loops.iter().map(|each| each.len).collect(),
            loops.iter().flat_map(|each| &each.strides[..slots]).copied().map(wrapped).collect(),
            loops.iter().map(|each| each.len).product::<usize>(),
        )
    };
    let parameter = launch.program.parameter_dtype();
    GeometryLaunch::new(
        nest(&launch.kept),
        nest(&launch.reduced),
        launch.offsets.into_iter().take(slots).collect(),
        launch.pitches.into_iter().take(slots).map(wrapped).collect(),
        launch.team as u32,
        launch.spacing as u32,
        launch.cubes(),
        launch.parts,
        launch.stored,
        launch.rounds,
        launch.extent,
        launch
            .parameters
            .iter()
            .map(|&value| InputScalar::new(value, elem_type(parameter)))
            .collect(),
    )
}

/// The stride of the operand in `slot` along one loop of `nest`.
#[cube]
pub fn stride(nest: &Nest, #[comptime] level: usize, #[comptime] slot: usize) -> usize {
    nest.strides[comptime!(level * (nest.strides.len() / nest.lens.len()) + slot)]
}

/// How far the operand in `slot` has moved at `position` of `nest`.
#[cube]
fn displacement(nest: &Nest, position: usize, #[comptime] slot: usize) -> usize {
    let outermost = comptime!(nest.lens.len() - 1);
    let mut rest = position;
    let mut moved = 0usize;
    #[unroll]
    for level in 0..outermost {
        moved += (rest % nest.lens[level]) * stride(nest, level, slot);
        rest /= nest.lens[level];
    }
    moved + rest * stride(nest, outermost, slot)
}

/// A unit's launch, and its share of the work.
#[derive(CubeType)]
pub struct Unit {
    pub geometry: Geometry,
    #[cube(comptime)]
    pub program: Program,
    /// The formula's scalar arguments.
    pub parameters: Sequence<Num>,
    /// The address of its lane in each slot.
    pub origins: Sequence<usize>,
    /// Its position in the kept nest.
    pub lane: usize,
    /// Whether that lane is its own. A unit past the last lane works on the last, so that it
    /// reaches every barrier and shuffle, but writes nothing.
    pub active: bool,
    /// Its place in its team.
    pub member: usize,
    /// The geometry's `team` and `spacing`, as constants where the program knows them.
    pub team: usize,
    pub spacing: u32,
    /// Its cube's part of the lane.
    pub part: usize,
    /// How many elements of a ragged lane come before its first chunk.
    pub head: usize,
    /// How many chunks its lane has.
    pub steps: usize,
}

#[cube]
pub fn this_unit(geometry: &Geometry, #[comptime] program: Program) -> Unit {
    let units = comptime!(program.units as u32);
    let team = if comptime!(program.whole_cube) { units.runtime() } else { geometry.team };
    let adjacent = comptime!(program.whole_planes || program.whole_cube);
    let spacing = if adjacent { 1u32.runtime() } else { geometry.spacing };
    // Both are powers of two, and a GPU divides slowly.
    let team_bits = team.trailing_zeros();
    let spacing_bits = spacing.trailing_zeros();
    let row = UNIT_POS >> spacing_bits;
    let in_cube = ((row >> team_bits) << spacing_bits) + (UNIT_POS & (spacing - 1u32));
    // A map has one lane, and a resident or streamed lane has one part. Neither needs a division.
    let whole = comptime!(matches!(program.traversal, Traversal::Resident | Traversal::Streamed));
    let group = if comptime!(program.traversal == Traversal::Map) {
        0usize.runtime()
    } else if whole {
        CUBE_POS
    } else {
        CUBE_POS / geometry.parts
    };
    let wanted = group * ((units >> team_bits) as usize) + (in_cube as usize);
    let lane = min(wanted, geometry.kept.count - 1usize);

    let mut origins = Sequence::<usize>::new();
    #[unroll]
    for slot in 0..geometry.offsets.len() {
        origins.push(geometry.offsets[slot] + displacement(&geometry.kept, lane, slot));
    }
    let mut parameters = Sequence::<Num>::new();
    #[unroll]
    for k in 0..geometry.parameters.len() {
        parameters.push(geometry.parameters.index(k).get::<Num>());
    }
    let ragged = comptime!(program.ragged);
    let width = comptime!(program.width);
    let head = if let Some(slot) = ragged {
        (width - origins[slot] % width) % width
    } else {
        0usize.runtime()
    };
    let steps = if comptime!(ragged.is_some()) {
        (geometry.extent - head) / width
    } else {
        geometry.reduced.count
    };
    Unit {
        geometry: geometry.clone(),
        program,
        parameters,
        origins,
        lane,
        active: wanted == lane,
        member: (row & (team - 1u32)) as usize,
        team: team as usize,
        spacing,
        part: if whole { 0usize.runtime() } else { CUBE_POS - group * geometry.parts },
        head,
        steps,
    }
}

/// The address in `slot` of a step of the unit's lane.
#[cube]
pub fn address_of(unit: &Unit, step: usize, #[comptime] slot: usize) -> usize {
    unit.origins[slot]
        + unit.head * unit.geometry.pitches[slot]
        + displacement(&unit.geometry.reduced, step, slot)
}
