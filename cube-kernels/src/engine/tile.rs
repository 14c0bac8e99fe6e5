//! A unit's tile: where its chunks lie, and how they are read and written.

use cubecl::prelude::*;

use super::{
    buffer::{Buffer, read_chunk, write_chunk},
    geometry::{Unit, address_of},
};
use crate::{
    formula::{Element, Map},
    number::{Num, num},
    plan::Slot,
};

/// The elements that a unit has in flight together, chunk after chunk.
#[derive(CubeType)]
pub struct Tile {
    pub elements: Sequence<Element>,
    /// The step of each chunk. A chunk past the end of the lane repeats the last one.
    pub steps: Sequence<usize>,
}

/// The first step of the unit's tile in `round`. Its other chunks follow a team apart, so that
/// neighbouring units read neighbouring chunks.
#[cube]
pub fn first_step(unit: &Unit, round: usize) -> usize {
    (round * unit.geometry.parts + unit.part) * unit.program.depth * (unit.geometry.team as usize)
        + unit.member
}

/// The chunk of an input at `step`.
#[cube]
fn read_slot(
    inputs: &Sequence<Buffer>,
    unit: &Unit,
    step: usize,
    #[comptime] slot: usize,
) -> Sequence<Num> {
    let width = comptime!(unit.program.width);
    let source = comptime!(unit.program.slots[slot]);
    if let Slot::Buffer(bound) = source {
        let address = address_of(unit, step, slot);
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

/// Reads `depth` chunks. A step past the end reads the last one again, so that no load waits behind
/// a branch.
#[cube]
pub fn read_tile(
    inputs: &Sequence<Buffer>,
    unit: &Unit,
    first: usize,
    #[comptime] depth: usize,
) -> Tile {
    let width = comptime!(unit.program.width);
    let positions = comptime!(unit.program.positions);
    let input_count = comptime!(unit.program.inputs);
    let mut elements = Sequence::<Element>::new();
    let mut steps = Sequence::<usize>::new();
    #[unroll]
    for chunk in 0..depth {
        let wanted = first + (unit.geometry.team as usize) * chunk;
        let step = min(wanted, unit.geometry.reduced.count - 1usize);
        steps.push(wanted);
        let mut chunks = Sequence::<Sequence<Num>>::new();
        #[unroll]
        for slot in 0..input_count {
            chunks.push(read_slot(inputs, unit, step, slot));
        }
        #[unroll]
        for k in 0..width {
            let mut values = Sequence::<Num>::new();
            #[unroll]
            for slot in 0..input_count {
                values.push(*chunks.index(slot).index(k));
            }
            let position = if let Some(slot) = positions {
                address_of(unit, step, slot) + unit.geometry.pitches[slot] * k
            } else {
                0usize.runtime()
            };
            elements.push(Element {
                inputs: values,
                position,
                parameters: unit.parameters.clone(),
            });
        }
    }
    Tile { elements, steps }
}

/// Sets the chunk at `step` of each slot in `from..to`. `results` has, for each element of the chunk,
/// a value for each of those slots.
#[cube]
pub fn write_slots<T: Scalar>(
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    step: usize,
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
        let address = address_of(unit, step, slot);
        let bound = comptime!(unit.program.bound(slot));
        write_chunk::<T>(outputs, bound, address, unit.geometry.pitches[slot], &values);
    }
}

#[cube]
pub fn map_elements<F: Map>(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] formula: F,
) {
    let depth = comptime!(unit.program.depth);
    let width = comptime!(unit.program.width);
    let first = first_step(unit, 0usize);
    let tile = read_tile(inputs, unit, first, depth);
    #[unroll]
    for chunk in 0..depth {
        let step = tile.steps[chunk];
        if unit.active && step < unit.geometry.reduced.count {
            let mut results = Sequence::<Sequence<Num>>::new();
            #[unroll]
            for k in 0..width {
                results.push(F::element(tile.elements.index(chunk * width + k), formula));
            }
            let slots = comptime!(unit.program.output_slots());
            write_slots::<Num>(outputs, unit, step, &results, slots);
        }
    }
}
