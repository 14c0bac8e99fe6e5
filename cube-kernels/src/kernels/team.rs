//! How states pass between the units of a team, and between the parts of a lane.
//!
//! Every order of merging is fixed by the plan, so the same input gives the same bits.

use cubecl::prelude::*;

use super::{
    buffer::{Buffer, read_element, write_element},
    geometry::{Geometry, Unit},
    number::Num,
    state::{State, merged},
};
use crate::plan::{Lead, Program, STATE_VALUES, Weighting};

/// A unit's states: one for each lane of its chunks. Constant indices keep them in registers.
#[derive(CubeType)]
pub struct States {
    values: Array<Num>,
    indices: Array<usize>,
}

#[cube]
pub fn new_states(#[comptime] lanes: usize) -> States {
    States { values: Array::<Num>::new(lanes * STATE_VALUES), indices: Array::<usize>::new(lanes) }
}

#[cube]
pub fn get_state(states: &States, #[comptime] lane: usize) -> State {
    let at = comptime!(lane * STATE_VALUES);
    State {
        lead: states.values[at],
        index: states.indices[lane],
        sum: states.values[at + 1],
        extra: states.values[at + 2],
    }
}

#[cube]
pub fn set_state(states: &mut States, #[comptime] lane: usize, state: State) {
    let at = comptime!(lane * STATE_VALUES);
    states.values[at] = state.lead;
    states.indices[lane] = state.index;
    states.values[at + 1] = state.sum;
    states.values[at + 2] = state.extra;
}

/// Merges a partner's state, with that of the lower unit first. A fused multiply-add rounds only
/// one of two products, so partners that each put their own state first would get different sums.
#[cube]
fn merge_partner(
    states: &mut States,
    #[comptime] lane: usize,
    partner: State,
    mask: u32,
    p: Num,
    #[comptime] program: Program,
) {
    let own = get_state(&*states, lane);
    let is_lower = (UNIT_POS & mask) == 0u32;
    let both = merged(pick(is_lower, own, partner), pick(is_lower, partner, own), p, program.op);
    set_state(states, lane, both);
}

#[cube]
fn pick(first: bool, a: State, b: State) -> State {
    State {
        lead: select(first, a.lead, b.lead),
        index: select(first, a.index, b.index),
        sum: select(first, a.sum, b.sum),
        extra: select(first, a.extra, b.extra),
    }
}

/// The partner's value of a field, if the operator uses the field.
#[cube]
fn shuffled<T: Scalar>(value: T, mask: u32, #[comptime] used: bool) -> T {
    if used { plane_shuffle_xor(value, mask) } else { value }
}

/// Gives every unit the states of its whole team, by a butterfly: through shuffles while partners
/// share a plane, and through shared memory after that. Every unit of the cube must call it.
#[cube]
pub fn share_states(
    states: &mut States,
    geometry: &Geometry,
    p: Num,
    #[comptime] program: Program,
) {
    let lanes = comptime!(program.lanes);
    let end = geometry.spacing * geometry.team;
    let mut mask = geometry.spacing;

    if program.planes {
        let plane_end = min(end, geometry.plane);
        while mask < plane_end {
            #[unroll]
            for lane in 0..lanes {
                let own = get_state(&*states, lane);
                let other = State {
                    lead: shuffled::<Num>(own.lead, mask, program.op.state().0 != Lead::None),
                    index: shuffled::<usize>(own.index, mask, program.op.is_indexed()),
                    sum: shuffled::<Num>(own.sum, mask, program.op.state().1 != Weighting::None),
                    extra: shuffled::<Num>(own.extra, mask, program.op.has_extra()),
                };
                merge_partner(states, lane, other, mask, p, program);
            }
            mask *= 2u32;
        }
    }

    let mut values = Shared::<[Num]>::new_slice(program.units * STATE_VALUES);
    let mut indices = Shared::<[usize]>::new_slice(program.units);
    let position = UNIT_POS as usize;
    while mask < end {
        let partner = (UNIT_POS ^ mask) as usize;
        #[unroll]
        for lane in 0..lanes {
            let own = get_state(&*states, lane);
            values[position * STATE_VALUES] = own.lead;
            indices[position] = own.index;
            values[position * STATE_VALUES + 1usize] = own.sum;
            values[position * STATE_VALUES + 2usize] = own.extra;
            sync_cube();
            let other = State {
                lead: values[partner * STATE_VALUES],
                index: indices[partner],
                sum: values[partner * STATE_VALUES + 1usize],
                extra: values[partner * STATE_VALUES + 2usize],
            };
            merge_partner(states, lane, other, mask, p, program);
            sync_cube();
        }
        mask *= 2u32;
    }
}

/// Stores the states of the unit's part.
#[cube]
pub fn store_states(
    states: &States,
    outputs: &mut Sequence<Buffer>,
    geometry: &Geometry,
    unit: &Unit,
    #[comptime] program: Program,
) {
    let lanes = comptime!(program.lanes);
    #[unroll]
    for lane in 0..lanes {
        let own = get_state(states, lane);
        let place = (unit.lane * lanes + lane) * geometry.parts + unit.part;
        let at = place * STATE_VALUES;
        write_element::<Num>(outputs, program.states, at, own.lead);
        write_element::<Num>(outputs, program.states, at + 1usize, own.sum);
        write_element::<Num>(outputs, program.states, at + 2usize, own.extra);
        if program.op.is_indexed() {
            write_element::<usize>(outputs, program.states + 1, place, own.index);
        }
    }
}

/// Merges the unit's share of the states that the parts of its lanes stored.
#[cube]
pub fn merge_stored(
    states: &mut States,
    inputs: &Sequence<Buffer>,
    geometry: &Geometry,
    unit: &Unit,
    p: Num,
    #[comptime] program: Program,
) {
    let lanes = comptime!(program.lanes);
    let mut part = unit.member;
    while part < geometry.stored {
        #[unroll]
        for lane in 0..lanes {
            let place = (unit.lane * lanes + lane) * geometry.stored + part;
            let at = place * STATE_VALUES;
            let index = if program.op.is_indexed() {
                read_element::<usize>(inputs, program.states + 1, place)
            } else {
                place
            };
            let other = State {
                lead: read_element::<Num>(inputs, program.states, at),
                index,
                sum: read_element::<Num>(inputs, program.states, at + 1usize),
                extra: read_element::<Num>(inputs, program.states, at + 2usize),
            };
            let both = merged(get_state(&*states, lane), other, p, program.op);
            set_state(states, lane, both);
        }
        part += geometry.team as usize;
    }
    // Units left that loop at different times, and must be together again to shuffle.
    sync_cube();
}
