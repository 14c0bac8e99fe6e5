//! The kernels of the formulas that fold each lane: see [`Traversal`].

use cubecl::prelude::*;

use super::{
    buffer::Buffer,
    geometry::Unit,
    states::{fold_lanes, store_states, terms},
    team::Team,
    tile::{Tile, first_step, read_tile, write_slots},
};
use crate::{
    formula::{Fold, Lane, Reduction, Rowwise},
    number::Num,
    plan::Traversal,
};

/// The unit's lanes. A compiler drops the loads of first elements that no formula uses.
#[cube]
fn lanes_of(inputs: &Sequence<Buffer>, unit: &Unit) -> Sequence<Lane> {
    let lane_count = comptime!(unit.program.lanes);
    let tile = read_tile(inputs, unit, 0usize, 1usize);
    let mut lanes = Sequence::<Lane>::new();
    #[unroll]
    for lane in 0..lane_count {
        let first = tile.elements.index(lane);
        lanes.push(Lane { first: first.clone(), len: Num::cast_from(unit.geometry.extent) });
    }
    lanes
}

/// Whether the unit is the one that writes the results of its lanes.
#[cube]
fn writes_lanes(unit: &Unit) -> bool {
    unit.active && unit.member == 0usize && unit.part == 0usize
}

#[cube]
pub fn reduce_lanes<F: Reduction>(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] formula: F,
) {
    let lanes = lanes_of(inputs, unit);
    let wholes = fold_lanes::<F>(inputs, unit, &lanes, formula);
    if comptime!(unit.program.traversal == Traversal::Partial) {
        store_states::<F::Fold>(&wholes, outputs, unit);
    } else if writes_lanes(unit) {
        let mut values = Sequence::<Sequence<Num>>::new();
        let mut indices = Sequence::<Sequence<usize>>::new();
        #[unroll]
        for lane in 0..lanes.len() {
            let results = F::results(wholes.index(lane), lanes.index(lane), formula);
            values.push(results.values);
            indices.push(results.indices);
        }
        let slots = comptime!(unit.program.lane_output_slots());
        let value_count = values.index(0usize).len().comptime();
        let value_slots = comptime!((slots.0, slots.0 + value_count));
        let index_slots = comptime!((slots.0 + value_count, slots.1));
        write_slots::<Num>(outputs, unit, 0usize, &values, value_slots);
        write_slots::<usize>(outputs, unit, 0usize, &indices, index_slots);
    }
}

#[cube]
pub fn rewrite_lanes<F: Rowwise>(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] formula: F,
) {
    let lanes = lanes_of(inputs, unit);
    if comptime!(unit.program.traversal == Traversal::Resident) {
        let tile = read_tile(inputs, unit, unit.member, comptime!(unit.program.depth));
        let mut team = Team::new(unit, false);
        let mut wholes = Sequence::<F::Fold>::new();
        #[unroll]
        for lane in 0..lanes.len() {
            let states = terms::<F>(&tile, &lanes, unit, lane, formula);
            wholes.push(F::Fold::merge(&states, &mut team));
        }
        let statistics = conclude::<F>(&wholes, &lanes, outputs, unit, formula);
        write_tile::<F>(&tile, &statistics, outputs, unit, formula);
    } else {
        let wholes = fold_lanes::<F>(inputs, unit, &lanes, formula);
        if comptime!(unit.program.traversal == Traversal::Partial) {
            store_states::<F::Fold>(&wholes, outputs, unit);
        } else {
            let statistics = conclude::<F>(&wholes, &lanes, outputs, unit, formula);
            for round in 0..unit.geometry.rounds {
                let first = first_step(unit, round);
                let tile = read_tile(inputs, unit, first, comptime!(unit.program.depth));
                write_tile::<F>(&tile, &statistics, outputs, unit, formula);
            }
        }
    }
}

/// Gives the statistics of the unit's lanes, and writes those that the task keeps.
#[cube]
fn conclude<F: Rowwise>(
    wholes: &Sequence<F::Fold>,
    lanes: &Sequence<Lane>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] formula: F,
) -> Sequence<F::Statistics> {
    let mut statistics = Sequence::<F::Statistics>::new();
    let mut kept = Sequence::<Sequence<Num>>::new();
    #[unroll]
    for lane in 0..lanes.len() {
        let own = F::statistics(wholes.index(lane), lanes.index(lane), formula);
        kept.push(F::kept(&own));
        statistics.push(own);
    }
    if writes_lanes(unit) {
        let slots = comptime!(unit.program.lane_output_slots());
        write_slots::<Num>(outputs, unit, 0usize, &kept, slots);
    }
    statistics
}

/// Writes the results of the elements of `tile`.
#[cube]
fn write_tile<F: Rowwise>(
    tile: &Tile,
    statistics: &Sequence<F::Statistics>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] formula: F,
) {
    let width = comptime!(unit.program.width);
    let lane_count = comptime!(unit.program.lanes);
    #[unroll]
    for chunk in 0..tile.steps.len() {
        let step = tile.steps[chunk];
        if unit.active && step < unit.geometry.reduced.count {
            let mut results = Sequence::<Sequence<Num>>::new();
            #[unroll]
            for k in 0..width {
                let element = tile.elements.index(chunk * width + k);
                let shared = statistics.index(k % lane_count);
                results.push(F::element(element, shared, formula));
            }
            let slots = comptime!(unit.program.output_slots());
            write_slots::<Num>(outputs, unit, step, &results, slots);
        }
    }
}
