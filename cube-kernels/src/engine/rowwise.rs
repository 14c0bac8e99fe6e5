//! The kernels of a [`Rowwise`] formula, which folds each lane and then writes all its elements.

use cubecl::prelude::*;

use super::{
    buffer::Buffer,
    cache::{Cache, is_cached},
    geometry::Unit,
    lanes::{lanes_of, read_opening, start_of, writes_lanes},
    states::{fold_lanes, push_terms, store_states},
    team::Team,
    tile::{Chunk, Place, first_step, read_again, read_at, read_tile, write_slots},
};
use crate::{
    formula::{Fold, Lane, Rowwise},
    number::Num,
    plan::Traversal,
};

/// A lane that stays in registers between read and write.
#[cube]
fn rewrite_resident<F: Rowwise>(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] formula: F,
) {
    let opening = read_opening(inputs, unit);
    let depth = comptime!(unit.program.depth);
    let mut tile = Sequence::<Chunk>::new();
    #[unroll]
    for at in 0..depth {
        // A team can have more units than its lane has chunks.
        let wanted = unit.member + unit.team * at;
        let step = min(wanted, unit.steps - 1usize);
        let place = Place { step, counts: wanted < unit.steps, single: false };
        tile.push(read_at(inputs, unit, place));
    }
    let mut team = Team::new(unit, false);
    let mut wholes = Sequence::<F::Fold>::new();
    #[unroll]
    for lane in 0..opening.lanes.len() {
        let mut states = Sequence::<F::Fold>::new();
        push_terms::<F>(&mut states, &tile, &opening.lanes, lane, formula);
        push_terms::<F>(&mut states, &opening.edge, &opening.lanes, lane, formula);
        wholes.push(F::Fold::merge(&states, &mut team));
    }
    let statistics = conclude::<F>(&wholes, &opening.lanes, outputs, unit, formula);
    if unit.active {
        write_tile::<F>(&opening.edge, &statistics, outputs, unit, formula);
    }
    // The steps are counted anew, so that they take no registers while the team merges.
    let first = select(unit.active, unit.member, unit.steps);
    #[unroll]
    for at in 0..depth {
        let step = first + unit.team * at;
        if step < unit.steps {
            let place = Place { step, counts: true, single: false };
            let chunk = read_again(inputs, unit, tile.index(at), place);
            write_results::<F>(&chunk, &statistics, outputs, unit, formula);
        }
    }
}

/// A lane that is walked twice.
#[cube]
fn rewrite_streamed<F: Rowwise>(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] formula: F,
) {
    let opening = read_opening(inputs, unit);
    let mut cache = Cache::new(inputs, unit);
    let wholes = fold_lanes::<F>(inputs, unit, &opening, &mut cache, formula);
    if comptime!(unit.program.traversal == Traversal::Partial) {
        store_states::<F::Fold>(&wholes, outputs, unit);
    } else {
        // The lanes' first elements are read again, so that they took no registers during the fold.
        // Held inputs are the exception: another unit may overwrite them, and only CUDA's barrier
        // would order that write after this read.
        let start = read_again(inputs, unit, &opening.start, start_of(unit));
        let lanes = lanes_of(inputs, unit, &start);
        let statistics = conclude::<F>(&wholes, &lanes, outputs, unit, formula);
        let cached_steps = comptime!(unit.program.cached_steps);
        if unit.active {
            write_tile::<F>(&opening.edge, &statistics, outputs, unit, formula);
            // Backwards, since the device's own cache still has what was read last.
            for round in 0..unit.geometry.rounds {
                let first = first_step(unit, unit.geometry.rounds - 1usize - round);
                if first < unit.steps {
                    if comptime!(cached_steps == 0) {
                        let tile = read_tile(inputs, unit, first);
                        write_tile::<F>(&tile, &statistics, outputs, unit, formula);
                    } else if is_cached(unit, first) {
                        let tile = cache.load(inputs, unit, first);
                        write_tile::<F>(&tile, &statistics, outputs, unit, formula);
                    } else {
                        let tile = read_tile(inputs, unit, first);
                        write_tile::<F>(&tile, &statistics, outputs, unit, formula);
                    }
                }
            }
        }
    }
}

#[cube]
pub fn rewrite_lanes<F: Rowwise>(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] formula: F,
) {
    if comptime!(unit.program.traversal == Traversal::Resident) {
        rewrite_resident::<F>(inputs, outputs, unit, formula);
    } else {
        rewrite_streamed::<F>(inputs, outputs, unit, formula);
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
    if comptime!(unit.program.in_place) {
        // Other units have read elements that this one is about to overwrite.
        sync_cube();
    }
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
        write_slots::<Num>(outputs, unit, &start_of(unit), &kept, slots);
    }
    statistics
}

/// Writes the results of the elements of `tile`.
#[cube]
fn write_tile<F: Rowwise>(
    tile: &Sequence<Chunk>,
    statistics: &Sequence<F::Statistics>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] formula: F,
) {
    #[unroll]
    for at in 0..tile.len() {
        let chunk = tile.index(at);
        if chunk.place.counts {
            write_results::<F>(chunk, statistics, outputs, unit, formula);
        }
    }
}

#[cube]
fn write_results<F: Rowwise>(
    chunk: &Chunk,
    statistics: &Sequence<F::Statistics>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] formula: F,
) {
    let lane_count = comptime!(unit.program.lanes);
    let mut results = Sequence::<Sequence<Num>>::new();
    #[unroll]
    for k in 0..chunk.elements.len() {
        let shared = statistics.index(k % lane_count);
        results.push(F::element(chunk.elements.index(k), shared, formula));
    }
    let slots = comptime!(unit.program.output_slots());
    write_slots::<Num>(outputs, unit, &chunk.place, &results, slots);
}
