//! A mean, and the squares of the deviations from it.

use cubecl::prelude::*;

use super::whole_powers::{WholePowers, squares};
use crate::{
    engine::Team,
    formula::Fold,
    number::{Bits, Num, num},
};

/// The moments of `x`, and its covariance with a second value `y`.
///
/// A merge finds the joint mean first, and then adds each state's deviation from that to the squares,
/// as in Chan's formula. For single elements this is the usual two passes, and nothing cancels.
#[derive(CubeType)]
pub struct Moments {
    pub count: Num,
    pub mean: Num,
    /// `Σ y`, if the squares have a dot product.
    pub other: Num,
    /// The squares of `x - mean`.
    pub squares: WholePowers,
    /// Whether this is the state of one element, whose squares are therefore 0.
    #[cube(comptime)]
    pub is_single: bool,
}

#[cube]
impl Fold for Moments {
    const WORDS: usize = 3 + WholePowers::WORDS;

    fn masked(state: &Self, counts: bool) -> Self {
        Moments {
            count: select(counts, state.count, num(0.0)),
            mean: state.mean,
            other: select(counts, state.other, num(0.0)),
            squares: WholePowers::masked(&state.squares, counts),
            is_single: comptime!(state.is_single),
        }
    }

    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let first = states.index(0usize);
        let has_dot = comptime!(first.squares.has_dot);
        let mut own_count = num(0.0);
        let mut own_other = num(0.0);
        #[unroll]
        for k in 0..states.len() {
            own_count += states.index(k).count;
            own_other += states.index(k).other;
        }
        let count = team.count(own_count);
        let other = if has_dot { team.sum(own_other) } else { num(0.0) };

        // Each term is divided first, so that the sum cannot overflow.
        let share = num(1.0) / max(count, num(1.0));
        let mut own_mean = num(0.0);
        #[unroll]
        for k in 0..states.len() {
            let state = states.index(k);
            own_mean += state.mean * (state.count * share);
        }
        let mean = team.sum(own_mean);

        let mut parts = Sequence::<WholePowers>::new();
        #[unroll]
        for k in 0..states.len() {
            let state = states.index(k);
            parts.push(squares(state.mean - mean, state.count, state.other, has_dot));
            if comptime!(!state.is_single) {
                parts.push(state.squares.clone());
            }
        }
        Moments { count, mean, other, squares: WholePowers::merge(&parts, team), is_single: false }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        let mut words = WholePowers::save(&state.squares);
        words.push(Bits::reinterpret(state.count));
        words.push(Bits::reinterpret(state.mean));
        words.push(Bits::reinterpret(state.other));
        words
    }

    fn load(words: &Sequence<Bits>, like: &Self) -> Self {
        let after = comptime!(WholePowers::WORDS);
        Moments {
            count: Num::reinterpret(words[after]),
            mean: Num::reinterpret(words[after + 1]),
            other: Num::reinterpret(words[after + 2]),
            squares: WholePowers::load(words, &like.squares),
            is_single: false,
        }
    }
}
