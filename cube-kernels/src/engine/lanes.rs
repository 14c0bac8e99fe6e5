//! What a unit knows of its lanes before it folds them.

use cubecl::prelude::*;

use super::{
    buffer::Buffer,
    geometry::Unit,
    tile::{Chunk, Place, read_at, read_edge},
};
use crate::{
    formula::Lane,
    number::{Num, num},
};

/// What every kernel that folds reads before its tiles.
#[derive(CubeType)]
pub struct Opening {
    /// The lanes' first elements.
    pub start: Chunk,
    pub lanes: Sequence<Lane>,
    /// See [`read_edge`].
    pub edge: Sequence<Chunk>,
}

#[cube]
pub fn read_opening(inputs: &Sequence<Buffer>, unit: &Unit) -> Opening {
    let start = read_at(inputs, unit, start_of(unit));
    let lanes = lanes_of(inputs, unit, &start);
    Opening { start, lanes, edge: read_edge(inputs, unit) }
}

/// The place of the lanes' first elements, and of their results.
#[cube]
pub fn start_of(unit: &Unit) -> Place {
    Place { step: 0usize, counts: true, single: comptime!(unit.program.ragged.is_some()) }
}

/// The inputs of the element of `lane` whose index is nearest to `wanted`.
#[cube]
fn pick(
    inputs: &Sequence<Buffer>,
    unit: &Unit,
    wanted: Num,
    #[comptime] lane: usize,
) -> Sequence<Num> {
    let bounded = min(max(wanted, num(0.0)), Num::cast_from(unit.geometry.extent));
    let index = min(usize::cast_from(bounded), unit.geometry.extent - 1usize);
    let single = comptime!(unit.program.ragged.is_some());
    let per_step = comptime!(if single { 1 } else { unit.program.width / unit.program.lanes });
    let chunk = read_at(inputs, unit, Place { step: index / per_step, counts: true, single });
    let input_count = comptime!(unit.program.inputs);
    let mut picked = Sequence::<Num>::new();
    #[unroll]
    for slot in 0..input_count {
        let mut value = chunk.elements.index(lane).inputs[slot];
        #[unroll]
        for k in 1..per_step {
            value = select(index % per_step == k, chunk.elements.index(k).inputs[slot], value);
        }
        picked.push(value);
    }
    picked
}

/// The unit's lanes, from their first elements. A compiler drops the loads that no formula uses.
#[cube]
pub fn lanes_of(inputs: &Sequence<Buffer>, unit: &Unit, start: &Chunk) -> Sequence<Lane> {
    let lane_count = comptime!(unit.program.lanes);
    let picks = comptime!(unit.program.picks);
    let mut lanes = Sequence::<Lane>::new();
    #[unroll]
    for lane in 0..lane_count {
        let first = start.elements.index(lane);
        let picked = if let Some(slot) = picks {
            pick(inputs, unit, first.inputs[slot], lane)
        } else {
            first.inputs.clone()
        };
        lanes.push(Lane {
            first: first.clone(),
            picked,
            len: Num::cast_from(unit.geometry.extent),
        });
    }
    lanes
}

/// Whether the unit is the one that writes the results of its lanes.
#[cube]
pub fn writes_lanes(unit: &Unit) -> bool {
    unit.active && unit.member == 0usize && unit.part == 0usize
}
