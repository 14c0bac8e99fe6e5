//! How the states of a unit's lanes grow, tile by tile and part by part.
//!
//! A unit has one lane if its chunks lie along a lane, and `width` of them if they lie across.

use cubecl::prelude::*;

use super::{
    buffer::{Buffer, read_element, write_element},
    cache::Cache,
    geometry::Unit,
    lanes::Opening,
    team::Team,
    tile::{Chunk, first_step, read_tile},
};
use crate::{
    formula::{Fold, Lane, Term},
    number::Bits,
    plan::Traversal,
};

/// Adds to `states` that of each element of `tile` that lies in the unit's `lane`.
#[cube]
pub fn push_terms<F: Term>(
    states: &mut Sequence<F::Fold>,
    tile: &Sequence<Chunk>,
    lanes: &Sequence<Lane>,
    #[comptime] lane: usize,
    #[comptime] formula: F,
) {
    let lane_count = lanes.len().comptime();
    #[unroll]
    for at in 0..tile.len() {
        let chunk = tile.index(at);
        let width = chunk.elements.len().comptime();
        #[unroll]
        for k in 0..comptime!(width / lane_count) {
            let element = chunk.elements.index(comptime!(k * lane_count + lane));
            let term = F::term(element, lanes.index(lane), formula);
            states.push(F::Fold::masked(&term, chunk.place.counts));
        }
    }
}

/// A unit's running states, as words. Constant indices keep the array in registers.
#[derive(CubeType)]
struct Running<S: Fold> {
    words: Array<Bits>,
    /// Each lane's state of no elements.
    empty: Sequence<S>,
}

#[cube]
fn get<S: Fold>(running: &Running<S>, #[comptime] lane: usize) -> S {
    let count = comptime!(S::WORDS);
    let mut words = Sequence::<Bits>::new();
    #[unroll]
    for k in 0..count {
        words.push(running.words[lane * count + k]);
    }
    S::load(&words, running.empty.index(lane))
}

#[cube]
fn set<S: Fold>(running: &mut Running<S>, #[comptime] lane: usize, state: &S) {
    let count = comptime!(S::WORDS);
    let words = S::save(state);
    #[unroll]
    for k in 0..count {
        running.words[lane * count + k] = words[k];
    }
}

/// Adds the elements of `tile` to the running states.
#[cube]
fn absorb<F: Term>(
    running: &mut Running<F::Fold>,
    tile: &Sequence<Chunk>,
    lanes: &Sequence<Lane>,
    alone: &mut Team,
    #[comptime] formula: F,
) {
    #[unroll]
    for lane in 0..lanes.len() {
        let mut states = Sequence::<F::Fold>::new();
        push_terms::<F>(&mut states, tile, lanes, lane, formula);
        states.push(get::<F::Fold>(&*running, lane));
        set::<F::Fold>(running, lane, &F::Fold::merge(&states, alone));
    }
}

/// Each lane's state of all that the unit's team reads: its edges and tiles, or the stored states of
/// the parts.
#[cube]
pub fn fold_lanes<F: Term>(
    inputs: &Sequence<Buffer>,
    unit: &Unit,
    opening: &Opening,
    cache: &mut Cache,
    #[comptime] formula: F,
) -> Sequence<F::Fold> {
    let lanes = &opening.lanes;
    let lane_count = comptime!(unit.program.lanes);
    let word_count = comptime!(F::Fold::WORDS);
    let mut alone = Team::new(unit, true);
    let mut running = Running::<F::Fold> {
        words: Array::<Bits>::new(lane_count * word_count),
        empty: Sequence::<F::Fold>::new(),
    };
    #[unroll]
    for lane in 0..lane_count {
        let known = lanes.index(lane);
        let empty = F::Fold::masked(&F::term(&known.first, known, formula), false);
        set::<F::Fold>(&mut running, lane, &empty);
        running.empty.push(empty);
    }

    if comptime!(unit.program.traversal == Traversal::Finish) {
        let mut part = unit.member;
        while part < unit.geometry.stored {
            #[unroll]
            for lane in 0..lane_count {
                let start =
                    ((unit.lane * lane_count + lane) * unit.geometry.stored + part) * word_count;
                let mut words = Sequence::<Bits>::new();
                #[unroll]
                for k in 0..word_count {
                    words.push(read_element::<Bits>(
                        inputs,
                        comptime!(unit.program.states),
                        start + k,
                    ));
                }
                let stored = F::Fold::load(&words, running.empty.index(lane));
                let both =
                    F::Fold::merge(&seq![stored, get::<F::Fold>(&running, lane)], &mut alone);
                set::<F::Fold>(&mut running, lane, &both);
            }
            part += unit.team;
        }
    } else {
        for round in 0..unit.geometry.rounds {
            let first = first_step(unit, round);
            if first < unit.steps {
                let tile = read_tile(inputs, unit, first);
                if comptime!(unit.program.cached_steps > 0) {
                    cache.store(&tile, unit, first);
                }
                absorb::<F>(&mut running, &tile, lanes, &mut alone, formula);
            }
        }
        if comptime!(unit.program.ragged.is_some()) {
            absorb::<F>(&mut running, &opening.edge, lanes, &mut alone, formula);
        }
    }
    // Units took different paths above, and must be together again to shuffle.
    sync_cube();

    let mut team = Team::new(unit, false);
    let mut wholes = Sequence::<F::Fold>::new();
    #[unroll]
    for lane in 0..lane_count {
        wholes.push(F::Fold::merge(&seq![get::<F::Fold>(&running, lane)], &mut team));
    }
    wholes
}

/// Stores the states of the unit's part, for the launch that finishes its lanes.
#[cube]
pub fn store_states<S: Fold>(states: &Sequence<S>, outputs: &mut Sequence<Buffer>, unit: &Unit) {
    let lane_count = comptime!(unit.program.lanes);
    let word_count = comptime!(S::WORDS);
    if unit.active && unit.member == 0usize {
        #[unroll]
        for lane in 0..lane_count {
            let start =
                ((unit.lane * lane_count + lane) * unit.geometry.parts + unit.part) * word_count;
            let words = S::save(states.index(lane));
            #[unroll]
            for k in 0..word_count {
                write_element::<Bits>(outputs, comptime!(unit.program.states), start + k, words[k]);
            }
        }
    }
}
