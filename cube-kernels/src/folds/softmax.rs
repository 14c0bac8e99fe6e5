//! Online softmax: a sum of exponentials that is rescaled when its maximum grows.

use cubecl::prelude::*;

use crate::{
    engine::Team,
    formula::Fold,
    math::exponential,
    number::{Bits, Num, infinity, is_tie, num},
};

/// `Σ e^x = sum e^max`.
#[derive(CubeType, Clone)]
#[expand(derive(Clone))]
pub struct Exponentials {
    /// The hardware's maximum, whatever that does with NaN: a NaN shows in the sum instead.
    pub max: Num,
    pub sum: Num,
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
        Exponentials {
            max: select(counts, state.max, -infinity()),
            sum: select(counts, state.sum, num(0.0)),
        }
    }

    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let mut own = states.index(0usize).max;
        #[unroll]
        for k in 1..states.len() {
            own = max(own, states.index(k).max);
        }
        let max = team.max(own);
        let shift = shift_of(max);
        let mut sum = num(0.0);
        #[unroll]
        for k in 0..states.len() {
            let state = states.index(k);
            sum += state.sum * exponential(state.max - shift);
        }
        Exponentials { max, sum: team.sum(sum) }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        seq![Bits::reinterpret(state.max), Bits::reinterpret(state.sum)]
    }

    fn load(words: &Sequence<Bits>, _like: &Self) -> Self {
        Exponentials { max: Num::reinterpret(words[0usize]), sum: Num::reinterpret(words[1usize]) }
    }
}
