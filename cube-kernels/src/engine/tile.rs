//! A unit's tile: where its chunks lie, and how they are read and written.

use cubecl::prelude::*;

use super::{
    buffer::{Buffer, read_chunk, write_chunk},
    geometry::{Unit, address_of},
};
use crate::{
    formula::Element,
    number::{Num, num},
    plan::Slot,
};

/// Where a chunk lies in the unit's lane.
#[derive(CubeType)]
pub struct Place {
    pub step: usize,
    /// Whether the chunk is the unit's own. One that would lie past the end of the lane repeats
    /// another instead, so that no load waits behind a branch.
    pub counts: bool,
    /// Whether this is one element of a ragged lane. Its `step` is then its index in the lane.
    #[cube(comptime)]
    pub single: bool,
}

#[derive(CubeType)]
pub struct Chunk {
    pub elements: Sequence<Element>,
    pub place: Place,
}

/// The first step of the unit's tile in `round`.
#[cube]
pub fn first_step(unit: &Unit, round: usize) -> usize {
    (round * unit.geometry.parts + unit.part) * unit.program.depth * unit.team + unit.member
}

/// The place of a chunk of the tile that starts at `first`, which lies within the lane. The chunks
/// follow a team apart, so that neighbouring units read neighbouring chunks.
#[cube]
pub fn place_in_tile(unit: &Unit, first: usize, #[comptime] chunk: usize) -> Place {
    let wanted = first + unit.team * chunk;
    let counts = if chunk == 0 { true.runtime() } else { wanted < unit.steps };
    Place { step: select(counts, wanted, first), counts, single: false }
}

#[cube]
fn address_at(unit: &Unit, place: &Place, #[comptime] slot: usize) -> usize {
    if comptime!(place.single) {
        unit.origins[slot] + place.step * unit.geometry.pitches[slot]
    } else {
        address_of(unit, place.step, slot)
    }
}

/// One input's values at `place`.
#[cube]
pub fn read_slot(
    inputs: &Sequence<Buffer>,
    unit: &Unit,
    place: &Place,
    #[comptime] slot: usize,
) -> Sequence<Num> {
    let width = comptime!(if place.single { 1 } else { unit.program.width });
    let source = comptime!(unit.program.slots[slot]);
    if let Slot::Buffer(bound) = source {
        let address = address_at(unit, place, slot);
        read_chunk::<Num>(inputs, bound, address, unit.geometry.pitches[slot], width)
    } else {
        let mut values = Sequence::<Num>::new();
        #[unroll]
        for _ in 0..width {
            values.push(num(source.constant()));
        }
        values
    }
}

/// The chunk at `place`, from the values of each input.
#[cube]
pub fn chunk_of(slots: &Sequence<Sequence<Num>>, unit: &Unit, place: Place) -> Chunk {
    let width = comptime!(if place.single { 1 } else { unit.program.width });
    let positions = comptime!(unit.program.positions);
    let position_pitch = comptime!(unit.program.position_pitch);
    let mut elements = Sequence::<Element>::new();
    #[unroll]
    for k in 0..width {
        let mut values = Sequence::<Num>::new();
        #[unroll]
        for slot in 0..slots.len() {
            values.push(*slots.index(slot).index(k));
        }
        let position = if let Some(slot) = positions {
            let pitch = if let Some(known) = position_pitch {
                known.runtime()
            } else {
                unit.geometry.pitches[slot]
            };
            address_at(unit, &place, slot) + pitch * k
        } else {
            0usize.runtime()
        };
        elements.push(Element { inputs: values, position, parameters: unit.parameters.clone() });
    }
    Chunk { elements, place }
}

#[cube]
pub fn read_at(inputs: &Sequence<Buffer>, unit: &Unit, place: Place) -> Chunk {
    let input_count = comptime!(unit.program.inputs);
    let mut slots = Sequence::<Sequence<Num>>::new();
    #[unroll]
    for slot in 0..input_count {
        slots.push(read_slot(inputs, unit, &place, slot));
    }
    chunk_of(&slots, unit, place)
}

/// One input's values in `chunk`.
#[cube]
pub fn values_in(chunk: &Chunk, #[comptime] slot: usize) -> Sequence<Num> {
    let mut values = Sequence::<Num>::new();
    #[unroll]
    for k in 0..chunk.elements.len() {
        values.push(chunk.elements.index(k).inputs[slot]);
    }
    values
}

/// `chunk`, which lies at `place`, with the inputs that are not held read again. Until now they
/// needed no registers.
#[cube]
pub fn read_again(inputs: &Sequence<Buffer>, unit: &Unit, chunk: &Chunk, place: Place) -> Chunk {
    let input_count = comptime!(unit.program.inputs);
    let mut slots = Sequence::<Sequence<Num>>::new();
    #[unroll]
    for slot in 0..input_count {
        if comptime!(unit.program.held[slot]) {
            slots.push(values_in(chunk, slot));
        } else {
            slots.push(read_slot(inputs, unit, &place, slot));
        }
    }
    chunk_of(&slots, unit, place)
}

/// The tile that starts at `first`, which lies within the lane.
#[cube]
pub fn read_tile(inputs: &Sequence<Buffer>, unit: &Unit, first: usize) -> Sequence<Chunk> {
    let depth = comptime!(unit.program.depth);
    let mut tile = Sequence::<Chunk>::new();
    #[unroll]
    for chunk in 0..depth {
        tile.push(read_at(inputs, unit, place_in_tile(unit, first, chunk)));
    }
    tile
}

/// The unit's share of the elements before and after the vectors of a ragged lane, which is one
/// element. Other lanes have none.
#[cube]
pub fn read_edge(inputs: &Sequence<Buffer>, unit: &Unit) -> Sequence<Chunk> {
    let mut edge = Sequence::<Chunk>::new();
    if comptime!(unit.program.ragged.is_some()) {
        let after_vectors = unit.member + unit.steps * unit.program.width;
        let index = select(unit.member < unit.head, unit.member, after_vectors);
        let within = index < unit.geometry.extent;
        let counts = within && unit.part == 0usize;
        edge.push(read_at(
            inputs,
            unit,
            Place { step: select(within, index, 0usize), counts, single: true },
        ));
    }
    edge
}

/// Sets the chunk at `place` of each slot in `from..to`. `results` has, for each element of the chunk,
/// a value for each of those slots.
#[cube]
pub fn write_slots<T: Scalar>(
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    place: &Place,
    results: &Sequence<Sequence<T>>,
    #[comptime] slots: (usize, usize),
) {
    let from = comptime!(slots.0);
    let to = comptime!(slots.1);
    #[unroll]
    for slot in from..to {
        let mut values = Sequence::<T>::new();
        #[unroll]
        for k in 0..results.len() {
            values.push(*results.index(k).index(slot - from));
        }
        let address = address_at(unit, place, slot);
        let bound = comptime!(unit.program.bound(slot));
        write_chunk::<T>(outputs, bound, address, unit.geometry.pitches[slot], &values);
    }
}
