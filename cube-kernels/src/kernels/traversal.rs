//! How units walk their elements, whatever the operator: see [`Stage`].

use cubecl::prelude::*;

use super::{
    buffer::{Buffer, read_chunk, read_element, write_chunk, write_element},
    geometry::{Geometry, Unit, address_of, this_unit},
    number::{Num, num},
    operators::{Element, element_results, lane_results, settled},
    state::{absorbed, seeded},
    team::{States, get_state, merge_stored, new_states, set_state, share_states, store_states},
};
use crate::plan::{GRAD, OTHER, Op, Program, Stage, X, Y, Z};

/// The first step of the unit's tile in `round`. Its other chunks follow a team apart, so that
/// neighbouring units read neighbouring chunks.
#[cube]
fn first_step(
    geometry: &Geometry,
    unit: &Unit,
    round: usize,
    #[comptime] program: Program,
) -> usize {
    (round * geometry.parts + unit.part) * program.depth * (geometry.team as usize) + unit.member
}

/// The chunk of `slot` at `step`.
#[cube]
fn read_slot(
    inputs: &Sequence<Buffer>,
    geometry: &Geometry,
    unit: &Unit,
    step: usize,
    #[comptime] slot: usize,
    #[comptime] program: Program,
) -> Sequence<Num> {
    let width = comptime!(program.width);
    if let Some(operand) = program.operands[slot] {
        let address = address_of(geometry, unit, step, slot);
        read_chunk::<Num>(inputs, operand, address, geometry.pitches[slot], width)
    } else {
        let mut ones = Sequence::<Num>::new();
        #[unroll]
        for _ in 0..width {
            ones.push(num(1.0));
        }
        ones
    }
}

/// Sets the chunk of `slot` at `step`, if the slot has an operand.
#[cube]
fn write_slot<T: Scalar>(
    outputs: &mut Sequence<Buffer>,
    geometry: &Geometry,
    unit: &Unit,
    step: usize,
    #[comptime] slot: usize,
    values: &Sequence<T>,
    #[comptime] program: Program,
) {
    if let Some(operand) = program.operands[slot] {
        let address = address_of(geometry, unit, step, slot);
        write_chunk::<T>(outputs, operand, address, geometry.pitches[slot], values);
    }
}

/// The elements of `depth` chunks. A step past the end reads the last one again, so that no load
/// waits behind a branch.
#[cube]
fn read_tile(
    inputs: &Sequence<Buffer>,
    geometry: &Geometry,
    unit: &Unit,
    first: usize,
    #[comptime] depth: usize,
    #[comptime] program: Program,
) -> Sequence<Element> {
    let width = comptime!(program.width);
    let mut tile = Sequence::<Element>::new();
    #[unroll]
    for chunk in 0..depth {
        let wanted = first + (geometry.team as usize) * chunk;
        let step = min(wanted, geometry.reduced.count - 1usize);
        let valid = wanted == step;
        let x = read_slot(inputs, geometry, unit, step, X, program);
        let other = read_slot(inputs, geometry, unit, step, OTHER, program);
        let grad = read_slot(inputs, geometry, unit, step, GRAD, program);
        let start = address_of(geometry, unit, step, OTHER);
        #[unroll]
        for k in 0..width {
            let index = start + geometry.pitches[OTHER] * k;
            tile.push(Element { x: x[k], other: other[k], grad: grad[k], index, valid });
        }
    }
    tile
}

#[cube]
fn absorb_tile(
    states: &mut States,
    tile: &Sequence<Element>,
    p: Num,
    #[comptime] program: Program,
) {
    let lanes = comptime!(program.lanes);
    #[unroll]
    for lane in 0..lanes {
        let state = absorbed(get_state(&*states, lane), tile, lane, lanes, p, program.op);
        set_state(states, lane, state);
    }
}

/// Writes the results of the elements of `tile`.
#[cube]
fn write_tile(
    outputs: &mut Sequence<Buffer>,
    geometry: &Geometry,
    unit: &Unit,
    first: usize,
    tile: &Sequence<Element>,
    states: &States,
    #[comptime] program: Program,
) {
    let depth = comptime!(program.depth);
    let width = comptime!(program.width);
    let p = geometry.parameter.get::<Num>();
    #[unroll]
    for chunk in 0..depth {
        let step = first + (geometry.team as usize) * chunk;
        if unit.active && step < geometry.reduced.count {
            let mut ys = Sequence::<Num>::new();
            let mut zs = Sequence::<Num>::new();
            #[unroll]
            for k in 0..width {
                let state = get_state(states, k % program.lanes);
                let results = element_results(tile.index(chunk * width + k), state, p, program.op);
                ys.push(results.y);
                zs.push(results.z);
            }
            write_slot::<Num>(outputs, geometry, unit, step, Y, &ys, program);
            if program.op != Op::RmsNormBackward {
                write_slot::<Num>(outputs, geometry, unit, step, Z, &zs, program);
            }
        }
    }
}

/// Writes the results of the unit's lanes.
#[cube]
fn write_lanes(
    outputs: &mut Sequence<Buffer>,
    geometry: &Geometry,
    unit: &Unit,
    states: &States,
    #[comptime] program: Program,
) {
    let lanes = comptime!(program.lanes);
    let p = geometry.parameter.get::<Num>();
    let mut ys = Sequence::<Num>::new();
    let mut zs = Sequence::<Num>::new();
    let mut indices = Sequence::<usize>::new();
    #[unroll]
    for lane in 0..lanes {
        let state = get_state(states, lane);
        let results = lane_results(state, p, program.op);
        ys.push(results.y);
        zs.push(results.z);
        indices.push(state.index);
    }
    if program.op.reduces() {
        write_slot::<Num>(outputs, geometry, unit, 0usize, Y, &ys, program);
    }
    if program.op.is_indexed() {
        write_slot::<usize>(outputs, geometry, unit, 0usize, Z, &indices, program);
    } else {
        write_slot::<Num>(outputs, geometry, unit, 0usize, Z, &zs, program);
    }
}

/// Turns the team's states into what the results are made from, and writes those of whole lanes.
#[cube]
fn conclude(
    states: &mut States,
    outputs: &mut Sequence<Buffer>,
    geometry: &Geometry,
    unit: &Unit,
    #[comptime] program: Program,
) {
    let lanes = comptime!(program.lanes);
    let p = geometry.parameter.get::<Num>();
    let extent = Num::cast_from(geometry.extent);
    #[unroll]
    for lane in 0..lanes {
        let state = settled(get_state(&*states, lane), extent, p, program.op);
        set_state(states, lane, state);
    }
    let has_lane_results = comptime!(program.op.reduces() || program.op == Op::RmsNormBackward);
    if has_lane_results {
        let leads = unit.active && unit.member == 0usize && unit.part == 0usize;
        if leads {
            write_lanes(outputs, geometry, unit, &*states, program);
        }
    }
}

/// The stages that fold: resident, streamed, partial and finish.
#[cube]
pub fn fold_lanes(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    geometry: &Geometry,
    #[comptime] program: Program,
) {
    let lanes = comptime!(program.lanes);
    let unit = this_unit(geometry, program);
    let p = geometry.parameter.get::<Num>();
    let mut states = new_states(lanes);
    let seeds = read_tile(inputs, geometry, &unit, 0usize, 1usize, program);
    #[unroll]
    for lane in 0..lanes {
        set_state(&mut states, lane, seeded(seeds.index(lane), p, program.op));
    }

    if program.stage == Stage::Resident {
        let tile = read_tile(inputs, geometry, &unit, unit.member, program.depth, program);
        absorb_tile(&mut states, &tile, p, program);
        share_states(&mut states, geometry, p, program);
        conclude(&mut states, outputs, geometry, &unit, program);
        write_tile(outputs, geometry, &unit, unit.member, &tile, &states, program);
    } else {
        if program.stage == Stage::Finish {
            merge_stored(&mut states, inputs, geometry, &unit, p, program);
        } else {
            for round in 0..geometry.rounds {
                let first = first_step(geometry, &unit, round, program);
                let tile = read_tile(inputs, geometry, &unit, first, program.depth, program);
                absorb_tile(&mut states, &tile, p, program);
            }
        }
        share_states(&mut states, geometry, p, program);

        if program.stage == Stage::Partial {
            let leads = unit.active && unit.member == 0usize;
            if leads {
                store_states(&states, outputs, geometry, &unit, program);
            }
        } else {
            conclude(&mut states, outputs, geometry, &unit, program);
            if !program.op.reduces() {
                for round in 0..geometry.rounds {
                    let first = first_step(geometry, &unit, round, program);
                    let tile = read_tile(inputs, geometry, &unit, first, program.depth, program);
                    write_tile(outputs, geometry, &unit, first, &tile, &states, program);
                }
            }
        }
    }
}

#[cube]
pub fn map_elements(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    geometry: &Geometry,
    #[comptime] program: Program,
) {
    let unit = this_unit(geometry, program);
    let first = first_step(geometry, &unit, 0usize, program);
    let tile = read_tile(inputs, geometry, &unit, first, program.depth, program);
    // A map has no state, and its operator reads none.
    let states = new_states(1usize);
    write_tile(outputs, geometry, &unit, first, &tile, &states, program);
}

#[cube]
pub fn scatter_lanes(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    geometry: &Geometry,
    #[comptime] program: Program,
) {
    let unit = this_unit(geometry, program);
    let step = read_element::<usize>(inputs, program.binding(OTHER), unit.origins[OTHER]);
    let grad = read_element::<Num>(inputs, program.binding(GRAD), unit.origins[GRAD]);
    // The indices are data, and can be anything.
    if unit.active && step < geometry.reduced.count {
        let address = address_of(geometry, &unit, step, Y);
        write_element::<Num>(outputs, program.binding(Y), address, grad);
    }
}
