//! A sum of any power of magnitudes, relative to the one that dominates it.

use burn_aten_ops::operators::extrema::Side;
use cubecl::prelude::*;

use super::extremum::further;
use crate::{
    engine::Team,
    formula::Fold,
    math::{exponential, log_ratio},
    number::{Bits, Num, is_regular, is_tie, magnitude_of_rank, num, rank_of},
};

/// What is known of the power when the kernel is compiled.
#[derive(Clone, Copy, Debug)]
pub struct Power {
    /// The magnitudes on this side dominate: the least ones if the power is negative.
    pub side: Side,
    /// Whether `p` is infinite. The sum then counts the magnitudes that equal the pivot.
    pub infinite: bool,
}

/// `Σ |x|^p = sum pivot^p`. A pivot of zero, infinity or NaN is the norm itself.
#[derive(CubeType)]
pub struct Powers {
    /// The extreme magnitude.
    pub pivot: Num,
    pub sum: Num,
    pub p: Num,
    #[cube(comptime)]
    pub power: Power,
}

#[cube]
impl Fold for Powers {
    const WORDS: usize = 2;

    fn masked(state: &Self, counts: bool) -> Self {
        let sum = select(counts, state.sum, num(0.0));
        Powers { pivot: state.pivot, sum, p: state.p, power: comptime!(state.power) }
    }

    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let first = states.index(0usize);
        let power = comptime!(first.power);
        let mut rank = rank_of(first.pivot, power.side);
        #[unroll]
        for k in 1..states.len() {
            rank = further(rank, rank_of(states.index(k).pivot, power.side), power.side);
        }
        let pivot = magnitude_of_rank(team.extremum(rank, power.side));
        let mut sum = num(0.0);
        #[unroll]
        for k in 0..states.len() {
            let state = states.index(k);
            sum += if power.infinite {
                select(is_tie(state.pivot, pivot), state.sum, num(0.0))
            } else {
                let ratio = exponential(first.p * log_ratio(state.pivot, pivot));
                select(is_regular(state.pivot), state.sum * ratio, num(0.0))
            };
        }
        Powers { pivot, sum: team.sum(sum), p: first.p, power }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        seq![Bits::reinterpret(state.pivot), Bits::reinterpret(state.sum)]
    }

    fn load(words: &Sequence<Bits>, like: &Self) -> Self {
        Powers {
            pivot: Num::reinterpret(words[0usize]),
            sum: Num::reinterpret(words[1usize]),
            p: like.p,
            power: comptime!(like.power),
        }
    }
}
