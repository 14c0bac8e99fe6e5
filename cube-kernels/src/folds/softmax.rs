//! Online softmax: a sum of exponentials that is rescaled when its maximum grows.

use cubecl::prelude::*;

use crate::{
    engine::Team,
    formula::Fold,
    math::exponential,
    number::{Bits, Num, infinity, is_tie, largest, num},
};

/// `Σ e^x = sum e^max`.
#[derive(CubeType, Clone)]
#[expand(derive(Clone))]
pub struct Exponentials {
    /// The hardware's maximum, whatever that does with NaN: a NaN shows in the sum instead.
    pub max: Num,
    pub sum: Num,
    /// Whether +inf makes the sum infinite, rather than NaN. That takes one more instruction for
    /// each element.
    #[cube(comptime)]
    pub overflows: bool,
}

/// The state of `x` alone, in a sum that +inf makes NaN.
#[cube]
pub fn exponential_of(x: Num) -> Exponentials {
    Exponentials { max: x, sum: num(1.0), overflows: false }
}

/// What softmax subtracts: the maximum, or 0 while every element is -inf, so that their terms are 0.
#[cube]
pub fn shift_of(max: Num) -> Num {
    select(is_tie(max, -infinity()), num(0.0), max)
}

#[cube]
impl Fold for Exponentials {
    const WORDS: usize = 2;

    fn masked(state: &Self, counts: bool) -> Self {
        let overflows = comptime!(state.overflows);
        // The elements of a chunk share a mask on the sum, but its 0 would make an infinite term NaN.
        let max = if overflows { select(counts, state.max, -infinity()) } else { state.max };
        let sum = if overflows { state.sum } else { select(counts, state.sum, num(0.0)) };
        Exponentials { max, sum, overflows }
    }

    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let first = states.index(0usize);
        let overflows = comptime!(first.overflows);
        let mut own = first.max;
        #[unroll]
        for k in 1..states.len() {
            own = max(own, states.index(k).max);
        }
        let max = team.max(own);
        // An infinite maximum, less itself, is NaN.
        let shift = if overflows { min(shift_of(max), largest()) } else { shift_of(max) };
        let mut sum = num(0.0);
        #[unroll]
        for k in 0..states.len() {
            let state = states.index(k);
            sum += state.sum * exponential(state.max - shift);
        }
        Exponentials { max, sum: team.sum(sum), overflows }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        seq![Bits::reinterpret(state.max), Bits::reinterpret(state.sum)]
    }

    fn load(words: &Sequence<Bits>, like: &Self) -> Self {
        Exponentials {
            max: Num::reinterpret(words[0usize]),
            sum: Num::reinterpret(words[1usize]),
            overflows: comptime!(like.overflows),
        }
    }
}
